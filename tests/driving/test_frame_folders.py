import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco

from anchor_av import DataError, driving
from anchor_av.driving.data.folders import read_sample, read_samples, write_annotation, write_frame
from anchor_av.driving.data.layout import find_frames
from anchor_av.driving.data.masks import box_of, from_pixels, to_pixels
from anchor_av.driving.records import Annotation, Element, Flag

SIZE = (60, 40)
PAST = {"pos_x": [1.5 * (i - 15) for i in range(16)], "pos_y": [0] * 16}
MASKS = "panorama_geo_sam2_coco.json"


def folder_of(root, name="s-1", under="p1--a", annotation=None, masks=None, **fields):
    scene, _, number = name.rpartition("-")
    folder = (
        root / under / name if under == "rater_feedback_frames" else root / under / scene / name
    )
    folder.mkdir(parents=True)
    Image.new("RGB", SIZE).save(folder / "panorama_geo.png")
    frame = {"scene_id": scene, "frame_id": number, "past_states": PAST} | fields
    documents = {"frame.json": frame, "panorama_geo.json": annotation, MASKS: masks}
    for file, document in documents.items():
        if document is not None:
            (folder / file).write_text(json.dumps(document))
    return folder


def entry(name, box, **attributes):
    box = dict(zip("xywh", box, strict=True))
    return {"class": name, "bbox": box, "attributes": {"type": "Car"} | attributes}


def block(x, y, w, h):
    pixels = np.zeros(SIZE[::-1], np.uint8, order="F")
    pixels[y : y + h, x : x + w] = 1
    return pixels


def mask_entry(box, label="", **more):
    counts = list(from_pixels(block(*box)).counts)
    rle = {"size": [40, 60], "counts": counts}
    return {"bbox": list(box), "category_id": 1, "label": label, "segmentation": rle} | more


def loaded(path):
    return json.loads(path.read_text())


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)))
def test_masks_agree_with_pycocotools(pixels):
    mask = from_pixels(pixels)
    assert (mask is None) == (not pixels.any())
    if mask:
        theirs = coco.encode(np.asfortranarray(pixels, np.uint8))
        ours = coco.frPyObjects({"size": pixels.shape, "counts": list(mask.counts)}, *pixels.shape)
        assert ours["counts"] == theirs["counts"]
        assert box_of(mask) == tuple(coco.toBbox(theirs))
        assert (to_pixels(mask) == pixels).all()


@pytest.mark.parametrize("density", [0.002, 0.5, 0.998])
def test_compressed_masks_are_read_and_written_uncompressed(tmp_path, density):
    pixels = np.asfortranarray(np.random.default_rng(0).random((40, 60)) < density, np.uint8)
    rle = coco.encode(pixels)
    box = coco.toBbox(rle).tolist()
    masks = {
        "annotations": [{"bbox": box, "segmentation": rle | {"counts": rle["counts"].decode()}}]
    }
    folder = folder_of(tmp_path, annotation={"annotations": [entry("vehicle 1", box)]}, masks=masks)
    annotation = read_sample(folder).annotation
    assert (to_pixels(annotation.elements[0].mask) == pixels).all()
    write_annotation(folder, annotation, SIZE)
    written = loaded(folder / MASKS)["annotations"][0]["segmentation"]
    assert coco.frPyObjects(written, 40, 60)["counts"] == rle["counts"]


def test_an_element_without_a_mask_borrows_none_and_a_stray_mask_is_reported(tmp_path):
    boxes = [(3, 2, 10, 10), (2, 2, 10, 10), (45, 2, 6, 6)]
    elements = [entry(f"vehicle {i}", box) for i, box in enumerate(boxes, 1)]
    empty = mask_entry(boxes[2]) | {"segmentation": {"size": [40, 60], "counts": [2400]}}
    masks = {"annotations": [mask_entry((30, 30, 5, 5)), mask_entry(boxes[1]), empty]}
    folder_of(tmp_path, annotation={"annotations": elements}, masks=masks)
    [sample], problems = read_samples(tmp_path)
    assert [e.mask and box_of(e.mask) for e in sample.annotation.elements] == [None, boxes[1], None]
    assert [problem.message for problem in problems] == [
        "mask 1 fits no element's box, and is not used.",
        "mask 3 is empty, and is not used.",
    ]


def test_what_we_write_is_read_back_equal_even_where_boxes_coincide(tmp_path):
    car = Element(category="vehicle", type="Car", box=(0, 0, 30, 30), rank=2, state="parking")
    masked = car.model_copy(update={"mask": from_pixels(block(1, 1, 3, 3)), "implication": "É"})
    annotation = Annotation(
        context={"road": "Merge"},
        events=("Accident",),
        elements=(car, masked),
        reason="r",
        plan="stop",
        plan_repaired=True,
        flags=(Flag(tool="light", reason="yellow", element=0),),
        labelled_by="human",
    )
    folder = folder_of(tmp_path)
    write_annotation(folder, annotation, SIZE)
    assert read_sample(folder).annotation == annotation
    write_annotation(folder, Annotation(elements=(car,)), SIZE)
    assert read_sample(folder).annotation.elements == (car,)


def test_labels_are_cleaned_on_reading_and_an_edit_changes_nothing_else(tmp_path):
    element = entry("vehicle 7", (2, 2, 9, 9), state=["stopping", "x"], impact_rank="2", hue="red")
    source = {
        "context": {"weather": "", "scenario": "Urban, Residential", "road": None, "wind": 3},
        "traffic_events": [{"types": ["Parallel parking", "cones"], "by": 4}, {"types": ["Sun"]}],
        "annotations": [element | {"chain": [1]}],
        "reason": "before",
        "reviewer": {"id": 1},
    }
    masks = {
        "info": "x",
        "categories": [{"id": 1, "name": "vehicle"}, {"id": 2, "name": "obstacle"}],
        "annotations": [
            mask_entry((2, 2, 9, 9), "vehicle 7", score=0.9),
            mask_entry((50, 30, 2, 2)),
        ],
    }
    folder = folder_of(tmp_path, annotation=source, masks=masks)
    [sample], problems = read_samples(tmp_path)
    read = sample.annotation
    assert read.context == {"weather": "Fair", "scenario": "Urban Residential"}
    assert read.events == ("Roadside parking", "Partially occupied lane")
    assert (read.elements[0].state, read.elements[0].rank) == ("stopping", 2)
    assert '"Sun" is not one of the traffic events' in problems[0].message
    write_annotation(folder, read.model_copy(update={"reason": "after"}), SIZE)
    assert loaded(folder / "panorama_geo.json") == source | {"reason": "after"}
    assert loaded(folder / MASKS) == masks
    edited = {"context": {"weather": "Fog"}, "events": ("Roadside parking",)}
    write_annotation(folder, read.model_copy(update=edited), SIZE)
    assert read_sample(folder).annotation.model_dump(include=set(edited)) == edited


def test_placeholders_are_no_labels_and_a_frame_keeps_its_unknown_keys(tmp_path):
    rated = [{"preference_score": -1.0}, {"pos_x": [1], "pos_y": [2], "preference_score": 0}]
    folder = folder_of(
        tmp_path,
        preference_trajectories=rated,
        intent_corrected="GO_LEFT",
        ego_behavior={"lateral": "none", "longitudinal": "STOP"},
        future_behavior={"lateral": "a"},
    )
    frame = read_sample(folder).frame
    assert (frame.lateral, frame.longitudinal, frame.intent) == (None, "STOP", "GO_STRAIGHT")
    assert [(one.points, one.score) for one in frame.rated] == [(((1, 2),), 0)]
    write_frame(folder, frame)
    assert read_sample(folder).frame == frame
    assert loaded(folder / "frame.json")["future_behavior"] == {"lateral": "a"}


def test_frames_are_found_once_in_order_with_or_without_a_suffix(tmp_path):
    for name, under in [("a-1", "p10--x"), ("z-100", "p2"), ("z-99", "p2"), ("d-1", "DONE_p3")]:
        folder_of(tmp_path, name, under)
    folder_of(tmp_path, "h-1", ".draft")
    copy = folder_of(tmp_path, "z-99", "rater_feedback_frames", annotation={})
    folder_of(tmp_path, "a-1", "rater_feedback_frames")
    problems = []
    found = find_frames(tmp_path, problems)
    assert found == [copy, tmp_path / "p2/z/z-100", tmp_path / "p10--x/a/a-1"]
    assert problems == []
    folder_of(tmp_path, "a-1", "p11")
    (tmp_path / "p2/z/z-7").mkdir()
    assert find_frames(tmp_path, problems) == found
    assert [p.message[:18] for p in problems] == ["has no frame.json.", "this frame is also"]


def test_the_rated_folder_follows_its_index_to_annotated_originals(tmp_path):
    original = folder_of(tmp_path, annotation={})
    flat = folder_of(tmp_path, under="rater_feedback_frames").parent
    frames = [{"frame_name": "s-1", "source_path": "/far/val/p1--a/s/s-1"}, {"frame_name": "t-2"}]
    (flat / "rfs_index.json").write_text(json.dumps({"count": 2, "frames": frames}))
    problems = []
    assert find_frames(flat, problems) == [original]
    assert [problem.message for problem in problems] == ["lists t-2, which has no folder."]


def test_clusters_and_repairs_come_from_the_root_but_never_undo_a_later_edit(tmp_path):
    for name, plan in [("s-1", "cruise"), ("t-1", "edited")]:
        folder_of(tmp_path, name, annotation={"final_plan": plan})
    repair = {"final_plan": "stop and wait", "orig_plan": "cruise", "reason_weight": 0.5}
    (tmp_path / "plan_repair.json").write_text(json.dumps({"/x/s-1": repair, "t-1": repair}))
    clusters = {"s": {"scenario_cluster": "Cyclist"}, "t": "Others"}
    (tmp_path / "val_sequence_name_to_scenario_cluster.json").write_text(json.dumps(clusters))
    samples, problems = read_samples(tmp_path / "p1--a")
    assert [(s.frame.cluster, s.annotation.plan, s.annotation.plan_repaired) for s in samples] == [
        ("Cyclist", "stop and wait", True),
        ("Others", "edited", False),
    ]
    assert "its repair is not applied" in problems[0].message
    (tmp_path / "plan_repair.json").write_text('{"s-1": {}}')
    with pytest.raises(DataError, match=r"plan_repair.json: `s-1` has no `final_plan`"):
        read_samples(tmp_path)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"past_states": {"pos_x": [0], "pos_y": [0]}}, "`past_states.pos_x` has 1 numbers"),
        ({"past_states": PAST | {"vel_x": [0] * 16}}, "only one of vel_x and vel_y"),
        ({"past_states": PAST | {"pos_y": [float("nan")] * 16}}, "Write a finite number"),
        ({"intent": "LEFT"}, "Choose from: UNKNOWN"),
        ({"anchor_av": {"version": 2}}, "Upgrade anchor-av"),
        ({"annotation": {"annotations": [{"class": "vehicle 1"}]}}, "annotations[0].bbox"),
        ({"annotation": {"annotations": [entry("a", (0, 0, 1, 1), impact_rank=0)]}}, "Ranks are"),
        ({"annotation": {"anchor_av": {"labelled_by": "cat"}}}, "labelled_by"),
        ({"masks": {"annotations": [{"segmentation": {"size": [60, 40]}}]}}, "drawn on"),
        (
            {"masks": {"annotations": [{"segmentation": {"size": [40, 60], "counts": [5]}}]}},
            "add up",
        ),
        ({"masks": {"annotations": [{"segmentation": [[0, 0, 1, 1]]}]}}, "polygons"),
    ],
)
def test_a_bad_frame_is_named_and_costs_no_other(tmp_path, fields, message):
    bad = folder_of(tmp_path, **{"annotation": {}} | fields)
    folder_of(tmp_path, "s-2")
    samples, [problem] = read_samples(tmp_path)
    assert [sample.frame.name for sample in samples] == ["s-2"]
    assert problem.file.startswith(str(bad))
    assert message in problem.message


def test_check_counts_what_it_can_read_and_lists_the_rest(tmp_path, anchor):
    root = tmp_path / "data"
    odd = [entry("vehicle 1", (50, 0, 30, 5), type="<b>Tank"), entry("obstacle 2", (0, 0, 1, 1))]
    future = {"pos_x": [1.5 * i for i in range(1, 21)], "pos_y": [0] * 20}
    annotation = {"annotations": odd, "final_plan": "stop", "reason": "one two three"}
    folder_of(root, annotation=annotation, future_states=future)
    cut = folder_of(root, "t-1") / "panorama_geo.png"
    cut.write_bytes(cut.read_bytes()[:-14])
    (folder_of(root, "u-1") / "frame.json").write_text('{\n"scene_id": oops}')
    done = anchor("drive", "check", root, "-o", tmp_path / "page.html")
    assert done.status == 1
    for said in ("frame.json line", "is cut short", "counts as Other", "leaves the panorama"):
        assert said in done.out
    assert "Problems: 2. Warnings: 3." in done.out
    assert "&lt;b&gt;Tank" in (tmp_path / "page.html").read_text()
    rows = {row[0]: row[1:] for row in driving.check(root).report.tables["overview"].rows}
    assert rows["Annotated"] == [1, "50.0%", 2, ""]
    assert rows["With a rationale"] == [1, "100.0%", 1, "3.0"]
    assert (rows["Elements"][0], rows["Plans at odds with the motion"][0]) == (2, 1)
    shutil.rmtree(root / "p1--a")
    assert "no folder in it has a frame.json" in anchor("drive", "check", root).err
