"""An export holds what people did: no less, and nothing that they did not."""

import json
import math
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anchor_av import AnchorError, export_refined, load
from anchor_av.core.verification import VerificationMarks
from anchor_av.studio.workspace import editing, queue, reviewing
from anchor_av.studio.workspace.editing import Editor
from support.studio import edit, mark

STEP = {"cue": "visual", "spans": [[1.0, 2.0]], "description": "A cat."}
BOX = {"seconds": 1.0, "xyxy": [0.25, 0.25, 0.5, 0.5], "label": "cat", "track": 1}
DRAFT = {"answer": "cat", "reference": [STEP], "labelled_by": "model"}


def exported(workspace, format="native", **options):
    done = export_refined(workspace.folder, "out.jsonl", format, **options)
    return load("out.jsonl"), " ".join(done.notes)


def test_a_models_boxes_are_a_persons_only_once_settled(start):
    unfit = {"pixel_boxes": [{"seconds": 1, "xyxy": [0, 0, 900, 900]}]}
    workspace = start([*[DRAFT | {"boxes": [BOX, BOX | {"track": 2}]}] * 3, DRAFT | unfit])
    edit(workspace, "ann", "q0", finish=True, reference=[STEP | {"labelled_by": "human"}])
    edit(workspace, "ann", "q1", finish=True, boxes=[BOX, BOX | {"track": 2, "seconds": 2}])
    edit(workspace, "ann", "q2", finish=True, labelled_by="human")
    edit(workspace, "ann", "q3", finish=True)
    items, notes = exported(workspace)
    assert [item.labelled_by for item in items] == ["model", "model", "human", "human"]
    steps = [item.reference[0].labelled_by or item.labelled_by for item in items]
    assert steps == ["human", "model", "model", "model"]
    assert (items[3].pixel_boxes, "(q3): Boxes that" in notes) == ((), True)


def test_a_wrong_answer_counts_without_the_ratings_and_verdicts_can_be_chosen(start, anchor):
    workspace = start([DRAFT] * 5)
    for number in range(5):
        edit(workspace, "ann", f"q{number}", finish=True)
    editing.mark(workspace, "q0", "bo", VerificationMarks(answer_correct=False, note="A dog."))
    editing.mark(workspace, "q1", "bo", VerificationMarks(answer_correct=True))
    mark(workspace, "bo", "q2")
    mark(workspace, "bo", "q3", difficulty=1)
    items, notes = exported(workspace)
    assert [item.id for item in items] == ["q1", "q2", "q3", "q4"]
    assert "1 accepted, 1 pending, 2 unverified" in notes
    done = anchor("export", workspace.folder, "-o", "out.jsonl", "--verdict", "accepted")
    assert [item.id for item in load("out.jsonl")] == ["q2"]
    assert "Left out as pending: 1. Left out as unverified: 2." in done.err
    assert [person["verified"] for person in queue.progress(workspace)["people"]] == [0, 3]


def test_finishing_again_unchanged_keeps_the_credit_and_the_review(start):
    workspace = start([DRAFT])
    first = edit(workspace, "ann", "q0", finish=True)
    edit(workspace, "bo", "q0", finish=True, review=True, answer="dog")
    revision = reviewing.settle(workspace, "q0", "cy", first["revision"], "second")["revision"]
    for _ in range(2):
        assert Editor(workspace, "dee").reopen("q0", revision)["state"] == "started"
        edit(workspace, "dee", "q0", answer="stray")
        again = edit(workspace, "dee", "q0", finish=True, answer="dog")
        revision, credit = again["revision"], exported(workspace)[0][0].extra["studio"]
        assert (again["state"], credit["finished_by"], credit["reviewed_by"]) == (
            "reviewed",
            "ann",
            "bo",
        )
    assert edit(workspace, "dee", "q0", finish=True, answer="fox")["finished_by"] == "dee"


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"options": ["a", "b"], "answer": None}, "No option is marked"),
        (
            {"segment": [0, 3], "reference": [{"cue": "audio", "spans": [[5, 6]]}]},
            "outside the segment",
        ),
        ({"media": "broken.mp4"}, "broken.mp4"),
        ({"media": "gone.mp4"}, "not found"),
    ],
)
def test_what_would_not_pass_the_check_cannot_be_finished(start, fields, said):
    Path("broken.mp4").write_bytes(b"not a video")
    with pytest.raises(AnchorError, match=said):
        edit(start([DRAFT | fields]), "ann", "q0", finish=True)


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from([12, 23.976, 25, 29.97, 60]), st.integers(0, 40), st.integers(0, 20))
def test_a_corrected_box_reads_back_once_from_anchors_format(start, fps, tenths, frames_on):
    begin = tenths / 10
    old = [BOX | {"seconds": (tenths + n) / 10} for n in range(25)]
    workspace = start([DRAFT | {"segment": [begin, begin + 3], "reference": [], "boxes": old}])
    frame = math.floor(begin * fps + 1e-9) + frames_on
    seconds, until = frame / fps, (frame + 1) / fps
    kept = [box for box in old if not seconds - 1e-6 <= box["seconds"] < until - 1e-6]
    fixed = BOX | {"seconds": round(seconds, 4), "xyxy": [0.5, 0.5, 0.75, 0.75]}
    edit(workspace, "ann", "q0", finish=True, segment=[begin, begin + 3], boxes=[*kept, fixed])
    ((item,), _) = exported(workspace, "anchor")
    (found,) = [box for box in item.boxes if list(box.xyxy) == fixed["xyxy"]]
    assert abs(found.seconds - max(begin, seconds)) <= 0.0501
    assert max(Counter(box.seconds for box in item.boxes).values()) == 1


def test_an_answer_does_not_keep_the_times_of_an_old_segment(start):
    asked = {"question": "What?", "answer": "[1.0-3.0] a cat", "start": 1.0, "end": 3.0}
    Path("qa.jsonl").write_text(json.dumps({"videoID": "clip.mp4", "QAs": [asked]}))
    workspace = start(data="qa.jsonl")
    edit(workspace, "ann", load("qa.jsonl")[0].id, finish=True, segment=[4, 6])
    exported(workspace, "anchor")
    assert "1.0-3.0" not in Path("out.jsonl").read_text()


def test_the_queue_gives_work_that_was_only_looked_at_and_hides_the_first_opinion(start):
    workspace = start([DRAFT])
    Editor(workspace, "lead").open("q0")
    assert queue.next_for(workspace, "ann", queue.Filter(), None) == "q0"
    edit(workspace, "ann", "q0", finish=True, question="Reworded?")
    titles = {
        user: queue.page(workspace, queue.Filter(state="finished"), "need", 0, 9, user)["rows"][0][
            "title"
        ]
        for user in ("ann", "bo")
    }
    assert titles == {"ann": "Reworded?", "bo": "Question 0?"}
    assert (
        queue.next_for(workspace, "ann", queue.Filter(state="finished", verdict="-"), None) == "q0"
    )
