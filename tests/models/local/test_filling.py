"""Forms, filled by a stand-in for a model that wants to say known things."""

import pytest
import torch

from anchor_av.core.requests import Ask, Branch, Fixed, Label, Lead, Pick, Prose, Weigh
from anchor_av.models.base import CallError
from anchor_av.models.local.forms import Filler, Speller
from anchor_av.models.local.prompts import ChatTemplate, text_block
from anchor_av.models.local.sampling import Sampler, tidy
from support import tiny_models

GREEDY = Sampler()
TIMES = tuple(f" {half / 2:.1f}s" for half in range(24))
GRID = tuple(str(value) for value in range(0, 1001, 50))


@pytest.fixture(scope="module", params=["split", "glued", "metaspace"])
def fill(request):
    """Fills a form for a model that gives each reply its probability, in its usual tokens only."""
    tokenizer = tiny_models.tokenizer(request.param)
    template = ChatTemplate(tokenizer, {})
    opening = template.render([text_block("Well?")])
    prompt = tokenizer.encode(opening)

    def run(form, replies, sampler=GREEDY):
        replies = {replies: 1.0} if isinstance(replies, str) else replies
        wanted = [
            (tokenizer.encode(f"{opening}{text}<|im_end|>")[len(prompt) :], weight)
            for text, weight in replies.items()
        ]

        def predict(tokens):
            mass = torch.full((len(tokenizer),), 1e-12)
            for path, weight in wanted:
                if path[: len(tokens)] == list(tokens) and len(path) > len(tokens):
                    mass[path[len(tokens)]] += weight
            return (mass / mass.sum()).log()

        filler = Filler(predict, Speller(template, prompt), sampler, template.end_ids)
        filler.fill(form)
        return filler

    return run


@pytest.mark.parametrize("value", ["0", "50", "500", "100", "1000", "550"])
@pytest.mark.parametrize("closing", [",", ""])
def test_an_option_that_begins_another_can_be_picked(fill, value, closing):
    reply = f"Box: [{value}{closing}"
    assert fill((Fixed("Box: ["), Pick(GRID), Fixed(closing)), reply).text == reply


def test_a_range_runs_forwards_even_if_the_model_would_not(fill):
    form = (Fixed("At"), Pick(TIMES[:-1], name="a"), Fixed(" -"), Pick(TIMES[1:], after="a"))
    filler = fill(form, {"At 4.0s - 2.0s": 0.9, "At 4.0s - 7.5s": 0.1})
    assert filler.text == "At 4.0s - 7.5s"


@pytest.mark.parametrize(("said", "text"), [("Yes at 1.5s", "Heard: at 1.5s."), ("No", ".")])
def test_a_branch_goes_either_way_and_stays_out_of_the_reply(fill, said, text):
    heard = (Label("Heard:"), Fixed(" at"), Pick(TIMES))
    assert fill((Branch(("Yes", "No"), (heard, ())), Label(".")), said).text == text


def test_a_further_question_is_a_turn_that_only_the_model_sees(fill):
    form = (Label("Seen: "), Prose(9), Ask("When?"), Lead("At"), Label("; time:"), Pick(TIMES))
    turn = "<|im_end|>\n<|im_start|>user\nWhen?<|im_end|>\n<|im_start|>assistant\n"
    assert fill(form, f"A dog runs by.{turn}At 7.5s").text == "Seen: A dog runs by.; time: 7.5s"


@pytest.mark.parametrize(("label", "space"), [("Rating: ", ""), ("Rating:", " ")])
def test_weights_are_true_probabilities(fill, label, space):
    form = (Fixed(label), Weigh(tuple(space + digit for digit in "12345")))
    filler = fill(form, {"Rating: 2": 0.1, "Rating: 4": 0.3, "Rating: 9": 0.6})
    assert filler.text == "Rating: 4"
    assert list(filler.probabilities.values()) == pytest.approx([0, 0.1, 0, 0.3, 0], abs=1e-5)


def test_weights_of_longer_options_do_not_overlap(fill):
    form = (Fixed("Rating:"), Weigh((" 1", " 10", " not sure")))
    replies = {"Rating: 1": 0.1, "Rating: 10": 0.4, "Rating: not sure": 0.2, "Rating: not it": 0.3}
    assert list(fill(form, replies).probabilities.values()) == pytest.approx(
        [0.1, 0.4, 0.2], abs=1e-5
    )


@pytest.mark.parametrize(
    ("field", "wanted", "written"),
    [
        (Prose(40), " A dog runs by.\nIt has", " A dog runs by."),
        (Prose(40), " A dog", " A dog"),
        (Prose(40, stop='"'), ' a horse". It has', " a horse"),
        (Prose(40), " A dog runs by. A dog runs by. A dog runs by.", " A dog runs by."),
        (Prose(9), " A dog runs by. It has a brown coat, and a horse", " A dog runs by."),
        (Prose(6), " It has a brown zebra", " It has a brown"),
    ],
)
def test_prose_ends_cleanly(fill, field, wanted, written):
    assert fill((Fixed("Seen:"), field, Fixed("|")), f"Seen:{wanted}").text == f"Seen:{written}|"


def test_prose_after_a_space_has_one_space(fill):
    assert fill((Fixed("Seen: "), Prose(9)), "Seen: a dog").text == "Seen: a dog"


@pytest.mark.parametrize("evasion", ["\n", "", '"', "<|im_start|>", "<think>"])
def test_prose_is_never_empty(fill, evasion):
    replies = {f"Seen:{evasion}": 0.9, "Seen: a dog": 0.1}
    assert fill((Fixed("Seen:"), Prose(9, stop='"')), replies).text == "Seen: a dog"


def test_an_option_that_spells_a_control_token_is_returned_as_written(fill):
    form = (Fixed("It is"), Pick((" A. <|im_end|>", " B. a dog")))
    assert fill(form, "It is A.").text == "It is A. <|im_end|>"


@pytest.mark.parametrize("field", [Pick(()), Weigh(())])
def test_a_field_without_options_is_an_error(fill, field):
    with pytest.raises(CallError, match="no option"):
        fill((field,), "Anything")


def test_a_temperature_samples_picks(fill):
    torch.manual_seed(0)
    form = (Fixed("Correct:"), Pick((" yes", " no", " N/A")))
    replies = {"Correct: yes": 0.6, "Correct: no": 0.4}
    assert {fill(form, replies, Sampler(1.0)).text for _ in range(30)} == set(replies)


@pytest.mark.parametrize(
    ("sampler", "shares"),
    [
        (Sampler(), [1, 0, 0]),
        (Sampler(1.0), [0.6, 0.3, 0.1]),
        (Sampler(0.5), [36 / 46, 9 / 46, 1 / 46]),
        (Sampler(1.0, top_p=0.8), [2 / 3, 1 / 3, 0]),
    ],
)
def test_sampling_follows_the_distribution(sampler, shares):
    torch.manual_seed(0)
    draws = [sampler.choose(torch.tensor([0.6, 0.3, 0.1]).log()) for _ in range(2000)]
    assert [draws.count(index) / 2000 for index in range(3)] == pytest.approx(shares, abs=0.03)


@pytest.mark.parametrize(
    ("cut", "ended"),
    [
        (" word", " word"),
        (" It starts at 0.", " It starts at"),
        (" 1. The bird turns its head, an", " 1. The bird turns its head"),
        (" It turns. It stops!", " It turns. It stops!"),
    ],
)
def test_cut_text_is_tidied(cut, ended):
    assert tidy(cut) == ended
