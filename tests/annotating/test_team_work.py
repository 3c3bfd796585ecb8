import random
from itertools import permutations

import krippendorff
import numpy as np
import pytest

from anchor_av.studio.items.kind import ITEMS
from anchor_av.studio.workspace import queue, reviewing
from anchor_av.studio.workspace.editing import Editor
from anchor_av.studio.workspace.kind import NotYoursError, UnknownError
from support.studio import edit, mark

EVERY = queue.Filter()
GROUNDED = {"answer": "a", "reference": [{"cue": "visual", "spans": [[0, 2]]}]}


def ids(workspace, **wanted):
    return [
        row["id"] for row in queue.page(workspace, queue.Filter(**wanted), "need", 0, 99)["rows"]
    ]


def seen(*spans):
    return [{"cue": "visual", "spans": list(spans)}]


def test_the_neediest_come_first_and_the_finished_last(start):
    drafted = {"extra": {"review": {"need": 0.8, "reasons": ["A quote was not heard"]}}}
    pending = GROUNDED | {"tags": {"state": "pending"}}
    workspace = start([{}, GROUNDED, {"answer": "a"}, pending, drafted, {}])
    edit(workspace, "ann", "q0", finish=True)
    edit(workspace, "ann", "q5", question="")
    assert ids(workspace) == ["q5", "q4", "q3", "q2", "q1", "q0"]
    assert Editor(workspace, "ann").open("q4")["reasons"] == ["A quote was not heard"]


def test_search_and_filters_take_their_text_literally(start):
    workspace = start([{"question": "Straße 100%?", "tags": {"a:b": ["c:d", 2.0]}}, {}])
    for wanted in ({"search": "% STRASSE"}, {"tag": "a:b:c:d"}, {"tag": ["a:b:2"]}):
        assert ids(workspace, **wanted) == ["q0"]
    assert ids(workspace, search="' OR 1 --") == []
    edit(workspace, "ann", "q1", question="Zebra?", tags={"new": True})
    assert ids(workspace, search="zebra", state="started", tag="new:true") == ["q1"]


def test_work_is_dealt_evenly_and_counted(start):
    workspace = start([{}] * 5)
    assert queue.assign(workspace, EVERY, ["ann", " bo"]) == 5
    queue.assign(workspace, ["q4"], [])
    edit(workspace, "bo", "q1", finish=True)
    assert ids(workspace, assignee="-") == ["q4"]
    assert queue.progress(workspace)["people"] == [
        {"name": "ann", "assigned": 2, "done": 0, "finished": 0, "reviewed": 0, "verified": 0},
        {"name": "bo", "assigned": 2, "done": 1, "finished": 1, "reviewed": 0, "verified": 0},
    ]


def test_next_gives_each_person_their_own_and_goes_round(start):
    workspace = start([{}] * 5)
    queue.assign(workspace, ["q4"], ["ann"])
    firsts = [queue.next_for(workspace, user, EVERY, None) for user in ("bo", "cy", "ann")]
    assert firsts == ["q0", "q1", "q4"]
    visited = ["q0"]
    for _ in range(3):
        visited.append(queue.next_for(workspace, "bo", EVERY, visited[-1]))
    assert visited == ["q0", "q2", "q3", "q0"]


def test_verdicts_follow_the_cut_offs_and_the_wording(start):
    workspace = start([{"answer": "a", "segment": [0.0, 2.0]}])
    assert mark(workspace, "ann", "q0", True, 4, 3, 3) == "pending"
    assert mark(workspace, "ann", "q0", True, 4, 4, 3) == "accepted"
    assert edit(workspace, "ann", "q0", segment=[0, 2], group="g")["verdict"] == "accepted"
    assert edit(workspace, "ann", "q0", answer="b")["verdict"] is None
    assert mark(workspace, "ann", "q0") == "accepted"
    assert mark(workspace, "bo", "q0", correct=False) == "discarded"
    assert mark(workspace, "cy", "q0") == "pending"
    assert mark(workspace, "cy", "q0", correct=False) == "discarded"
    assert edit(workspace, "ann", "q0", answer="c")["verdict"] == "discarded"
    assert mark(workspace, "ann", "q0") == "accepted"


def test_a_second_review_is_blind_and_settling_does_not_flatter_agreement(start):
    workspace = start([GROUNDED])
    edit(workspace, "ann", "q0", finish=True, reference=seen([0, 4]))
    with pytest.raises(NotYoursError):
        Editor(workspace, "ann", review=True).open("q0")
    assert queue.next_for(workspace, "ann", queue.Filter(state="finished"), None) is None
    assert queue.next_for(workspace, "bo", queue.Filter(state="finished"), None) == "q0"
    own = Editor(workspace, "bo", review=True).open("q0")
    assert (own["state"], own["document"]["reference"][0]["spans"]) == ("open", [[0, 2]])
    with pytest.raises(UnknownError):
        reviewing.comparison(workspace, "q0", "bo")
    edit(workspace, "bo", "q0", finish=True, review=True, reference=seen([0, 1]))
    pair = reviewing.comparison(workspace, "q0", "cy")
    assert pair["measures"] == {"answer": 1, "visual_iou": 0.25, "audio_iou": None, "box_iou": None}
    settled = reviewing.settle(workspace, "q0", "cy", pair["base"], "second")
    assert (settled["state"], settled["document"]) == ("reviewed", pair["second"]["document"])
    assert reviewing.team_agreement(workspace)[0]["rows"][1][1:3] == ["1", "0.25"]


def test_nobody_is_the_second_opinion_on_their_own_work(start):
    workspace, finished = start([GROUNDED] * 2), queue.Filter(state="finished")
    edit(workspace, "bo", "q0", answer="b")
    edit(workspace, "bo", "q1", review=True, answer="b")
    edit(workspace, "bo", "q1", answer="b")
    for id in ("q0", "q1"):
        edit(workspace, "ann", id, finish=True)
    with pytest.raises(NotYoursError):
        Editor(workspace, "bo", review=True).open("q0")
    assert queue.next_for(workspace, "bo", finished, None) is None
    edit(workspace, "bo", "q1", review=True, finish=True)
    assert reviewing.team_agreement(workspace)[0]["rows"][0][1] == "0"

    edit(workspace, "cy", "q0", review=True, answer="c")
    rows = queue.page(workspace, finished, "id", 0, 9)["rows"]
    assert [row["reviews"] for row in rows] == [{"cy": "started"}, {"bo": "finished"}]
    assert queue.next_for(workspace, "cy", finished, None) == "q0"
    edit(workspace, "cy", "q0", review=True, finish=True)
    assert queue.next_for(workspace, "cy", finished, None) is None


@pytest.mark.parametrize("seed", range(10))
def test_spans_and_boxes_agree_as_counted_cells_do(seed):
    chance = random.Random(seed)

    def stretch():
        return sorted(chance.sample(range(21), 2))

    def covered(*stretches):
        cells = np.zeros((20,) * len(stretches), bool)
        cells[tuple(slice(*each) for each in stretches)] = True
        return cells

    def iou(a, b):
        return (a & b).sum() / (a | b).sum()

    spans = [[stretch(), stretch()] for _ in range(2)]
    boxes = [[(stretch(), stretch()) for _ in range(count)] for count in (2, 3)]
    documents = [
        {"id": "a", "media": "a", "question": "?", "reference": seen(*own)}
        | {
            "boxes": [
                {"seconds": 1, "xyxy": [v / 20 for v in (x[0], y[0], x[1], y[1])]} for x, y in drawn
            ]
        }
        for own, drawn in zip(spans, boxes, strict=True)
    ]
    best = max(
        sum(iou(covered(*a), covered(*b)) for a, b in zip(boxes[0], order, strict=True))
        for order in permutations(boxes[1], 2)
    )
    for measures in (ITEMS.compare(*documents), ITEMS.compare(*documents[::-1])):
        assert measures["box_iou"] == pytest.approx(best / 3)
        expected = iou(*(covered(a) | covered(b) for a, b in spans))
        assert measures["visual_iou"] == pytest.approx(expected)


def test_one_track_with_other_key_frames_agrees_in_full():
    def moving(*times):
        boxes = [{"seconds": t, "xyxy": [t / 10, 0, t / 10 + 0.2, 1]} for t in times]
        steps = [{"cue": "visual", "spans": [[0, 8]], "boxes": boxes}]
        return {"id": "a", "media": "a", "question": "?", "reference": steps}

    assert ITEMS.compare(moving(0, 8), moving(0, 3, 5, 8))["box_iou"] == pytest.approx(1)


def test_agreement_on_first_ratings_matches_the_krippendorff_package(start):
    workspace, chance = start([{}] * 8), random.Random(1)
    given = np.full((3, 8), np.nan)
    for item in range(8):
        for person in chance.sample(range(3), 2 + item % 2):
            given[person, item] = rating = min(5, item // 2 + chance.randint(1, 2))
            mark(workspace, f"p{person}", f"q{item}", difficulty=rating)
            mark(workspace, f"p{person}", f"q{item}", difficulty=3)
    alpha = krippendorff.alpha(given, value_domain=range(1, 6), level_of_measurement="ordinal")
    correct, *_, difficulty = reviewing.team_agreement(workspace)[1]["rows"]
    assert (difficulty[1], difficulty[3].split()[0]) == ("8", f"{alpha:.2f}")
    assert correct[2:] == ["100%", "–"]
