import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.scoring.grounding import quote_match, temporal_overlap
from support.runs import HEARD, SEEN, reply, score

whole_spans = st.lists(
    st.tuples(st.integers(0, 40), st.integers(1, 15)).map(lambda s: (s[0], s[0] + s[1])), min_size=1
)


@given(whole_spans, whole_spans)
def test_overlap_equals_that_of_sets_of_seconds(cited, true):
    a, b = ({t for start, end in spans for t in range(start, end)} for spans in (cited, true))
    expected = {
        "iou": len(a & b) / len(a | b),
        "precision": len(a & b) / len(a),
        "recall": len(a & b) / len(b),
    }
    assert temporal_overlap(cited, true) == pytest.approx(expected)


def test_a_worked_example():
    card = score(reply(seen="1.5s - 3s", box="[100, 100, 400, 300] at 1.5s"))
    wanted = {
        "visual_iou": 0.25,
        "visual_precision": 1 / 3,
        "visual_recall": 0.5,
        "box_iou": 0.5,
        "baseline_visual_iou": 0.1,
        "baseline_box_iou": 0.12,
    }
    assert {name: card.scores[name] for name in wanted} == pytest.approx(wanted)
    assert "audio_iou" not in card.scores | card.unscored


@pytest.mark.parametrize("text", ["B", reply(seen="00:75 - 00:80", box="[400, 100, 100, 500]")])
def test_missing_and_unreadable_citations_score_zero_in_every_overlap(text):
    card = score(text)
    names = ("visual_iou", "visual_precision", "visual_recall", "box_iou", "weakest_iou")
    assert ([card.scores[name] for name in names], card.unscored) == ([0] * 5, {})


def test_overlap_is_with_the_alternative_that_fits_best():
    either = {"cue": "visual", "spans": [[1, 2]], "alternatives": [{"spans": [[6, 9]]}]}
    both = {"cue": "visual", "spans": [[1, 2], [6, 9]]}
    ious = [score(reply(seen="6s - 9s"), [step]).scores["visual_iou"] for step in (either, both)]
    assert ious == [1, 0.75]


def test_reference_outside_the_segment_is_not_held_against_a_reply():
    card = score(
        reply(seen="3s - 5s", box=None), [{"cue": "visual", "spans": [[1, 5]]}, HEARD], (3, 5)
    )
    assert (card.scores["visual_iou"], "audio_iou" in card.scores) == (1, False)


def test_an_instant_counts_as_one_second():
    assert score(reply(seen="1.5s")).scores["visual_iou"] == 1


@pytest.mark.parametrize(
    ("convention", "box"),
    [
        ("xyxy-1", "[0.1, 0.1, 0.4, 0.5]"),
        ("yxyx-1000", "[100, 100, 500, 400]"),
        ("xyxy-pixels", "[100, 50, 400, 250]"),
    ],
)
def test_each_box_convention_is_converted(convention, box):
    assert score(reply(box=f"{box} at 1.5s"), boxes=convention).scores["box_iou"] == pytest.approx(
        1
    )


def test_a_moving_box_is_compared_at_the_cited_moment():
    keys = [{"seconds": 0, "xyxy": [0, 0, 0.2, 1]}, {"seconds": 4, "xyxy": [0.8, 0, 1, 1]}]
    moving = [{"cue": "visual", "spans": [[0, 4]], "boxes": keys}]
    ious = [
        score(reply(box=f"[200, 0, 400, 1000] at {t}s"), moving).scores["box_iou"] for t in (1, 3)
    ]
    assert ious == pytest.approx([1, 0])


@pytest.mark.parametrize(("seconds", "iou"), [(1.65, 1), (1.7, 0)])
def test_a_box_of_no_step_holds_only_near_its_moment(seconds, iou):
    card = score(
        reply(box=f"[100, 100, 400, 500] at {seconds}s"), [], fields={"boxes": SEEN["boxes"]}
    )
    assert card.scores["box_iou"] == pytest.approx(iou)


def test_scattering_boxes_does_not_pay():
    scattered = reply(box="[100, 100, 400, 500] at 1.5s\n- Box: [600, 600, 900, 900] at 1.5s")
    assert score(scattered).scores["box_iou"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("side", "away", "hit", "near"),
    [
        (10, 14, 1, 1),
        (10, 16, 1, 0),
        (10, 61, 0, 0),
        (100, 59, 1, 1),
        (100, 211, 1, 0),
        (100, 213, 0, 0),
        (500, 301, 0, 0),
    ],
)
@pytest.mark.parametrize("scale", [1, 4])
def test_point_tolerances_are_the_published_ones_scaled_to_the_picture(
    side, away, hit, near, scale
):
    small = [{"cue": "visual", "boxes": [{"seconds": 1, "xyxy": [0, 0, side / 2916, side / 1079]}]}]
    x = (side + away) * scale
    cited = reply(box=f"[{x - 1}, 1, {x + 1}, 3] at 1s")
    card = score(cited, small, boxes="xyxy-pixels", frame_size=(2916 * scale, 1079 * scale))
    assert (card.scores["point_hit"], card.scores["point_near"]) == (hit, near)


@pytest.mark.parametrize(
    ("quote", "spoken", "match"),
    [
        ("Don’t add LIME!", "No, don't add lime juice.", 1),
        ("add the lemon juice", "add the lime juice", 0.75),
        ("juice lime", "lime juice", 0.5),
        ("anything", "", 0),
        ("加青柠汁", "现在加柠檬汁", 0.5),
    ],
)
def test_quote_match(quote, spoken, match):
    assert quote_match(quote, spoken) == match


def test_the_right_words_at_the_wrong_time_do_not_match():
    cards = [
        score(reply(heard=t, quote="add the lime juice"), [HEARD]) for t in ("5s - 7s", "1s - 2s")
    ]
    assert [card.scores["quote_match"] for card in cards] == [1, 0]


def test_copying_a_wrong_transcript_agrees_with_it_but_does_not_match_the_reference():
    told = {
        "sound": "transcript",
        "transcript": [{"start": 5, "end": 7, "text": "at a line choose"}],
    }
    copied = reply(heard="5s - 7s", quote="at a line choose")
    with_truth, without = (
        score(copied, [HEARD], **told).scores,
        score(copied, [SEEN], **told).scores,
    )
    assert (with_truth["quote_match"], "quote_agreement" in with_truth) == (0, False)
    assert (without["quote_agreement"], "quote_match" in without) == (1, False)


@pytest.mark.parametrize(
    ("timeframe", "description", "audible", "phantom"),
    [
        ("5s - 6s", "A dog barks.", [(4, 8)], 0),
        ("1s - 2s", "A dog barks.", [(4, 8)], 1),
        ("1s - 2s", "A dog barks.", [], 1),
        ("N/A", "A dog barks.", [], 1),
        ("N/A", "N/A", [], 0),
        ("0s - 10s", "There is no audio in the clip.", [], 0),
    ],
)
def test_sound_claimed_in_silence(timeframe, description, audible, phantom):
    text = f"1. Audio Cue:\n- Timeframe: {timeframe}\n- Description: {description}\nFinal Answer: B"
    assert score(text, audible=audible).scores["phantom_sound"] == phantom


def test_a_cue_that_hears_nothing_is_neither_evidence_nor_a_citation():
    silent = {"cue": "audio", "spans": [[5, 7]], "description": "There is no audio in the clip."}
    assert score(reply(), [SEEN, silent]).finding == "grounded"
    denial = (
        "1. Audio Cue:\n- Timeframe: 5s - 7s\n- Description: Nothing is audible.\nFinal Answer: B"
    )
    assert score(denial, [HEARD]).finding == "cites nothing"


@pytest.mark.parametrize(("seen", "outside"), [("3s - 6.4s", 0), ("0s - 4s", 1), ("5s - 9s", 1)])
def test_times_outside_what_was_shown(seen, outside):
    assert score(reply(seen=seen, box=None), window=(3, 6)).scores["outside_shown"] == outside


@pytest.mark.parametrize(
    ("text", "status", "correct", "unparsed"),
    [
        ("B", "answered", 1, False),
        ("Final Answer: a dog", "answered", 0, False),
        ("Either A or B.", "answered", 0, True),
        ("", "empty", 0, True),
        ("One might think the answer is B, but", "truncated", None, False),
        ("", "blocked", None, False),
        ("Final Answer: B\nAnd to go on at len", "truncated", 1, False),
    ],
)
def test_multiple_choice(text, status, correct, unparsed):
    card = score(text, status=status)
    assert (card.scores.get("correct"), card.unparsed) == (correct, unparsed)


def test_a_stray_time_does_not_make_a_declined_cue_unreadable():
    text = reply(heard="N/A").replace("Final", "3. Reasoning:\n- Timeframe: 1s - 2s\nFinal")
    assert score(text, [SEEN, HEARD]).scores["audio_iou"] == 0
