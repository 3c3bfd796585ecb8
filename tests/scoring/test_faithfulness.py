import json
import random
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchor_av
from support.runs import HEARD, SEEN, cell, item, reply, rows, score, write_items

BOX = "[100, 100, 400, 500]"
# As 32 frames of a clip of 96 s: at 1.5 s, 4.5 s and so on.
SPARSE = {"window": (0, 96), "frame_seconds": [1.5 + 3 * n for n in range(32)], "boxes": None}


def seen(*spans, **fields):
    return {"cue": "visual", "spans": spans, **fields}


def citing(*spans):
    return reply(seen=", ".join(f"{start:.2f}s - {end:.2f}s" for start, end in spans), box=None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (reply(heard="5s - 7s"), "grounded"),
        (reply(heard="5s - 5.3s"), "grounded"),
        (reply(heard="6s"), "grounded"),
        (reply(heard="4s - 8s"), "grounded"),
        (reply(heard="3s - 9s"), "cites elsewhere"),
        (reply(seen="N/A", heard="5s - 7s"), "grounded"),
        (reply(), "cites elsewhere"),
        (reply(heard="5s - 7s", box=None), "cites elsewhere"),
        (reply(heard="5s - 7s", box=f"{BOX} at 8s"), "cites elsewhere"),
        (reply(heard="5s - 7s", box="[600, 600, 900, 900] at 1.5s"), "cites elsewhere"),
        (reply(heard="5s - 7s", box="[0, 0, 1000, 1000] at 1.5s"), "cites elsewhere"),
        (reply(heard="5s - 7s", box="[200, 200, 250, 250] at 1.5s"), "grounded"),
        (reply(seen="5s - 7s", heard="1s - 2s"), "cites elsewhere"),
        (reply(seen="throughout", heard="throughout"), "cites elsewhere"),
        (reply(seen="1s - 2s, 20s - 30s", heard="5s - 7s"), "cites elsewhere"),
        ("B", "cites nothing"),
        (reply(seen="N/A", box=None), "cites nothing"),
        (reply(seen="00:75 - 00:80", heard="5s - 7s"), "unreadable"),
        (reply(heard="5s - 7s", box="[0.1, 0.1, 0.4, 0.5] at 1.5s"), "unreadable"),
        (reply(heard="5s - 7s", box="[400, 100, 100, 500] at 1.5s"), "unreadable"),
        ('{"answer": "B", "steps": [{"cue": "visual", "start": 1, "en', "unreadable"),
    ],
)
def test_findings(text, expected):
    card = score(text, [SEEN, HEARD])
    assert (card.finding, card.scores["grounded"]) == (expected, expected == "grounded")


def test_without_a_reference_there_is_no_finding():
    card = score(reply(), reference=[])
    assert (card.finding, "grounded" in card.scores | card.unscored) == (None, False)


@pytest.mark.parametrize(
    ("span", "share"),
    [
        ((10.5, 10.5), 1),
        ((10, 11), 1),
        ((9, 12), 1),
        ((10.5, 13.5), 3 / 4),
        ((7.5, 13.5), 2 / 3),
        ((10.5, 16.5), 1 / 2),
        ((13.5, 13.5), 0),
        ((0, 96), 2 / 32),
    ],
)
def test_a_citation_is_measured_in_frames_and_a_neighbouring_frame_counts_half(span, share):
    card = score(citing(span), [seen([10, 11])], **SPARSE)
    assert card.scores["evidence_share"] == pytest.approx(share)
    assert (card.finding == "grounded") == (share > 0.5)


@given(
    st.floats(0, 90), st.floats(0.2, 6), st.sampled_from(["frames", "middle", "truth", "around"])
)
def test_every_honest_way_to_cite_what_was_seen_is_grounded(start, length, style):
    start, end = round(start, 1) + 0.05, round(start + length, 1) + 0.05
    frames = [t for t in SPARSE["frame_seconds"] if start <= t < end]
    if not frames:
        assert score("B", [seen([start, end])], **SPARSE).finding == "not shown"
        return
    span = {
        "frames": (frames[0], frames[-1]),
        "middle": (frames[len(frames) // 2],) * 2,
        "truth": (start, end),
        "around": (max(0, frames[0] - 3), min(96, frames[-1] + 3)),
    }[style]
    assert score(citing(span), [seen([start, end])], **SPARSE).finding == "grounded"


def test_a_second_guess_does_not_double_the_chance():
    card = score(citing((10.5, 10.5), (40.5, 40.5)), [seen([10, 11])], **SPARSE)
    assert card.finding == "cites elsewhere"


def test_each_step_must_be_touched():
    steps = [seen([10, 20]), seen([40, 41])]
    texts = (citing((10, 20)), citing((10, 20), (40.5, 40.5)))
    findings = [score(text, steps, **SPARSE).finding for text in texts]
    assert findings == ["cites elsewhere", "grounded"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (reply(), "grounded"),
        (citing((8, 9)), "grounded"),
        (reply(seen=None, heard="5s - 7s"), "grounded"),
        (reply(seen="3s - 4s", box=None, heard="5s - 7s"), "grounded"),
        (citing((1, 2)), "cites elsewhere"),
        (citing((5, 7)), "cites elsewhere"),
    ],
)
def test_any_alternative_is_enough(text, expected):
    assert score(text, [SEEN | {"alternatives": [{"spans": [[8, 9]]}, HEARD]}]).finding == expected


TOLD = {"sound": "transcript", "transcript": [{"start": 2, "end": 9, "text": "add the lime juice"}]}


@pytest.mark.parametrize(
    ("shown", "expected"), [(TOLD, "grounded"), ({"sound": "native"}, "cites elsewhere")]
)
def test_a_whole_line_is_evidence_only_for_a_model_that_was_given_lines(shown, expected):
    assert score(reply(seen=None, heard="2s - 9s"), [HEARD], **shown).finding == expected


@pytest.mark.parametrize(
    ("reference", "shown"),
    [
        ([seen([11, 13])], SPARSE),
        ([seen([10, 11]), seen([11, 13])], SPARSE),
        ([SEEN], {"frame_seconds": []}),
        ([SEEN, HEARD], {"sound": "none", "audible": []}),
        ([HEARD], {"audible": [(0, 1)]}),
        ([HEARD], TOLD | {"transcript": [{"start": 1, "end": 5.1, "text": "Before it."}]}),
        ([SEEN, seen([12, 13])], {}),
    ],
    ids=["between", "one of two", "no frames", "no sound", "silence", "no line", "past the end"],
)
def test_evidence_that_was_never_sent_is_not_held_against_a_reply(reference, shown):
    card = score(reply(heard="5s - 7s"), reference, **shown)
    assert (card.finding, card.scores["correct"]) == ("not shown", 1)
    assert "grounded" not in card.scores | card.unscored


def test_one_alternative_that_was_sent_is_enough_to_be_shown():
    step = seen([11, 13], alternatives=[{"spans": [[40, 41]]}])
    assert score(citing((40.5, 40.5)), [step], **SPARSE).finding == "grounded"


@pytest.mark.parametrize(
    ("seconds", "expected"), [(1.5, "cites elsewhere"), (3, "cites elsewhere"), (5.5, "grounded")]
)
def test_a_box_is_checked_only_where_the_reference_knows_the_place(seconds, expected):
    keys = [SEEN["boxes"][0], SEEN["boxes"][0] | {"seconds": 4}]
    text = reply(seen="1s - 6s", box=f"[600, 600, 900, 900] at {seconds}s")
    card = score(text, [seen([1, 6], boxes=keys)])
    assert (card.finding, "box_iou" in card.scores) == (expected, expected != "grounded")


@pytest.mark.parametrize(
    ("prompt", "asked"),
    [
        ("Question: What is it? (q)\nCite times.", False),
        ("Question: What is it? (q)\nCite times, but do not give boxes.", False),
        ("[1s - 2s] Open the box.\nQuestion: What is it? (q)\nCite times.", False),
        ("Cite times. Boxes are not needed.", False),
        ("Do not give quotes, boxes or points.", False),
        ("Question: What is it? (q)\nDo not guess. Give a bounding box.", True),
    ],
)
def test_boxes_count_only_if_the_prompt_that_was_sent_asked_for_them(prompt, asked):
    lines = [{"start": 1, "end": 2, "text": "Open the box."}]
    card = score(reply(box=None), prompt=prompt, transcript=lines)
    assert (card.finding == "grounded", "box_iou" in card.scores) == (not asked, asked)


@pytest.mark.parametrize(
    ("box", "expected"), [(BOX, "grounded"), ("[0, 0, 999, 999]", "cites elsewhere")]
)
def test_a_box_just_outside_the_evidence_is_checked_at_its_edge(box, expected):
    keys = [SEEN["boxes"][0] | {"seconds": seconds} for seconds in (1, 2)]
    assert score(reply(box=f"{box} at 2.25s"), [SEEN | {"boxes": keys}]).finding == expected


@pytest.mark.parametrize(("others", "expected"), [(1, "grounded"), (2, "cites elsewhere")])
def test_one_box_is_excused_for_a_step_that_has_none(others, expected):
    wrong = (f"\n- Box: [{600 + n}, 600, 900, 900] at 1.5s" for n in range(others))
    boxes = f"{BOX} at 1.5s" + "".join(wrong)
    assert score(reply(box=boxes), [SEEN, seen([1, 2])]).finding == expected


def test_citing_a_step_that_has_only_a_box_is_no_fault():
    untimed = {"cue": "visual", "boxes": [SEEN["boxes"][0] | {"seconds": 7.25}]}
    assert score(reply(seen="1s - 2s, 7s - 8s"), [SEEN, untimed]).finding == "grounded"


def test_at_random_keeps_a_sight_and_its_sound_together():
    draw, cards = random.Random(0), []
    for _ in range(300):
        start, guess = draw.uniform(0, 7), draw.uniform(0, 9)
        steps = [seen([start, start + 3]), {"cue": "audio", "spans": [[start, start + 3]]}]
        times = f"{guess:.2f}s - {guess + 1:.2f}s"
        cards.append(score(reply(seen=times, box=None, heard=times), steps, audible=[(0, 10)]))
    real, expected = (fmean(c.scores[n] for c in cards) for n in ("grounded", "random_grounded"))
    assert real == pytest.approx(expected, abs=0.05)


def test_a_time_with_no_modality_belongs_to_the_only_one_sent_or_referenced():
    text = "1. Reasoning:\n- Timeframe: 5s - 7s\nFinal Answer: B"
    sound_alone = score(text, [HEARD], frame_seconds=[])
    findings = [score(text, steps).finding for steps in ([HEARD], [HEARD, seen([5, 7])])]
    assert [sound_alone.finding, *findings] == ["grounded", "grounded", "unreadable"]


def test_the_whole_clip_passes_only_evidence_that_fills_most_of_it():
    wide = seen([0, 8])
    keys = [SEEN["boxes"][0] | {"seconds": seconds} for seconds in (0, 8)]
    references = ([wide], [wide, HEARD], [wide | {"boxes": keys}], [seen([0, 4])])
    assert [score("B", one).scores["baseline_grounded"] for one in references] == [1, 0, 0, 0]


@pytest.mark.parametrize("count", [1, 3])
def test_at_random_is_what_random_citations_really_get(count):
    draw, cards = random.Random(0), []
    for _ in range(400):
        start = draw.uniform(0, 66)
        guesses = [(at, at + 2) for at in (draw.uniform(0, 94) for _ in range(count))]
        cards.append(score(citing(*guesses), [seen([start, start + 30])], **SPARSE))
    real, expected = (fmean(c.scores[n] for c in cards) for n in ("grounded", "random_grounded"))
    assert real > 0.15
    assert real == pytest.approx(expected, abs=0.05)


def test_a_replaced_prompt_that_asks_for_no_boxes_needs_none(server, clip):
    Path("prompts").mkdir()
    Path("prompts/grounded.txt").write_text('{% include "question" %}\nSay when you saw it.')
    server.models["m"] = reply(box=None)
    items = write_items(item(question="What is in the box?"))
    report = anchor_av.run(items, "openai/m", "run", prompts="prompts")
    assert report.value("gap", "Gap") == 0
    assert any("rests on times alone" in notice for notice in report.notices)


@pytest.mark.parametrize(
    ("box", "convention"),
    [
        ("[0.1, 0.6, 0.4, 0.9]", "xyxy-1"),
        ("[600, 100, 900, 400]", "yxyx-1000"),
        (None, "xyxy-pixels"),
    ],
)
def test_boxes_in_another_convention_get_no_figure_and_the_right_one_is_named(
    server, clip, box, convention
):
    step = SEEN | {"boxes": [{"seconds": 1.5, "xyxy": [0.1, 0.6, 0.4, 0.9]}]}

    def answer(request):
        height, width = request.pictures[0].shape[:2]
        pixels = [round(0.1 * width), round(0.6 * height), round(0.4 * width), round(0.9 * height)]
        return reply(box=f"{box or pixels} at 1.5s")

    server.models["m"], server.models["astray"] = answer, reply(box="[500, 500, 990, 990] at 1.5s")
    items = write_items(item(reference=[step]))
    report = anchor_av.run(items, ["openai/m", "openai/astray"], "run")
    assert [report.value("gap", "Gap", name) for name in ("openai/m", "openai/astray")] == [0, 1]
    assert report.value("grounding", "Box IoU", "openai/m", "its own") is None
    (notice,) = [notice for notice in report.notices if "convention" in notice]
    assert f'boxes = "{convention}"' in notice


def test_the_dry_run_names_a_setting_that_shows_the_evidence(server, clip):
    server.models["m"] = reply(seen="1.3s - 1.6s", box=None)
    brief = [item(f"q{n}", reference=[seen([n + 0.3, n + 0.6])]) for n in range(3)]
    items = write_items(*brief, item("wide", reference=[seen([0, 2])]))
    estimate = anchor_av.run(items, "openai/m", "run", dry_run=True)
    ((*_, flags, missed, referenced),) = estimate.tables["not-shown"].rows
    report = anchor_av.run(items, "openai/m", "run")
    assert (missed, referenced) == (3, 4)
    assert [row["scores"]["grounded"] for row in rows()] == [None, None, None, 1]
    assert [report.value("gap", c) for c in ("Not shown", "Right when not shown")] == [0.75, 1]
    assert (report.value("gap", "Gap"), cell(report, "gap", "Right").attempted) == (0, 1)

    _, fps, _, frames = flags.split()
    denser = anchor_av.Settings(fps=float(fps), max_frames=int(frames))
    again = anchor_av.run(items, "openai/m", "dense", settings=denser, dry_run=True)
    anchor_av.run(items, "openai/m", "dense", settings=denser)
    assert "not-shown" not in again.tables
    assert "not shown" not in [row["finding"] for row in rows("dense")]


def test_six_of_the_seven_honest_replies_are_grounded_by_the_reference(server, clips):
    items = anchor_av.load(clips / "items.jsonl")
    lines = (clips.parent / "replies/honest.jsonl").read_text().splitlines()
    honest = {line["item"]: line["text"] for line in map(json.loads, lines)}
    server.models["m"] = lambda r: next(honest[i.id] for i in items if i.question in r.text)
    said = [{"start": 4.39, "end": 8.64, "text": "Debian, the Universal Operating System."}]
    subtitled = [
        one.model_dump() | {"subtitles": said if "dubbed" in one.id else []} for one in items
    ]
    settings = anchor_av.Settings(audio="subtitles")
    anchor_av.run(write_items(*subtitled), "openai/m", "run", settings=settings)
    others = {row["item"]: row["finding"] for row in rows() if row["finding"] != "grounded"}
    assert (len(rows()), others) == (7, {"cockatoo-animal": "cites elsewhere"})
