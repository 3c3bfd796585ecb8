from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from anchor_av import DataError, SetupError, driving
from anchor_av.driving.training.index import IndexedFrame, split_dev, subsample
from anchor_av.driving.training.plan import StagePlan, make_plan, probabilities, rarity_weights
from anchor_av.driving.training.recipe import Data, StageOne, read_recipe, shipped_recipes
from support.docs import blocks
from support.training import QUICK, car, write_sample, write_scenes

ROW = IndexedFrame(Path(), "a", "150", "GO_STRAIGHT", "keep", 1, "Sunny", "Clear", (), (), True, "")


def row(**changes):
    return replace(ROW, **changes)


def relative(rows, phase):
    chances = probabilities(rows, phase)
    assert chances.sum() == pytest.approx(1)
    return chances / chances[0]


def test_every_shipped_recipe_is_valid_with_every_chain():
    assert len(shipped_recipes()) == 9
    for name in shipped_recipes():
        for chain in ("grounded", "ungrounded", "trajectory"):
            assert read_recipe(name, {"style.chain": chain}).style.chain == chain


def test_a_file_extends_a_recipe_and_overrides_win():
    text = 'extends = "autovla-3b"\r\n[stage2]\r\nrate = 2e-6\r\nepochs = 3\r\n'
    Path("mine.toml").write_bytes(text.encode("utf-8-sig"))
    recipe = read_recipe("mine.toml", {"stage2.epochs": 1})
    assert (recipe.stage2.rate, recipe.stage2.epochs, recipe.stage1.rate) == (2e-6, 1, 1e-5)
    assert recipe.style.points == "pixels"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"\[backbone\]: `model`"),
        ("rate = 1", "`rate` is not a table"),
        ("[backbone", "not valid TOML"),
        ('extends = ["qwen"]', "`extends` must be one of"),
        ('extends = "qwen3-vl-8b"\nstage1.rates = 1', r"\[stage1\].*did you mean `rate`"),
        ('extends = "qwen3-vl-8b"\nstage2.rate = nan', "`rate` should be a finite"),
    ],
)
def test_a_bad_recipe_says_what_is_wrong(text, message):
    Path("mine.toml").write_text(text)
    with pytest.raises(SetupError, match=message):
        read_recipe("mine.toml")


def test_the_index_keeps_every_turn_and_thins_the_rest():
    rows = [row(frame_id=str(n)) for n in range(10)]
    rows += [row(frame_id=str(n), elements=0) for n in range(10, 35)]
    rows += [row(frame_id=str(n), intent="GO_LEFT") for n in range(35, 38)] + [row(scene="b")]
    kept = [int(r.frame_id) for r in subsample(rows, Data())]
    assert kept == [0, 2, 4, 6, 8, 10, 22, 34, 35, 36, 37, 150]


def test_empty_frames_are_capped_at_their_share():
    rows = [row(scene=str(n), elements=int(n < 13)) for n in range(100)]
    assert Counter(r.elements for r in subsample(rows, Data())) == {1: 13, 0: 7}


def test_dev_scenes_are_held_out_whole_and_hold_the_rare_manoeuvres():
    rare = {0: {"intent": "GO_LEFT"}, 1: {"intent": "GO_RIGHT"}}
    rare |= {n: {"motion": "start" if n < 4 else "stop"} for n in range(2, 6)}
    rows = [
        row(scene=str(scene), frame_id=str(n), **rare.get(scene, {}))
        for scene in range(200)
        for n in range(130, 170)
    ]
    training, dev = split_dev(rows, Data())
    scenes = {r.scene for r in dev}
    assert (len(dev), len(scenes), len(training)) == (128, 30, 170 * 40)
    assert scenes >= set("012345")
    assert not scenes & {r.scene for r in training}
    assert all(140 <= int(r.frame_id) <= 160 for r in dev)


def test_sampling_weights_follow_the_published_rules():
    rows = [ROW] * 8 + [
        row(weather="Fog", events=("Construction",)),
        row(elements=3, weather=None, events=("Roadside parking",)),
        row(intent="GO_LEFT", elements=0, motion="stop", values=(("state", "backing"),)),
    ]
    fog = 2 * 9**0.3
    assert relative(rows, "Ia")[8:] == pytest.approx([fog, 1, 10])
    assert relative(rows, "Ib")[8:] == pytest.approx([1, 6, 10])
    assert relative(rows, "II")[8:] == pytest.approx([fog, 6, 10 * 3 * 1.5])


def test_stage_two_caps_a_weight_before_motion_raises_it():
    rows = [ROW] * 99 + [row(intent="GO_LEFT", motion="start")]
    assert relative(rows, "II")[-1] == pytest.approx(8 * 1.8 / (100 / 99 / 2))


def test_draws_follow_each_phases_weights_and_the_seed():
    stage_plan = StagePlan(1, StageOne(), [ROW, row(elements=4)], {"Ia": 50, "Ib": 50})
    draws = stage_plan.draws(100, seed=1)
    assert (draws[:50].mean(), draws[50:].mean()) == pytest.approx((1 / 2, 8 / 9), abs=0.03)
    assert np.array_equal(draws, stage_plan.draws(100, seed=1))
    assert not np.array_equal(draws, stage_plan.draws(100, seed=2))


def test_one_schedule_warms_up_and_decays_across_both_phases():
    stage_plan = StagePlan(1, StageOne(rate=1), [ROW], {"Ia": 15, "Ib": 85})
    rates = [stage_plan.rate_at(step, warmup=0.04) for step in (0, 3, 4, 52, 99)]
    assert rates == pytest.approx([0.25, 1, 1, 0.5, 0], abs=1e-3)
    assert [stage_plan.phase_at(step) for step in (14, 15)] == ["Ia", "Ib"]


def test_rare_values_weigh_more_within_limits_and_within_their_field():
    counts = {"a": 1, "b": 4, "c": 16, "d": 25, "e": 400}
    values = [("state", value) for value, count in counts.items() for _ in range(count)]
    found = rarity_weights([*values, ("intention", "a")])
    assert list(found.values()) == pytest.approx([3, 2, 1, 0.8, 0.5, 1])


def test_stage_two_takes_the_frames_that_have_all_it_teaches(tmp_path):
    write_sample(tmp_path, "whole")
    write_sample(tmp_path, "a", reason=None)
    write_sample(tmp_path, "b", plan=None)
    write_sample(tmp_path, "c", elements=[car(), car(left=50, implication=None)])
    write_sample(tmp_path, "d", frame={"future": {}})
    first, second = make_plan(tmp_path, read_recipe("smolvlm2-256m", QUICK)).stages
    assert (len(first.rows), [r.scene for r in second.rows]) == (5, ["whole"])


def test_an_unreadable_frame_stops_the_plan(tmp_path):
    (write_sample(write_scenes(tmp_path), "bad") / "panorama_geo.json").write_text("{")
    with pytest.raises(DataError, match="bad-150"):
        driving.train(tmp_path, "out", recipe="smolvlm2-256m", dry_run=True)


def test_a_dry_run_prints_the_plan_and_writes_nothing(anchor, tmp_path):
    data = write_scenes(tmp_path / "data", 10)
    command = ("drive", "train", data, "--recipe", "alpamayo-r1-10b", "-o", "out", "--dry-run")
    done = anchor(*command, "--set", "training.batch=2", "--set", "stage1.epochs = 5")
    assert done.status == 0, done.err
    assert "Dev: 2 frames of 2 scenes" in done.out
    for phase, steps in (("Ia", 3), ("Ib", 17), ("II", 8)):
        assert f"Stage {phase}: {steps} steps of 2, drawn from 8 frames" in done.out
    assert not Path("out").exists()
    baseline = anchor(*command, "--set", "style.chain=ungrounded").out
    assert "Stage II" in baseline
    assert "Stage Ib" not in baseline


def test_the_manuals_recipe_is_valid():
    Path("mine.toml").write_text(blocks("docs/driving/training.md", "toml")[0])
    assert read_recipe("mine.toml").training.lora_rank == 16
