from pathlib import Path

import pytest

from anchor_av import AnchorError, check, export_refined, load
from anchor_av.benchmarks.anchor.texts import question_text, reference_text
from anchor_av.studio.workspace import reviewing
from anchor_av.studio.workspace.editing import Editor
from support.clips import write_clip
from support.studio import edit, mark

BOX = {"seconds": 1.0, "xyxy": [0.25, 0.25, 0.5, 0.5]}
STEP = {"cue": "visual", "spans": [[1.0, 2.0]], "description": "A cat."}
DRAFT = {"answer": "cat", "reference": [STEP, STEP], "labelled_by": "model", "trace": "OLD"}


def exported(workspace):
    export_refined(workspace.folder, "out/refined.jsonl")
    return {item.id: item for item in load("out/refined.jsonl")}


def steps_of(workspace, id):
    return Editor(workspace, "ann").open(id)["document"]["reference"]


def test_only_what_is_finished_and_not_discarded_is_exported(start):
    workspace = start([DRAFT] * 5)
    for id in ("q0", "q1", "q2", "q3"):
        edit(workspace, "ann", id, finish=True)
    edit(workspace, "bo", "q0")
    edit(workspace, "bo", "q1", answer="dog")
    mark(workspace, "bo", "q2", correct=False)
    mark(workspace, "bo", "q3", difficulty=1)
    items = exported(workspace)
    assert list(items) == ["q0", "q3"]
    assert items["q3"].tags == {"state": "pending", "state_by": "human"}
    assert items["q0"].extra["studio"]["finished_by"] == "ann"


def test_unsettled_and_untouched_steps_keep_their_maker(start):
    workspace = start([DRAFT, *(DRAFT | {"labelled_by": by} for by in ("generator", None))])
    fixed = {"description": "A dog."}
    for id, change in (("q0", {"labelled_by": "human"}), ("q1", fixed), ("q2", fixed)):
        first, second = steps_of(workspace, id)
        edit(workspace, "ann", id, finish=True, reference=[first | change, second])
    makers = [
        [step.labelled_by or item.labelled_by for step in item.reference]
        for item in exported(workspace).values()
    ]
    assert makers == [["human", "model"], ["human", "generator"], ["human", "source"]]


def test_a_settled_item_is_exported_as_chosen_and_credits_both(start):
    workspace = start([DRAFT])
    first = edit(workspace, "ann", "q0", finish=True)
    edit(workspace, "bo", "q0", finish=True, review=True, answer="dog")
    reviewing.settle(workspace, "q0", "cy", first["revision"], "second")
    (item,) = exported(workspace).values()
    people = [item.extra["studio"][name] for name in ("finished_by", "reviewed_by")]
    assert (item.answer, item.trace, people) == ("dog", None, ["ann", "bo"])


def test_judges_never_read_words_that_an_edit_made_untrue(start):
    workspace = start([DRAFT | {"extra": {"question": "OLD?"}}] * 4)
    step, other = steps_of(workspace, "q0")
    changes = [
        {"reference": [step | {"labelled_by": "human", "boxes": [BOX], "spans": [[1, 2]]}, other]},
        {"reference": [step | {"description": "A dog."}, other]},
        {"answer": "dog"},
        {"question": "New?"},
    ]
    for number, change in enumerate(changes):
        edit(workspace, "ann", f"q{number}", finish=True, **change)
    boxed, told, answered, asked = exported(workspace).values()
    assert (boxed.trace, question_text(boxed), question_text(asked)) == ("OLD", "OLD?", "New?")
    for item in (told, answered):
        assert item.trace is None
        assert "dog" in reference_text(item)


@pytest.mark.parametrize("format", ["native", "anchor"])
def test_the_command_writes_a_file_that_passes_the_check(start, anchor, format):
    write_clip("clip.mp4")
    workspace = start([DRAFT])
    with pytest.raises(AnchorError, match="lasts 4 s"):
        edit(workspace, "ann", "q0", finish=True, segment=[9, 10])
    edit(workspace, "ann", "q0", finish=True, reference=[STEP], boxes=[BOX])
    done = anchor("export", "items.jsonl.studio", "--format", format, "-o", "a/b/out.jsonl")
    assert (done.status, "Finished: 1." in done.err) == (0, True)
    checked = check("a/b/out.jsonl")
    assert (checked.format, checked.problems) == (format, ())
    assert list(checked.items[0].boxes[0].xyxy) == BOX["xyxy"]
    assert '"../../clip.mp4"' in Path("a/b/out.jsonl").read_text()


def test_an_export_overwrites_neither_source_nor_workspace(start, anchor):
    workspace = start([DRAFT])
    assert "nothing to export" in anchor("export", workspace.folder, "-o", "out.jsonl").err
    edit(workspace, "ann", "q0", finish=True)
    for out in ("items.jsonl", "clip.mp4", workspace.folder / "workspace.sqlite"):
        with pytest.raises(AnchorError, match="part of the source"):
            export_refined(workspace.folder, out)
