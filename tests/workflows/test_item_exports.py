import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import anchor_av
from anchor_av.benchmarks.jointavbench.tasks import JOINT_TASKS
from support.clips import write_clip
from support.runs import item, write_items

FOUR = ["a dog", "a fish", "a cat", "a bird"]
quick = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def export(format, *items, **options):
    """The notes, and the items that are read back, by the id that each had."""
    exported = anchor_av.export_items(write_items(*items), "out/file.json", format, **options)
    back = anchor_av.load("out/file.json", ".")
    return "\n".join(exported.notes), {one.extra.get("item_id", one.id): one for one in back}


def joint(id="q", **fields):
    return item(id, **{"options": FOUR, "reference": [], "tags": {"task": "STL"}} | fields)


_TEXT = st.text(st.characters(codec="utf-8"), min_size=1, max_size=8).filter(str.strip)
_AWKWARD = st.sampled_from(["A. Smith", "B. Jones", "B", "at 3s", "x\nB. y", "[1.0-2.0] z", "Why?"])
_WORDS = (_TEXT | _AWKWARD).filter(lambda text: text == text.strip())


@st.composite
def questions(draw):
    options = draw(st.just([]) | st.lists(_WORDS, min_size=2, max_size=5, unique=True))
    return {
        "media": draw(st.sampled_from(["clip.mp4", "absent.v2.mp4"])),
        "question": draw(_WORDS),
        "options": [f"({letter}) {text}" for letter, text in zip("ABCDE", options, strict=False)],
        "answer": draw(st.none() | (st.sampled_from(options) if options else _WORDS)),
        "segment": draw(st.sampled_from([None, [0, 2], [1.25, 3.5]])),
        "clock": draw(st.sampled_from(["media", "segment"])),
        "tags": {"task": draw(st.sampled_from(JOINT_TASKS)).code},
    }


@pytest.mark.parametrize("format", ["anchor", "jointavbench"])
@quick
@given(drawn=st.lists(questions(), max_size=3))
def test_an_item_reads_back_as_the_same_question_or_is_named_as_left_out(clip, format, drawn):
    notes, back = export(
        format, joint("plain"), *(q | {"id": f"q{n}"} for n, q in enumerate(drawn))
    )

    left_out = "".join(line for line in notes.splitlines() if line.startswith("Left out"))
    for one in anchor_av.load("items.jsonl"):
        assert (one.id in back) != (one.id in left_out.replace("question", ""))
        if read := back.get(one.id):
            assert (read.question, read.answer) == (one.question, one.answer)
            assert (sorted(read.options), read.segment) == (sorted(one.options), one.segment)
            assert Path(read.media).name in (Path(one.media).name, "absent.v2")
            assert read.clock == (one.clock if format == "anchor" else "segment")


@st.composite
def boxes(draw):
    x, y = draw(st.floats(0, 0.999)), draw(st.floats(0, 0.999))
    xyxy = [x, y, draw(st.floats(x + 1e-4, 1)), draw(st.floats(y + 1e-4, 1))]
    return {"seconds": draw(st.floats(1.03, 2.97)), "xyxy": xyxy, "track": draw(st.none() | _TEXT)}


@quick
@given(st.lists(st.lists(boxes(), max_size=3), min_size=1, max_size=3))
def test_boxes_return_to_their_own_question_within_a_pixel_and_a_tick(clip, drawn):
    labelled = [[box | {"label": f"b{n}"} for n, box in enumerate(own)] for own in drawn]
    items = [joint(f"q{n}", segment=[1.03, 2.97], boxes=own) for n, own in enumerate(labelled)]

    _, back = export("anchor", *items)

    for one in items:
        read = sorted(back[one["id"]].boxes, key=lambda box: box.label)
        for box, written in zip(read, one["boxes"], strict=True):
            assert box.seconds == pytest.approx(written["seconds"], abs=0.071)
            assert 1.03 <= box.seconds <= 2.97
            assert box.xyxy == pytest.approx(written["xyxy"], abs=1.5 / 120)


def test_boxes_are_written_in_pixels_at_ten_a_second_and_changes_are_told(clip):
    moved = {"seconds": 1.52, "xyxy": [0.1, 0.25, 0.501, 1], "label": "cat", "track": "c"}
    late = moved | {"seconds": 3.5}
    notes, back = export("anchor", item("a"), joint("b", segment=[1, 2], boxes=[moved, late]))

    frames = json.loads(Path("out/file.json").read_text())["annotation"]["objectAnnotationListMap"]
    assert list(frames) == ["15"]
    place = {"x": 16, "y": 30, "width": 64, "height": 90}
    assert frames["15"][1] == place | {"labelId": "cat", "instance": 1000, "score": None}
    (step,) = back["a"].reference
    assert (step.cue, step.spans, step.description) == ("visual", ((1, 2),), "A bird lands.")
    for change in ("(a): Boxes belong to no step", "(b): Boxes outside", "(b): Boxes are moved"):
        assert change in notes
    assert "(b): Boxes are rounded" in notes
    assert "(b): Tracks are renumbered" in notes


def test_boxes_without_their_media_are_told_as_lost():
    notes, back = export("anchor", item())

    assert "pixels need the picture's size" in notes
    assert not back["q"].boxes + back["q"].pixel_boxes


@pytest.mark.parametrize("format", ["anchor", "jointavbench"])
def test_an_answer_that_is_always_last_is_not_written_so(format):
    items = [joint(f"q{number}") for number in range(200)]
    notes, back = export(format, *items)

    places = Counter(one.options.index(one.answer) for one in back.values())
    assert all(30 < places[place] < 70 for place in range(4))
    assert "shuffled" in notes
    assert export(format, *items, shuffle_options=False)[1]["q7"].options == tuple(FOUR)


@pytest.mark.parametrize("format", ["anchor", "jointavbench"])
def test_screening_orders_name_the_same_options_after_a_shuffle(format):
    orders = [[0, 1, 2, 3], [3, 0, 2, 1]]
    screening = {"model": "m", "identity": {}, "sound": "none", "seed": 0, "right": {}, "enough": 2}
    items = [joint(f"q{n}", extra={"screening": screening | {"orders": orders}}) for n in range(4)]
    back = export(format, *items)[1].values()

    assert any(one.options != tuple(FOUR) for one in back)
    for one in back:
        offered = [[one.options[n] for n in order] for order in one.extra["screening"]["orders"]]
        assert offered == [[FOUR[n] for n in order] for order in orders]


def test_options_stay_in_place_under_a_reference_that_may_name_their_letters():
    step = {"cue": "visual", "spans": [[1, 2]], "description": "Wings.", "analysis": "So D."}
    back = export("anchor", *(joint(f"q{n}", reference=[step]) for n in range(4)))[1]

    assert [one.options for one in back.values()] == [tuple(FOUR)] * 4


def test_times_in_a_question_never_change_their_clock():
    timed = {"question": "What lands at 3s?", "segment": [2, 4]}
    items = [
        joint("on-file", **timed),
        joint("on-segment", **timed, clock="segment"),
        joint("from-zero", **timed | {"segment": [0, 4]}),
        joint("counted", **timed | {"question": "Which of the 3 lands?"}),
    ]

    notes, back = export("jointavbench", *items)
    assert list(back) == ["on-segment", "from-zero", "counted"]
    assert "Left out (on-file): Its times count from the start of the file" in notes

    notes, back = export("anchor", *items)
    assert (back["on-file"].clock, back["on-segment"].clock) == ("media", "segment")
    assert "Changed (on-segment): Its times count from the segment" in notes


def test_jointavbench_takes_no_task_film_or_id_for_another():
    for folder in "ab":
        write_clip(f"{folder}/clip.mp4", seconds=1)
    shown = {"segment": [0, 1], "media": "a/clip.mp4"}
    data = write_items(
        joint("new", **shown, extra={"explanation": "Wings.", "Task": "other"}),
        joint("clip_task1_0", **shown),
        joint("namesake", **shown | {"media": "b/clip.mp4"}),
        joint("taskless", **shown, tags={}),
        joint("spoken", **shown, question_in_media=True),
    )

    exported = anchor_av.export_items(data, "j.json", "jointavbench")

    new, old = json.loads(Path("j.json").read_text())
    assert (new["qid"], old["qid"]) == ("clip_task1_1", "clip_task1_0")
    assert new["options"]["ABCD".index(new["answer_label"])] == new["correct_answer"] == "a bird"
    assert (new["explanation"], new["segment_timestamp"]) == ("Wings.", [0, 1])
    told = [note.partition(":")[0] for note in exported.notes[:3]]
    assert told == ["Left out (namesake)", "Left out (taskless)", "Left out (spoken)"]
    assert any("`extra.Task` is not written" in note for note in exported.notes)
    assert not exported.complete


def test_jointavbenchs_own_record_is_written_as_it_was(data):
    source = data / "jointavbench" / "jointavbench.json"
    exported = anchor_av.export_items(source, "j.json", "jointavbench", shuffle_options=False)

    (theirs,) = json.loads(source.read_text())
    assert json.loads(Path("j.json").read_text()) == [theirs | {"answer_label": "D"}]
    assert exported.notes == ()


def test_anchors_own_records_read_back_whole(data):
    source = data / "anchor" / "sample.jsonl"
    exported = anchor_av.export_items(source, "a.jsonl", "anchor")

    for read, one in zip(anchor_av.load("a.jsonl"), anchor_av.load(source), strict=True):
        assert read == one.model_copy(update={"extra": one.extra | {"item_id": one.id}})
    assert exported.notes == ()


def test_the_command_exits_by_whether_everything_was_written(anchor, clip):
    write_items(item("choice", extra={"screening": {"model": "m"}}), item("open", options=[]))
    command = ["export", "items.jsonl", "-o", "out.json", "--format"]

    refused = anchor(*command, "jointavbench")
    assert (refused.status, Path("out.json").exists()) == (2, False)
    assert "--task" in refused.err

    partial = anchor(*command, "jointavbench", "--task", "sper")
    assert partial.status == 1
    assert "Left out (open)" in partial.err
    assert anchor_av.load("out.json")[0].tags == {"task": "SPER"}

    assert anchor(*command, "anchor").status == anchor("check", "out.json").status == 0
    assert anchor_av.load("out.json")[0].extra["screening"] == {"model": "m"}
    for wrong in (
        ["anchor", "-o", "items.jsonl"],
        ["anchor", "--task", "STL"],
        ["csv", "--task", 1],
    ):
        assert anchor(*command, *wrong).status == 2
