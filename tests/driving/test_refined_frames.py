"""A workspace of driving frames: what it reads, how agreement is measured, and what it exports."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from anchor_av import AnchorError, export_refined
from anchor_av.driving.data.folders import read_samples
from anchor_av.driving.data.masks import from_pixels
from anchor_av.driving.records import Annotation, Element, Flag
from anchor_av.studio.driving.kind import FRAMES
from anchor_av.studio.driving.sheets import pack, unpack
from support.frame_folders import BLOCK, SIZE, block_mask, snapshot, write_frames
from support.studio import Caller, serving

CAR = Element(category="vehicle", type="Car", box=BLOCK, mask=block_mask(), rank=1)
PICK = {"key": "k", "category": "vehicle", "type": "Car", "box": BLOCK}
FIRST = Path("frames/p1--test/s/s-1")


def finished(data="frames", id="s-1", **fields):
    with serving(data) as studio, Caller(studio.url) as caller:
        caller.edit(id, finish=True, **fields)
    return studio.folder


def test_a_frame_finished_as_it_came_changes_only_in_who_labelled_it():
    write_frames({"s-1": Annotation(elements=(CAR,), plan="stop", labelled_by="model")})
    for name in ("panorama_geo.json", "panorama_geo_sam2_coco.json"):
        document = json.loads((FIRST / name).read_text()) | {"row": 2**60 + 1}
        document["annotations"][0]["note"] = name
        (FIRST / name).write_text(json.dumps(document))
    Path("frames/plan_repair.json").write_text('{"s-1": {"final_plan": "cruise"}}')
    Path("frames/val_sequence_name_to_scenario_cluster.json").write_text('{"s": "cut-in"}')
    export_refined(finished(), "out")
    ((before,), _), ((after,), problems) = (read_samples(Path(d)) for d in ("frames", "out"))
    assert not problems
    assert (after.frame.cluster, after.annotation.plan_repaired) == ("cut-in", True)
    assert after.frame == before.frame
    assert after.annotation == before.annotation.model_copy(update={"labelled_by": "human"})
    assert after.picture.read_bytes() == before.picture.read_bytes()


def test_a_mask_made_for_another_box_is_not_exported_nor_is_a_stray_one():
    write_frames({"s-1": Annotation(elements=(CAR,))})
    masks = json.loads((path := FIRST / "panorama_geo_sam2_coco.json").read_text())
    path.write_text(json.dumps(masks | {"annotations": masks["annotations"] * 2}))
    with serving("frames") as studio, Caller(studio.url) as caller:
        (car,) = caller.read("document", id="s-1")["document"]["elements"]
        caller.edit("s-1", finish=True, elements=[car | {"box": [101, 50, 40, 30]}])
    export_refined(studio.folder, "out")
    assert read_samples(Path("out"))[0][0].annotation.elements[0].mask is None


def test_a_mask_of_a_third_of_the_panorama_takes_under_two_kilobytes():
    rows, columns = np.ogrid[:1079, :2916]
    mask = from_pixels((rows - 540) ** 2 / 500**2 + (columns - 1400) ** 2 / 700**2 < 1)
    assert len(packed := pack(mask)) < 2000
    assert unpack(packed, (2916, 1079)) == mask


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"elements": [PICK] * 6}, "most 5"),
        ({"elements": [PICK | {"box": [1, 1, -1, 1]}]}, "box"),
        *(
            (
                {"elements": [{"key": "k", "category": "c", "type": "Car", "box": BLOCK, **bad}]},
                "dam",
            )
            for bad in (
                {"mask": {"box": BLOCK, "runs": "AAAA"}},
                {"mask": {"box": BLOCK, "runs": pack(from_pixels(np.ones((2, 2))))}},
                {"extra": "[]"},
            )
        ),
        ({"events": ["Picnic"]}, "Picnic"),
        ({"context": {"mood": "calm"}}, "mood"),
        ({"flags": None}, "flags"),
    ],
)
def test_a_faulty_frame_is_saved_but_cannot_be_finished(fields, message):
    write_frames({"s-1": None})
    with serving("frames") as studio, Caller(studio.url) as caller:
        refusal = caller.save(caller.edit("s-1", **fields), finish=True)
    assert refusal.status_code == 422
    assert message in refusal.json()["error"]


def test_ranks_that_tie_are_flagged_since_the_list_would_invent_an_order():
    write_frames({"s-1": Annotation(elements=(CAR, CAR.model_copy(update={"mask": None})))})
    with serving("frames") as studio, Caller(studio.url) as caller:
        assert "ranks" in caller.read("document", id="s-1")["reasons"][0]


def test_a_later_start_finds_a_tools_flag_and_passes_over_a_broken_frame(caplog):
    write_frames({"s-1": None, "s-2": Annotation(), "s-3": None})
    (FIRST.with_name("s-3") / "frame.json").write_text("{")
    serving("frames").close()
    write_frames({"s-2": Annotation(flags=(Flag(tool="t", reason="Look."),))})
    with serving("frames") as studio, Caller(studio.url) as caller:
        assert [row["id"] for row in caller.read("queue")["rows"]] == ["s-2", "s-1"]
    assert "Frames that cannot be read: 1." in caplog.text
    with serving(studio.folder) as alone, Caller(alone.url) as caller:
        assert caller.read("session")["mode"] == "driving"
        assert caller.get("verification?id=s-1").status_code == 404


def test_a_reviewer_copies_nothing_of_the_first_persons_work():
    write_frames({"s-1": None, "s-2": None, "s-3": None})
    with serving("frames") as studio, Caller(studio.url, "ann") as ann:
        for id in ("s-1", "s-3"):
            ann.edit(id, finish=True, context={"weather": "Fog"})
        with Caller(studio.url, "bo") as bo:
            assert bo.read("driving/scene", id="s-3", review=True)["previous"] == "s-1"
            assert bo.read("driving/glance", id="s-1", review=True)["context"] == {}
            bo.edit("s-1", review=True, context={"weather": "Rainy"})
            assert bo.read("driving/glance", id="s-1", review=True)["context"]["weather"] == "Rainy"


@pytest.mark.parametrize(
    ("opened", "kept"),
    [("all", "train/p1--test/s/s-1"), ("all/train/p1--test/s", "p1--test/s/s-1")],
)
def test_an_export_keeps_splits_and_partitions(opened, kept):
    write_frames({"s-1": None}, "all/train")
    Path("out").mkdir()
    exported = export_refined(finished(opened), "out")
    assert {file.parent for file in exported.files} == {Path("out", kept)}
    assert all(file.is_file() for file in exported.files)


@pytest.mark.parametrize("out", ["frames", "frames/new", "link/new", "used", "used/file"])
def test_an_export_goes_neither_into_the_data_set_nor_over_anything(out):
    write_frames({"s-1": None})
    Path("link").symlink_to("frames")
    Path("used").mkdir()
    Path("used/file").write_text("mine")
    workspace = finished("frames/p1--test")
    before = [snapshot(Path(name)) for name in ("frames", "used")]
    with pytest.raises(AnchorError, match="Give -o"):
        export_refined(workspace, out)
    assert [snapshot(Path(name)) for name in ("frames", "used")] == before


def test_a_frame_whose_panorama_is_gone_or_resized_is_left_out_and_named():
    write_frames({"s-1": None, "s-2": None, "s-3": None})
    for id in ("s-1", "s-2", "s-3"):
        workspace = finished(id=id)
    shutil.rmtree(FIRST)
    Image.new("RGB", (9, 9)).save(FIRST.with_name("s-2") / "panorama_geo.png")
    exported = export_refined(workspace, "out")
    assert not exported.complete
    assert {file.parent.name for file in exported.files} == {"s-3"}
    assert all(words in " ".join(exported.notes) for words in ("s-1", "was 405 x 150"))


def sheet(*elements, **fields):
    origin = {"place": [], "size": SIZE, "annotated": False, "extra": ""}
    return {
        "origin": origin | {"labelled_by": None, "repaired_plan": None},
        "elements": [{"key": "k", "type": "Car", **element} for element in elements],
        "context": {},
        "events": [],
        "reason": "",
        "plan": "",
        "flags": [],
        **fields,
    }


def test_agreement_by_a_worked_example():
    one = sheet(
        {
            "box": [0, 0, 10, 10],
            "state": "parked",
            "intention": "waves",
            "location": "front, same lane",
        },
        {"box": [50, 0, 10, 10], "type": "Bus", "state": "cruising"},
        {"box": [100, 0, 10, 10]},
        context={"weather": "Fog", "road": "Merge", "daytime": "Day"},
        events=["Accident", "Construction"],
    )
    other = sheet(
        {"box": [55, 5, 0, 0], "type": "School bus"},
        {
            "box": [0, 0, 10, 5],
            "state": "Parking",
            "intention": "honks",
            "location": "in the ego lane",
        },
        # An IoU of 0.49.
        {"box": [100, 0, 7, 7]},
        {"box": [200, 0, 0, 0]},
        context={"weather": "fog", "road": "Diverge"},
        events=["Accident"],
    )
    expected = {
        "elements_matched": 4 / 7,
        "same_type": 1 / 2,
        "same_rank": 0,
        "same_attributes": 2 / 4,
        "same_context": 1 / 3,
        "same_events": 2 / 3,
    }
    assert FRAMES.compare(one, other) == FRAMES.compare(other, one) == pytest.approx(expected)
    assert set(FRAMES.compare(sheet(), sheet()).values()) == {None}
