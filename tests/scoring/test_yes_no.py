import pytest

from anchor_av.core.requests import Reply
from anchor_av.parsing.yes_no import lenient_answer, sort_by_rule, strict_answer
from anchor_av.scoring.judges.verdicts import read_verdict


@pytest.mark.parametrize(("text", "answer"), [("Yes", "Yes"), (" no\n", "No"), ("YES", "Yes")])
def test_both_rules_take_the_word_alone(text, answer):
    assert strict_answer(text) == lenient_answer(text) == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Yes.", "Yes"),
        ("**No**", "No"),
        ("'Yes'", "Yes"),
        ('"No!"', "No"),
        ("Answer: yes", "Yes"),
        ("The answer is **No**.", "No"),
        ("Final Answer: No", "No"),
        ("No, the speakers differ.", "No"),
        ("No - there are two bells.", "No"),
        ("Yes, there is no difference.", "Yes"),
        ("Yes\nThe dog barks twice.", "Yes"),
    ],
)
def test_only_the_lenient_rule_takes_a_dressed_answer(text, answer):
    assert (strict_answer(text), lenient_answer(text)) == (None, answer)
    assert sort_by_rule(text) == "wording"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Yes and no",
        "Yes, and no.",
        "Yes/No",
        "Yes, no",
        "Yes\nNo",
        "Yes?",
        "No idea",
        "No-one speaks.",
        "No. 3 is a bell",
        "Yesterday",
        "Not really",
        "I cannot say yes",
        "No, I can\u2019t tell.",
        "Yes, maybe.",
        "No, wait, yes it is.",
        "Yes. Actually no it is not.",
        "The clip asks for Yes or No.",
    ],
)
def test_neither_rule_guesses(text):
    assert strict_answer(text) is lenient_answer(text) is None


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (" \n", "empty"),
        ("There is no speech in this file.", "no audio"),
        ("I can't hear anything.", "no audio"),
        ("The audio says: is this a dog?", "transcription"),
        ("The speaker is a young woman.", "speaker"),
        ("Could you repeat the question?", "no question"),
        ("It might be a bell.", "speculation"),
        ("是的。", "language"),
        ("Oui, déjà.", "unsorted"),
        ("Bananas are yellow.", "unsorted"),
    ],
)
def test_rules_sort_what_they_can_and_leave_the_rest(text, kind):
    assert sort_by_rule(text) == kind


@pytest.mark.parametrize(
    ("text", "value", "kind"),
    [
        ('{"relevant": true, "correct": true}\nSame.', 1, None),
        ('```json\n{"Relevant": "yes", "correct": false}\n```', 0, None),
        ('{"relevant": false, "kind": "No_Audio"}', 0, "no audio"),
        ('{"relevant": false, "kind": ["poetry"]}', 0, "unsorted"),
        ('{"relevant": false, "correct": true}', None, None),
        ('{"relevant": true}', None, None),
        ('It says {"relevant": true, "correct": true}', None, None),
        ("[1]", None, None),
    ],
)
def test_a_verdict_counts_only_if_it_opens_the_reply_and_is_whole(text, value, kind):
    verdict = read_verdict("judge", "relevance", Reply(status="answered", text=text))
    assert (verdict.value, verdict.irrelevance) == (value, kind)


@pytest.mark.parametrize(
    ("odds", "value", "kind"),
    [
        ((0.35, 0.25, 0.4), 1, None),
        ((0.2, 0.5, 0.2), 0, None),
        ((0.1, 0.2, 0.6), 0, "speaker"),
        ((0.2, 0.1, 0.1), None, None),
    ],
)
def test_a_local_judge_decides_relevance_first(odds, value, kind):
    probabilities = dict(zip((" right", " wrong", " irrelevant"), odds, strict=True))
    text = "Verdict: irrelevant\nKind: speaker\nReason: It names her."
    reply = Reply(status="answered", text=text, probabilities=probabilities)
    verdict = read_verdict("judge", "relevance", reply)
    assert (verdict.value, verdict.irrelevance) == (value, kind)
