import gc
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file

from anchor_av import AnchorError, SetupError, StoreError, driving
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.training import backbones, loop
from anchor_av.driving.training.folder import RunFolder
from anchor_av.driving.training.recipe import read_recipe
from support import tiny_models
from support.training import QUICK, write_sample, write_scenes


@pytest.fixture(autouse=True)
def quick_garbage_collection():
    """Every stage ends with a full collection, which takes longer than a tiny model's training.

    Freezing keeps it to what this test has made, leaving out all that the suite has imported.
    """
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    """With dropout, which an exact resume must repeat."""
    folder = tiny_models.save_qwen3_vl(tmp_path_factory.mktemp("backbone"))
    settings = json.loads((folder / "config.json").read_text())
    settings["text_config"]["attention_dropout"] = 0.1
    (folder / "config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture
def scenes(tmp_path):
    return write_scenes(tmp_path / "data")


@pytest.fixture
def train(backbone, scenes):
    def run(out="out", **changes):
        dotted = {name.replace("__", "."): value for name, value in changes.items()}
        overrides = QUICK | {"backbone.model": str(backbone)} | dotted
        return driving.train(scenes, out, recipe="smolvlm2-256m", overrides=overrides).model

    return run


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def changed(before, after):
    old, new = weights(before), weights(after)
    assert old.keys() == new.keys()
    return {name for name in old if not torch.equal(old[name].to(new[name].dtype), new[name])}


def logged(out="out"):
    return [json.loads(line) for line in Path(out, "log.jsonl").read_text().splitlines()]


def kill_at(monkeypatch, owner, name, call):
    original, calls = getattr(owner, name), iter(range(1, 1000))

    def killed(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, name, killed)


@pytest.mark.parametrize("family", ["qwen2.5", "qwen3"])
def test_both_stages_learn_and_the_result_predicts(train, backbone, scenes, family, anchor):
    options = {"training__precision": "bf16", "machine__gradient_checkpointing": True}
    if family == "qwen2.5":
        backbone = tiny_models.save_qwen2_5_vl(Path("backbone"))
        options = {"style__points": "pixels", "style__picture_size": [84, 28]}
    model = train(backbone__model=str(backbone), data__dev_scenes=1, stage2__steps=4, **options)
    steps = [entry for entry in logged() if "phase" in entry]
    assert [entry["phase"] for entry in steps] == ["Ia", "Ib", *["II"] * 4]
    assert steps[-1]["trajectory_loss"] < steps[2]["trajectory_loss"]
    assert [entry["stage"] for entry in logged() if "dev_score" in entry] == [1, 2]
    assert any("visual" in name for name in changed(backbone, "out/stage1"))
    assert changed("out/stage1", model) == {n for n in weights(model) if "visual" not in n}
    done = anchor("drive", "predict", scenes, "-m", f"hf/{model}", "-o", "run", "--max-tokens", 2)
    assert done.status == 0, done.err


def test_the_encoder_learns_at_a_tenth_of_the_rate(train, backbone):
    model = train(stage1__steps=1, stage2__steps=0)
    old, new = weights(backbone), weights(model)
    # Adam's first update moves a weight by the learning rate.
    moves = {name: float((new[name] - old[name]).abs().max()) for name in old}
    assert max(m for name, m in moves.items() if "visual" in name) == pytest.approx(1e-3, 1e-2)
    assert moves["lm_head.weight"] == pytest.approx(1e-2, 1e-2)


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_a_run_killed_again_and_again_ends_with_the_same_weights(train, monkeypatch, lora_rank):
    options = {"stage1__steps": 3, "stage2__steps": 4, "training__lora_rank": lora_rank}
    options |= {"machine__save_every": 2}
    whole = train("whole", **options)
    kills = [(loop.StageRun, "_evaluate", 1), (RunFolder, "keep_state", 1), (RunFolder, "log", 4)]
    for kill in kills:
        with monkeypatch.context() as patch:
            kill_at(patch, *kill)
            with pytest.raises(KeyboardInterrupt):
                train(**options)
        with Path("out/log.jsonl").open("a") as log:
            log.write('{"version": 1, "sta')
    with monkeypatch.context() as patch:
        # Only two steps are left to do.
        kill_at(patch, loop.StageRun, "_update", 3)
        assert not changed(whole, train(**options, machine__workers=1))
    assert logged() == logged("whole")
    assert not Path("out/checkpoints").exists()


def test_the_best_checkpoint_is_kept_across_a_kill(train, monkeypatch):
    scores, scored = iter([0.2, 0.9, 0.5, 0.1]), []

    def scripted(folder, *_):
        scored.append(weights(folder)["lm_head.weight"].clone())
        return next(scores), {}

    monkeypatch.setattr(loop, "score_model", scripted)
    options = {"stage1__steps": 5, "stage1__scene_share": 0.2, "stage2__steps": 0}
    options |= {"data__dev_scenes": 1, "training__score_every": 1}
    kill_at(monkeypatch, loop.StageRun, "_update", 5)
    with pytest.raises(KeyboardInterrupt):
        train(**options)
    assert torch.equal(weights(train(**options))["lm_head.weight"], scored[1])
    assert [entry["step"] for entry in logged() if "dev_score" in entry] == [2, 3, 4, 5]


def test_another_recipe_other_data_and_other_files_are_refused(train, scenes):
    model = train(stage1__steps=0)
    with pytest.raises(SetupError, match=r"stage2\.rate was 0\.01"):
        train(stage1__steps=0, stage2__rate=0.5)
    with FileLock("out/.lock"), pytest.raises(StoreError, match="Another job"):
        train(stage1__steps=0)
    assert train(stage1__steps=0, machine__micro_batch=2) == model
    write_sample(scenes, "s0", speeds=(4, 0), reason="Another.")
    with pytest.raises(SetupError, match="annotations have changed"):
        train(stage1__steps=0)
    with pytest.raises(SetupError, match="holds other files"):
        train(scenes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"machine__micro_batch": 3}, "must be a multiple"),
        ({"style__picture_size": [100, 32]}, "multiples of 32"),
        ({"style__chain": "ungrounded", "stage2__steps": 0}, "leaves out every stage"),
        ({"stage1__rate": 1e30}, "not a number at step 2"),
    ],
)
def test_settings_that_cannot_work_are_explained(train, changes, message):
    with pytest.raises(SetupError, match=message):
        train(**changes)


def test_a_damaged_panorama_is_an_error_even_in_a_worker(train, scenes):
    for picture in scenes.rglob("*.png"):
        picture.write_bytes(picture.read_bytes()[:200])
    with pytest.raises(AnchorError, match=r"^\S+panorama_geo\.png cannot be read"):
        train(machine__workers=1)


def test_lora_is_saved_merged(backbone, scenes):
    overrides = QUICK | {"backbone.model": str(backbone), "training.lora_rank": 2}
    recipe = read_recipe("smolvlm2-256m", overrides)
    processor = backbones.load_processor(recipe.backbone, recipe.style)
    model = backbones.load_model(recipe.backbone, recipe, encoder_rate=1).eval()
    for name, parameter in model.named_parameters():
        assert parameter.requires_grad == ("lora_" in name)
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.2)
    backbones.export(model, processor, recipe, Path("merged"))
    merged = type(model.get_base_model()).from_pretrained("merged")
    picture = str(read_sample(next(scenes.glob("*/*/*"))).picture)
    inputs = processor(text=["<|image_pad|>A dog"], images=[picture], return_tensors="pt")
    torch.testing.assert_close(merged(**inputs).logits, model(**inputs).logits, atol=1e-4, rtol=0)
    assert changed(backbone, "merged")


@pytest.mark.parametrize("file", ["model.safetensors", "lightning.ckpt"])
def test_a_driving_backbone_gives_its_vlm_and_its_action_tokens_are_banned(train, file):
    base = tiny_models.save_qwen2_5_vl(Path("base"))
    tensors = {name: 2 * tensor for name, tensor in weights(base).items()}
    words = len(tensors["lm_head.weight"])
    for name in tensors:
        if name.endswith(("embed_tokens.weight", "lm_head.weight")):
            tensors[name] = torch.cat([tensors[name], torch.ones(3, 32)])
    saved = {f"vlm.{name}": tensor for name, tensor in tensors.items()} | {"expert": torch.ones(1)}
    Path("driver").mkdir()
    save_file(saved, "driver/model.safetensors")
    torch.save({"state_dict": saved, "epoch": 3}, "driver/lightning.ckpt")
    options = {"backbone__model": "base", "backbone__weights": "driver", "backbone__files": file}
    options |= {"style__picture_size": [84, 28], "stage1__steps": 0, "stage2__rate": 1e-6}
    with pytest.raises(SetupError, match=r"backbone\.prefix"):
        train(**options, backbone__prefix="vlm.model.")
    model = train(**options, backbone__prefix="vlm.")
    found = weights(model)
    torch.testing.assert_close(
        sorted(float(t.sum()) for t in found.values()),
        sorted(float(t.sum()) for t in tensors.values()),
        atol=0.05,
        rtol=0,
    )
    banned = json.loads((model / "generation_config.json").read_text())["suppress_tokens"]
    assert banned == [words, words + 1, words + 2]


def test_two_processes_give_the_same_update_as_one(train, scenes):
    backbone = tiny_models.save_qwen3_vl(Path("backbone"))
    changes = {"backbone.model": "backbone", "training.batch": 4, "data.dev_scenes": 1}
    alone = train("one", **changes, machine__micro_batch=4)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2"}
    shared |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    shared |= {"OMP_NUM_THREADS": "1", "ACCELERATE_USE_CPU": "true"}
    command = [sys.executable, "-c", "from anchor_av.cli import main; main()", "drive", "train"]
    command += [scenes, "--recipe", "smolvlm2-256m", "-o", "two"]
    command += [f"--set={name}={json.dumps(value)}" for name, value in (QUICK | changes).items()]
    command += ["--set=machine.save_every=1"]
    ranks = [
        subprocess.Popen(command, env=os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [process.wait(600) for process in ranks] == [0, 0]
    finally:
        for process in ranks:
            process.kill()
    # Adam hides the scale of a gradient, so its norm is compared too.
    for one, two in zip(logged("one"), logged("two"), strict=True):
        assert one.keys() == two.keys()
        for name, value in one.items():
            assert two[name] == (pytest.approx(value, 1e-3) if type(value) is float else value)
    start, one, two = (
        torch.cat([tensor.flatten() for tensor in weights(folder).values()])
        for folder in (backbone, alone, "two/stage2")
    )
    assert torch.dist(one, two) < 0.01 * torch.dist(one, start)


@pytest.mark.real_model
def test_the_real_smolvlm2_takes_steps(tmp_path):
    write_sample(tmp_path / "data")
    # A frozen encoder, LoRA and a picture that is cut into one row of tiles keep this to seconds.
    overrides = QUICK | {"training.batch": 1, "training.lora_rank": 4, "stage1.steps": 0}
    overrides |= {"stage2.rate": 1e-3, "style.picture_size": [128, 32]}
    trained = driving.train("data", "out", recipe="smolvlm2-256m", overrides=overrides)
    first, second = logged()
    assert second["text_loss"] < first["text_loss"] < 8
    assert second["trajectory_loss"] < first["trajectory_loss"] < 4
    assert (trained.model / "model.safetensors").exists()
