import json
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av import AnchorError, DataError
from anchor_av.studio.items.kind import ITEMS
from anchor_av.studio.items.source import ItemSource
from anchor_av.studio.workspace import history, queue
from anchor_av.studio.workspace.editing import Editor
from anchor_av.studio.workspace.kind import ConflictError, RefusedError, UnknownError
from anchor_av.studio.workspace.store import open_workspace
from support.studio import edit

texts = st.lists(st.sampled_from(["},{", "}", ",", "{", "a", "é"]), max_size=20).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("spans"), inner),
    max_leaves=5,
)


def rows(workspace):
    return {row["id"]: row for row in queue.page(workspace, queue.Filter(), "id", 0, 99)["rows"]}


@given(st.lists(texts, min_size=1, max_size=5))
def test_differences_give_back_the_exact_text(versions):
    raw = [text.encode() for text in versions]
    steps = map(history.difference, raw, raw[1:])
    assert history.restore(history.whole(raw[0]), steps) == raw[-1]


@given(st.dictionaries(st.sampled_from(list(ITEMS.blank("a", "a.mp4"))), values, max_size=3))
def test_any_half_written_draft_can_be_summarised(fields):
    summary = ITEMS.summarise(ITEMS.blank("a", "a.mp4") | fields)
    assert 0 <= summary.need <= 1
    assert summary.problems or "question" in fields


def test_autosaves_of_many_boxes_stay_small_and_each_can_be_restored(start, monkeypatch):
    monkeypatch.setattr(history, "_MAX_DEPTH", 25)
    chance = random.Random(0)

    def box():
        return {"seconds": chance.random(), "xyxy": [chance.random() / 2, 0.1, 0.6, 0.9]}

    boxes, saved = [box() for _ in range(1000)], {}
    workspace = start([{}])
    for _ in range(40):
        boxes.insert(chance.randrange(1000), box())
        del boxes[chance.randrange(1000)]
        saved[edit(workspace, "ann", "q0", boxes=boxes)["revision"]] = list(boxes)
    editor = Editor(workspace, "ann")
    assert all(editor.revision("q0", at)["boxes"] == saved[at] for at in saved)
    with workspace.transaction() as db:
        (size,) = db.execute("SELECT sum(length(body)) FROM revisions").fetchone()
    assert size < len(json.dumps(boxes))


def test_history_keeps_who_and_what_and_a_revert_is_a_new_revision(start):
    workspace = start([{}])
    edit(workspace, "ann", "q0", answer="a")
    entry = edit(workspace, "bo", "q0", finish=True, question="Why?")
    editor = Editor(workspace, "cy")
    with pytest.raises(ConflictError):
        editor.revert("q0", 1, 2)
    entry = editor.revert("q0", entry["revision"], 2)
    assert (entry["document"]["question"], entry["state"]) == ("Question 0?", "started")
    assert [(each["by"], each["action"], each["fields"]) for each in editor.history("q0")] == [
        ("cy", "reverted", ["question"]),
        ("bo", "finished", ["question"]),
        ("ann", "saved", ["answer"]),
        (None, "imported", []),
    ]


def test_a_conflict_gives_the_other_version_and_keeps_the_refused_version_once(start):
    workspace = start([{}])
    editor = Editor(workspace, "bo")
    mine = editor.open("q0")["document"] | {"answer": "mine", "group": "film"}
    edit(workspace, "ann", "q0", answer="theirs", question="Why?")
    for _ in range(2):
        with pytest.raises(ConflictError) as refused:
            editor.save("q0", 1, mine, "same")
    assert refused.value.details["theirs"]["document"]["question"] == "Why?"
    editor = Editor(start(), "bo")
    assert [each["action"] for each in editor.history("q0")] == ["refused", "saved", "imported"]
    assert editor.revision("q0", 3) == mine
    assert editor.open("q0")["document"]["answer"] == "theirs"


def test_a_late_retry_does_not_let_its_sender_overwrite_a_newer_edit(start):
    workspace = start([{}])
    editor = Editor(workspace, "ann")
    mine = editor.open("q0")["document"] | {"answer": "mine"}
    editor.save("q0", 1, mine, "one")
    edit(workspace, "bo", "q0", answer="newer")
    again = editor.save("q0", 1, mine, "one")
    with pytest.raises(ConflictError):
        editor.save("q0", again["revision"], mine | {"group": "g"}, "two")


def test_a_draft_with_problems_is_saved_but_not_finished(start):
    workspace = start([{"extra": {"serial": 2**60 + 1}}])
    entry = edit(workspace, "ann", "q0", options=["one"], question="cut \ud83d", extra={}, id="x")
    assert [problem["field"] for problem in entry["problems"]] == ["options"]
    kept = [entry["document"][name] for name in ("id", "question", "extra")]
    assert kept == ["q0", "cut \ufffd", {"serial": 2**60 + 1}]
    with pytest.raises(RefusedError, match="has one entry"):
        edit(workspace, "ann", "q0", finish=True, group="late")
    assert Editor(workspace, "ann").revision("q0", 3)["group"] == "late"


def test_an_unchanged_source_is_not_read_again_and_never_written(start, monkeypatch):
    edit(start([{}]), "ann", "q0", answer="a")
    monkeypatch.setattr(ItemSource, "read", None)
    assert Editor(start(), "ann").open("q0")["document"]["answer"] == "a"
    assert "answer" not in Path("items.jsonl").read_text()


def test_a_changed_source_moves_only_what_nobody_worked_on(start):
    workspace = start([{}, {}, {}, {}])
    for id in ("q0", "q2"):
        edit(workspace, "ann", id, question="Mine?")
    workspace = start([{"question": "New?"}, {"question": "New?"}, {"id": "added"}])
    found = rows(workspace)
    titles = {id: row["title"] for id, row in found.items()}
    assert titles == {"added": "Question 2?", "q0": "Mine?", "q1": "New?", "q2": "Mine?"}
    assert "has changed" in found["q0"]["reasons"][0]
    assert "no longer" in found["q2"]["reasons"][0]
    assert Editor(workspace, "ann").revert("q0", 2, 3)["document"]["question"] == "New?"
    assert "q3" in rows(start([{}, {}, {}, {}]))


def test_work_survives_a_move_of_the_whole_folder(start):
    Path("old").mkdir()
    Path("old/clip.mp4").touch()
    workspace = start([{}], "old/items.jsonl")
    made = Editor(workspace, "ann").create(edit(workspace, "ann", "q0", answer="a")["media"])
    start([{}])
    shutil.move("old", "new")
    workspace = start(data="new/items.jsonl")
    for id in ("q0", made["id"]):
        assert workspace.find(rows(workspace)[id]["media"]) == Path("new/clip.mp4").resolve()
    assert len(Editor(workspace, "ann").history("q0")) == 2


def test_media_that_arrives_later_is_found(start):
    assert rows(start([{"media": "late.mp4"}]))["q0"]["media"] is None
    Path("late.mp4").touch()
    assert rows(start())["q0"]["media"]


def test_bare_videos_make_a_library_to_write_items_on(start):
    Path("films/a").mkdir(parents=True)
    for name in ("a/one.mp4", "Two.MKV", "notes.txt"):
        Path("films", name).touch()
    workspace = start(data="films")
    (film,) = queue.library(workspace, "two", 0, 9)["rows"]
    assert Editor(workspace, "ann").create(film["key"])["problems"][0]["field"] == "question"
    listed = queue.library(workspace, "", 0, 9)["rows"]
    assert [(row["name"], row["items"]) for row in listed] == [("a/one.mp4", 0), ("Two.MKV", 1)]
    with pytest.raises(UnknownError):
        Editor(workspace, "ann").create("films/notes.txt")
    assert queue.library(start(data="clip.mp4"), "", 0, 9)["total"] == 1


def test_a_workspace_has_one_writer(start):
    folder = start([{}]).folder
    with pytest.raises(AnchorError, match="one studio"), open_workspace(folder, ITEMS, "write"):
        pass


def test_a_source_that_cannot_be_read_leaves_no_folder(start):
    with pytest.raises(DataError):
        start(data="absent.jsonl")
    assert not Path("absent.jsonl.studio").exists()


def test_a_place_that_cannot_be_written_asks_for_another(start):
    Path("items.jsonl.studio").touch()
    with pytest.raises(AnchorError, match="--workspace"):
        start([{}])
