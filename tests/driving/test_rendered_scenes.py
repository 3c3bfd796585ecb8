from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from anchor_av import driving
from anchor_av.driving import vocabulary
from anchor_av.driving.data.folders import read_samples
from anchor_av.driving.data.masks import to_pixels
from anchor_av.driving.data.panorama import project
from anchor_av.driving.plans import consistency
from anchor_av.driving.synthetic.rendering import Snapshot, label_frame, render
from anchor_av.driving.synthetic.scenes import make_scene


@pytest.fixture(scope="module")
def scenes():
    return [make_scene(0, index) for index in range(300)]


def contents(root):
    return {str(f.relative_to(root)): f.read_bytes() for f in root.rglob("*") if f.is_file()}


def labels(scene):
    return [actor.label for actor in scene.script.actors if actor.label]


def test_a_seed_gives_the_same_bytes_however_it_is_reached_and_another_shares_no_scene(tmp_path):
    settings = {"frames": 2, "scale": 0.1}
    once = contents(driving.synth(tmp_path / "once", 3, seed=5, workers=2, **settings))
    driving.synth(tmp_path / "grown", 1, seed=5, **settings)
    assert contents(driving.synth(tmp_path / "grown", 3, seed=5, **settings)) == once
    other = contents(driving.synth(tmp_path / "other", 3, seed=6, **settings))
    assert not set(once.values()) & set(other.values())


def test_the_shards_import_to_the_same_frames_and_the_folders_pass_the_check(tmp_path, anchor):
    assert (
        anchor(
            "drive", "synth", "-o", tmp_path / "a", "-n", 4, "--frames", 2, "--scale", 0.2
        ).status
        == 0
    )
    assert driving.check(tmp_path / "a").problems == ()
    assert driving.import_records(tmp_path / "a/records", tmp_path / "b").written == 8
    for made, read in zip(*(read_samples(tmp_path / name)[0] for name in "ab"), strict=True):
        same = {"scene_id", "frame_id", "intent", "cluster", "calibrations"}
        assert made.frame.model_dump(include=same) == read.frame.model_dump(include=same)
        assert np.allclose(made.frame.future.positions, read.frame.future.positions, atol=1e-5)
        assert len(read.frame.rated) == (3 if read.frame.frame_id == "150" else 0)
        difference = np.array(Image.open(made.picture), int) - np.array(Image.open(read.picture))
        assert np.abs(difference).mean() < 3
        assert made.annotation.labelled_by == "generator"


def test_synth_refuses_what_it_cannot_make_and_a_folder_that_holds_something_else(tmp_path, anchor):
    quick = ["drive", "synth", "-n", 1, "--frames", 1, "--scale", 0.1, "-o"]
    assert anchor(*quick, tmp_path / "a").status == 0
    assert "have seed 0, not 1" in anchor(*quick, tmp_path / "a", "--seed", 1).err
    assert "holds other files" in anchor(*quick, tmp_path).err
    assert "it is a file" in anchor(*quick, tmp_path / "a/synth.json").err
    assert "Choose from 0.1 to 1" in anchor(*quick, tmp_path / "b", "--scale", "nan").err


def test_every_plan_agrees_with_the_motion_and_every_label_is_in_the_vocabulary(scenes):
    for scene in scenes:
        for number in (140, 150, 159):
            frame, annotation = label_frame(scene, number, Snapshot({}, {}, None, ()))
            assert consistency(annotation.plan, frame).agrees, (scene.id, number)
            assert frame.past.positions[-1] == (0, 0)
        assert all(annotation.context[key] in known for key, known in vocabulary.CONTEXT.items())
        assert set(annotation.events) <= set(vocabulary.EVENTS)
        for label in labels(scene):
            assert label.category == vocabulary.category_of(label.type)
            given = tuple(name for name in vocabulary.ATTRIBUTES if getattr(label, name))
            assert given == vocabulary.attributes_of(label.type)
    assert {scene.script.lateral for scene in scenes} == set(vocabulary.EGO_LATERAL[:7])
    assert len({label.type for scene in scenes for label in labels(scene)}) == 17
    assert not all(map(labels, scenes))


def test_the_past_and_the_intent_do_not_tell_whether_the_ego_will_stop(scenes):
    known = [
        [*past.pos_x, *past.vel_x, *past.accel_x, *past.pos_y, len(scene.script.intent)]
        for scene in scenes
        if (past := scene.script.drive.past(0))
    ]
    stops = [scene.script.drive.target_speed == 0 for scene in scenes]
    blind = cross_val_score(RandomForestClassifier(30, random_state=0), known, stops, cv=3).mean()
    assert 0.35 < np.mean(stops) < 0.55
    assert blind < 0.62


def test_every_element_is_seen_and_its_mask_is_what_changes_when_it_is_taken_away(scenes):
    for scene in scenes[:40]:
        shot = render(scene, 0, 0.25)
        assert [e.type for e in shot.elements] == [label.type for label in labels(scene)]
        if shot.elements:
            first = next(actor for actor in scene.script.actors if actor.label)
            rest = replace(scene.script, actors=[a for a in scene.script.actors if a is not first])
            without = render(replace(scene, script=rest), 0, 0.25).panorama
            change = np.abs(shot.panorama.astype(int) - without).max(axis=2)
            mask = to_pixels(shot.elements[0].mask)
            assert mask.sum() >= 50
            assert (change[mask] > 0).mean() > 0.97
            assert change[mask].sum() > 0.8 * change.sum()


def test_a_light_is_drawn_in_its_colour_where_its_place_projects(scenes):
    lights = [(s, a) for s in scenes for a in s.script.actors if a.label and a.label.content]
    heights = {"red": (6.9, [1, 0, 0]), "yellow": (5.7, [1, 1, 0]), "green": (4.5, [0, 1, 0])}
    for colour, (height, bright) in heights.items():
        scene, light = next(pair for pair in lights if pair[1].label.content == colour)
        shot = render(scene, 0, 0.25)
        frame, _ = label_frame(scene, 150, shot)
        x, y = project((light.along, light.left, height), frame, (729, 270)).round().astype(int)
        assert (shot.panorama[y, x] > 160).tolist() == bright
