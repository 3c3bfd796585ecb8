import json
from string import ascii_uppercase

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.parsing.choices import extract_choice, option_letter

ANIMALS = ["a dog", "a horse", "a bird", "a fish"]
MANY = [f"thing {number}" for number in range(26)]
STEPS = """\
1. Visual Cue:
- Timeframe: 1s - 2s
- Description: It is not a horse. A dog (A) walks by.
- Analysis: Option D is tempting.
"""


def chosen(reply, options=ANIMALS):
    index = extract_choice(reply, options)
    return None if index is None else option_letter(index)


@pytest.mark.parametrize("name", ["choice.jsonl", "choice_forms.jsonl"])
def test_labelled_replies(data, name):
    lines = (data / "replies" / name).read_text().splitlines()
    cases = [json.loads(line) for line in lines]
    assert cases
    assert [
        case for case in cases if chosen(case["reply"], case["options"]) != case["expected"]
    ] == []


@pytest.mark.parametrize(
    "reply",
    [
        "C",
        "(c)",
        "Ｃ",
        "（Ｃ）",
        "**C.** a bird",
        "C) A bird",
        "C - bird",
        "C a bird",
        "C (a bird)",
        "Option C",
        "a bird (C)",
        "A bird",
        "Bird.",
        "A bird is on the perch.",
        "C, because a dog has no beak.",
        "C. A dog would bark.",
        "C. a bird, not a fish",
        "C is correct.",
        "A is wrong. C is the correct answer.",
        "It is not a dog but a bird.",
        "A bird rather than a fish.",
        "Not B. It's C.",
        "The answer is not B, it is C.",
        "The answer is C, not A.",
        "The answer is c",
        "The answer is a bird.",
        "The answer is:\n\nC",
        "The answer is A. Wait, the answer is C.",
        "B. Actually, C.",
        "The answer is C. If it barked, the answer would be A.",
        "The answer is C. It is A that misleads.",
        "The answer is C. So A is out.",
        "The animal is C. a bird",
        "I would go with option (C).",
        "It has a beak and no fins.\n\nC",
        "A dog has fur, and this does not.\n\nC. a bird",
        "A. a dog\nB. a horse\nC. a bird\nD. a fish\nThe answer is C.",
        "C. a bird\n\nA. a dog - no\nB. a horse - no",
        "Final Answer: The animal is a bird.",
        "Final Answer: The animal is a bird. It watches a fish.",
        "Final Answer: C\nA dog would have barked.",
        "Final Answer: [C]",
        "<answer>c</answer>",
        '```json\n{"answer": "C", "reason": "not A"}\n```',
        '{"answer": {"letter": "C", "text": "a bird"}}',
        "我选C",
        "I think C.",
        r"Answer: \( \text{C} \)",
        r"Answer: $\boxed{\textbf{(C)}}$",
        "The answer is (C",
        "C</s>",
        "The answer is (C). a bird is not a mammal.",
        "Réponse : C",
        "정답은 C",
        "Answer: B\n\nBut it has wings, so the answer is C.",
        "Answer: C\n\nAt first I thought the answer is B.",
        "Answer: C\n\nA wrong answer is B.",
        "**Final Answer**\nA dog has no beak.\n\nAnswer: C",
        "The answer is (C).\n\nQuestion: What barks?\nThe answer is (A).",
        "A dog and a fish are near. The closest option is C.",
        "A dog and a fish are near. Therefore, the one on the perch is (C).",
        "The one on the perch is most likely C. a bird. A dog and a fish watch it.",
        "Final Answer: Based on the cues, C.",
        "C\nReasoning: a dog has no beak.",
        STEPS + "Final Answer: C. a bird",
        STEPS + "So the answer is C.",
    ],
)
def test_ways_of_choosing(reply):
    assert chosen(reply) == "C"


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "not B",
        "The answer is not B.",
        "It isn't a dog.",
        "B is wrong.",
        "Option A: no. Option B: no.",
        "A. No. That is wrong.",
        "I would not choose B.",
        "B. a bird",
        "a bird (B)",
        "B: The animal is a bird.",
        "The animal is B. a bird",
        "Final Answer: A. a bird",
        "A or B",
        "A, B",
        "A/B",
        "(A) and (C)",
        "B?",
        "Answer: B or maybe C",
        "A. a dog or C. a bird",
        "A. a dog B. a horse C. a bird D. a fish",
        "Final Answer:\nA. a dog\nC. a bird",
        "a dog or a bird",
        "A dog chases a bird.",
        "Is it a bird?",
        "I cannot tell whether it is a bird.",
        "A bird? I am not sure.",
        "The answer is A. No, the answer is not A.",
        "The answer is A. On reflection the answer is unclear.",
        "The answer is a",
        "The answer is a cat.",
        "A cat.",
        "A dog walks by. The answer is not listed.",
        "There is no dog, horse, or fish.",
        "The options are: (A) a dog (B) a horse (C) a bird (D) a fish",
        "The answer is A. a dog. Or C. a bird.",
        "(a) The first part needs the length of the perch. " + "We measure it again. " * 10,
        "A hotdog.",
        "B-roll of a street.",
        "It needs vitamin C.",
        "E. a bird",
        "Final Answer: N/A",
        "Final Answer: None of the above",
        "The answer is B.\nFinal Answer: I cannot tell.",
        "Let me look. There is a dog near the",
        STEPS,
        "1. Visual Cue:\n- Description: A bird sits on a perch.",
        '{"steps": [{"description": "a bird"}]}',
    ],
)
def test_no_answer_is_not_guessed(reply):
    assert chosen(reply) is None


@pytest.mark.parametrize(
    ("options", "reply", "letter"),
    [
        ([], "A", None),
        (["", "..."], "", None),
        (ANIMALS, "A. a dog", "A"),
        (ANIMALS, "A because it barks", "A"),
        (MANY, "I", "I"),
        (MANY, "I. thing 8", "I"),
        (MANY, "The answer is I.", "I"),
        (MANY, "I think so.", None),
        (MANY, "Answer: I cannot tell", None),
        (MANY, "I choose Z", "Z"),
        (MANY, "It is thing 12.", "M"),
        (["red", "blue", "red"], "C", "A"),
        (["red", "blue", "red"], "C. red", "A"),
        (["red", "blue", "red"], "It is red.", "A"),
        (["red", "dark red"], "It is dark red.", "B"),
        (["red", "dark red"], "A. dark red", None),
        (["red", "red and blue"], "A. red and blue", None),
        (["dark red", "red"], "A. red", None),
        (["Yes", "No"], "No, he stays.", "B"),
        (["Yes", "No"], "There is no way to tell.", None),
        (["Yes", "No"], "No idea.", None),
        (["Yes", "No"], "B - no", "B"),
        (["Yes", "No"], "B: No.", "B"),
        (["Yes", "No"], "A. No", None),
        (["Music", "Speech"], "Speech", "B"),
        (["1", "-1", "1.5", "3"], "-1", "B"),
        (["1", "-1", "1.5", "3"], "Final Answer: It is 1.5.", "C"),
        (["1", "2", "3"], "Three.", "C"),
        (["1", "2", "3"], "There are 2 dogs at 3 seconds.", "B"),
        (["1", "2", "3"], "1. The dogs run.", None),
        (["1", "2", "3"], "Answer: 2, 3", None),
        (["C", "C++", "C#"], "C++", "B"),
        (["B", "A"], "A", None),
        (["B", "A"], "A. B", "A"),
        (["B", "A"], "Answer: $A$", "A"),
        (["B", "A"], "So the answer is (A).", "A"),
        (["B", "A"], "A. B is the correct note.", "A"),
        (["G", "F"], "The answer is F.", "B"),
        (["C is cooking.", "C is washing.", "C is reading."], "C is correct.", "C"),
        (["C is cooking.", "C is washing.", "C is reading."], "C is busy at a sink.", None),
        (["G", "F"], "F", "B"),
        (["Plan B", "Plan A"], "The answer is Plan B", "A"),
        (["J. Smith", "A. Jones"], "A. Jones", "B"),
        (["left", "right", "A and B"], "C. A and B", "C"),
        (["left", "right", "Both A or B"], "The answer is C. Both A or B.", "C"),
        (["left", "Cannot be determined"], "Cannot be determined.", "B"),
        (["He is not there", "He is there"], "I think he is not there.", "A"),
        (["(a) (b)", "(b) (a)"], "The order is (b) (a).", "B"),
        (["(a) (b) (c)", "(b) (a) (c)"], "Answer: (a) (c) (b)", None),
        (["The hat, at 6.34s", "The key, at 6.34s"], "It's the key, at 6.34s.", "B"),
        (["猫", "狗"], "答案：狗", "B"),
    ],
)
def test_awkward_options(options, reply, letter):
    assert chosen(reply, options) == letter


def test_letters_run_from_a_to_z():
    assert "".join(map(option_letter, range(26))) == ascii_uppercase
    for index in (-1, 26):
        with pytest.raises(ValueError, match=r"0 \(A\) to 25 \(Z\)"):
            option_letter(index)


phrases = st.lists(
    st.sampled_from(["red", "dark", "dog", "runs", "12", "not", "left", "and"]),
    min_size=1,
    max_size=3,
).map(" ".join)


@given(
    st.lists(phrases, min_size=2, max_size=26, unique=True),
    st.sampled_from(["{}. {}", "({}) {}", "The answer is {}: {}.", STEPS + "Final Answer: {}. {}"]),
    st.data(),
)
def test_a_letter_with_an_options_text_is_a_choice_only_if_they_agree(options, template, data):
    indices = st.integers(0, len(options) - 1)
    letter, text = data.draw(indices), data.draw(indices)
    for other in (letter, text):
        reply = template.format(option_letter(letter), options[other])
        assert extract_choice(reply, options) == (letter if other == letter else None)
