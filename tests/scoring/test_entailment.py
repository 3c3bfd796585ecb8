"""The code around an entailment model, with a script in the model's place."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from anchor_av.core.requests import Request
from anchor_av.core.results import Case
from anchor_av.models.registry import open_model
from anchor_av.scoring.judges.entailment import claims_in, judge_by_entailment, statements
from support import tiny_models
from support.runs import reply

REFERENCE = reply("a bird", box=None)


def never(premise, hypothesis):
    return {"entailment": 0.0, "contradiction": 1.0}


def unasked(premise, hypothesis):
    raise AssertionError("Code can decide this.")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Sure! The answer is: Dr. Lee. Thanks for asking.", ["Dr. Lee."]),
        ("No. I hope that this helps.", ["No."]),
        ("Before. Thank you.", ["Before."]),
        ("I can see a horse.", ["I can see a horse."]),
        ("Platform 7: the far one", ["Platform 7: the far one"]),
        ("一只鸟", ["一只鸟"]),
        ("", []),
    ],
)
def test_only_words_about_the_reply_are_dropped(text, said):
    assert statements(text) == said


@pytest.mark.parametrize(
    "text",
    [
        REFERENCE,
        "From 1s to 2s, A bird lands.\nFinal Answer: a bird",
        "<think>A fish?</think>A bird lands (0:01-0:02). A bird lands.",
        '{"steps": [{"cue": "visual", "time": "1s-2s", "description": "A bird lands."}]}',
    ],
)
def test_claims_are_the_same_in_every_layout(text):
    assert claims_in(text) == ["A bird lands."]


@pytest.mark.parametrize(("said", "rating"), [("I choose B.", 5), ("a dog", 1), ("A or B", 1)])
def test_code_reads_an_option(said, rating):
    case = Case("answer", "What?", "B. a bird", said, options=("a dog", "a bird"))
    assert judge_by_entailment(case, unasked)[0] == rating


@pytest.mark.parametrize(
    ("truth", "said", "right"),
    [("a bird", "Certainly! A bird.", 1), ("Yes", "Yes, it flies.", 1), ("Yes", "No, sadly.", 0)],
)
def test_code_reads_the_same_words_and_a_yes_or_no(truth, said, right):
    assert judge_by_entailment(Case("correct", "Well?", truth, said), unasked)[0] == right


@pytest.mark.parametrize(("said", "right"), [("a dog's bark", 1), ("a noise", 0), ("a dog", 0)])
def test_a_vaguer_answer_must_keep_most_of_the_references_words(said, right):
    case = Case("correct", "What is heard?", "a dog barking nearby", said)
    assert (
        judge_by_entailment(case, lambda premise, _: {"entailment": "nearby" in premise})[0]
        == right
    )


@pytest.mark.parametrize(
    ("seen", "origin", "rating"),
    [("1.5s - 2.5s", 0, 5), ("8s - 9s", 0, 4), ("0s - 0.5s", 1, 5), ("1s - 2s", 6, 4)],
)
def test_code_compares_times_on_the_references_clock(seen, origin, rating):
    case = Case("hallucination", "What?", REFERENCE, reply(seen=seen), origin)
    assert judge_by_entailment(case, unasked)[0] == rating


@pytest.mark.parametrize(("count", "rating"), [(1, 4), (3, 2), (50, 1)])
def test_each_unsupported_sentence_costs_a_point_even_outside_the_outline(count, rating):
    invented = " ".join(f"Horse number {n} gallops." for n in range(count))
    case = Case("hallucination", "What?", REFERENCE, f"{invented}\n{REFERENCE}")
    value, reason = judge_by_entailment(case, never)
    assert (value, "Horse number 0 gallops." in reason) == (rating, True)


@pytest.mark.parametrize(
    ("claim", "label", "rating"),
    [
        ("So the bird has really landed.", "neutral", 5),
        ("So the bird never landed.", "contradiction", 4),
        ("A bird steals a sandwich.", "neutral", 4),
        ("A winged creature alights.", "entailment", 5),
    ],
)
def test_what_is_not_entailed_may_neither_conflict_nor_add_much(claim, label, rating):
    case = Case("hallucination", "What?", REFERENCE, claim)
    assert judge_by_entailment(case, lambda *_: {"entailment": 0} | {label: 1})[0] == rating


@pytest.mark.parametrize(
    ("said", "right"), [("sad or happy", 0), ("happy, or very happy", 1), ("Happy. She smiles.", 1)]
)
def test_each_of_rival_answers_must_be_right(said, right):
    case = Case("correct", "How is she?", "happy", said)
    found = judge_by_entailment(case, lambda premise, _: {"entailment": "appy" in premise})
    assert found[0] == right


def test_no_pair_outgrows_the_model():
    def short(premise, hypothesis):
        assert len(f"{premise} {hypothesis}".split()) < 260
        return never(premise, hypothesis)

    long = " ".join(f"word{n}" for n in range(3000))
    assert judge_by_entailment(Case("hallucination", "Q?", long, f"x y z {long}"), short)[0] == 4
    assert judge_by_entailment(Case("correct", "Q?", "a bird", long), short)[0] == 0


def test_pairs_get_the_same_probabilities_alone_and_in_a_batch(tmp_path):
    model = open_model(f"hf/{tiny_models.save_entailment(tmp_path / 'nli')}", {}, "judge")
    requests = [Request(("A dog runs by." + "!" * n, "It has a coat.")) for n in range(8)]
    alone = [model.generate(request).probabilities for request in requests]
    with ThreadPoolExecutor(8) as pool:
        together = [reply.probabilities for reply in pool.map(model.generate, requests)]
    assert together == [pytest.approx(one, abs=1e-5) for one in alone]
    assert len({one["entailment"] for one in alone}) == 8
