import re
from contextlib import closing

import numpy as np
import pytest
import torch

from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.training import backbones
from anchor_av.driving.training.examples import Encoder, collate, frame_losses, make_example
from anchor_av.driving.training.recipe import read_recipe
from anchor_av.models.base import ModelConfig
from anchor_av.models.local import chat
from support import tiny_models
from support.training import QUICK, car, write_sample

FAMILIES = {
    "qwen2.5": (tiny_models.save_qwen2_5_vl, [84, 28]),
    "qwen3": (tiny_models.save_qwen3_vl, [96, 32]),
    "smolvlm": (tiny_models.save_smolvlm, [96, 32]),
}


def recipe_with(**changes):
    dotted = {name.replace("__", "."): value for name, value in changes.items()}
    return read_recipe("smolvlm2-256m", QUICK | dotted)


def example_of(folder, phase, recipe=None, rarities=None, seed=0):
    recipe = recipe or recipe_with(stage1__attribute_share=0)
    return make_example(
        read_sample(folder), phase, recipe, rarities or {}, np.random.default_rng(seed)
    )


def weights_of(example):
    return {piece.text: piece.weight for piece in example.pieces}


def text_of(example):
    return "".join(piece.text for piece in example.pieces)


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    save, size = FAMILIES[request.param]
    folder = save(tmp_path_factory.mktemp("backbone"))
    recipe = recipe_with(backbone__model=str(folder), style__picture_size=size)
    processor = backbones.load_processor(recipe.backbone, recipe.style)
    model = backbones.load_model(recipe.backbone, recipe, encoder_rate=1)
    return recipe, processor, Encoder(processor, "tiny"), model


def test_fields_weigh_as_published(tmp_path):
    folder = write_sample(tmp_path, speeds=(4, 3), elements=[car("backing", rank=7)])
    example = example_of(
        folder, "II", rarities={("state", "backing"): 2, ("intention", "backing"): 3}
    )
    expected = {
        "<reason>": 0.2,
        "": 0.2,
        "none": 1,
        "yes": 1,
        "7": 1.5,
        "A car.": 1.5,
        "stopping": 1.5,
        "backing": 3,
        "Car": 2,
        "front": 2,
        "1": 2,
        "<obj type=": 3,
        # One metre further from constant velocity each second, up to the cap.
        "[3.0, 0.0]": 4.5,
        ", [6.0, 0.0]": 6,
        ", [12.0, 0.0]": 9,
        ", [15.0, 0.0]": 9,
    }
    assert weights_of(example).items() >= expected.items()
    trajectory = [piece.text for piece in example.pieces if piece.in_trajectory]
    assert (trajectory[0], trajectory[-2:]) == ("<traj>", ["</traj>", ""])


def test_the_reason_for_a_repaired_plan_weighs_less(tmp_path):
    assert weights_of(example_of(write_sample(tmp_path, plan_repaired=True), "II"))["A car."] == 0.5


def test_gated_fields_stay_in_the_text_and_weigh_nothing(tmp_path):
    folder = write_sample(tmp_path)
    first, second = example_of(folder, "Ia"), example_of(folder, "Ib")
    assert text_of(first) == text_of(second)
    assert "implication" not in text_of(first)
    gated = "|".join(piece.text for piece in first.pieces if not piece.weight)
    assert re.fullmatch(r"<obj type=\|Car\|\d+,\d+\|1\|front\|stopping\|cruising\|1", gated)
    assert all(piece.weight and not piece.in_trajectory for piece in second.pieces)


def test_a_share_of_frames_ask_about_one_element_and_favour_rare_ones(tmp_path):
    folder = write_sample(tmp_path, elements=[car(), car("backing", left=50)])
    recipe = recipe_with(stage1__attribute_share=0.5)
    texts = [text_of(example_of(folder, "Ib", recipe, seed=seed)) for seed in range(200)]
    asked = [text for text in texts if text.startswith("<obj")]
    assert len(asked) == pytest.approx(100, abs=20)
    assert np.mean(["backing" in text for text in asked]) == pytest.approx(0.75, abs=0.1)
    assert all(text.count("<obj") == 1 for text in asked)


def test_a_trajectory_only_frame_keeps_its_text_but_learns_only_to_drive(tmp_path):
    folder = write_sample(tmp_path)
    example = example_of(folder, "II", recipe_with(stage2__trajectory_only_share=1))
    assert text_of(example) == text_of(example_of(folder, "II"))
    assert all(bool(piece.weight) == piece.in_trajectory for piece in example.pieces)


def test_the_future_and_the_smoothed_intent_never_reach_the_prompt(tmp_path):
    plain = write_sample(tmp_path / "a")
    other = write_sample(tmp_path / "b", speeds=(4, 0), frame={"intent_corrected": "GO_LEFT"})
    for phase in ("Ia", "Ib", "II"):
        assert example_of(plain, phase).request == example_of(other, phase).request


def slow_losses(model, frame, example, tokenizer):
    """One frame alone, from all its logits, token by token."""
    ids = frame.inputs["input_ids"][0].tolist()
    chances = model(**frame.inputs).logits[0].double().softmax(-1)
    runs = [tokenizer.encode(piece.text, add_special_tokens=False) for piece in example.pieces]
    runs[-1] = [tokenizer.eos_token_id]
    place = len(ids) - sum(map(len, runs))
    sums, totals = [0, 0], [0, 0]
    for piece, run in zip(example.pieces, runs, strict=True):
        for token in run:
            sums[piece.in_trajectory] -= piece.weight * chances[place - 1, token].log()
            totals[piece.in_trajectory] += piece.weight
            place += 1
    return [part / total if total else 0 for part, total in zip(sums, totals, strict=True)]


def test_loss_and_gradients_of_a_padded_batch_match_a_slow_calculation(family, tmp_path):
    recipe, processor, encoder, model = family
    short = write_sample(tmp_path, "a", speeds=(12, 0))
    long = write_sample(tmp_path, "b", elements=[car(), car("backing", left=50)])
    examples = [example_of(*pair, recipe) for pair in ((short, "II"), (long, "II"), (long, "Ia"))]
    frames = [encoder.encode(example) for example in examples]
    found = frame_losses(model, collate(frames, encoder.end_id))
    expected = [
        slow_losses(model, frame, example, processor.tokenizer)
        for frame, example in zip(frames, examples, strict=True)
    ]
    with torch.no_grad():
        torch.testing.assert_close(found, torch.tensor(expected).float())
    weights = list(model.parameters())
    torch.testing.assert_close(
        torch.autograd.grad(found.sum(), weights),
        torch.autograd.grad(sum(map(sum, expected)), weights),
        atol=2e-5,
        rtol=1e-3,
    )


def test_prompts_and_gated_fields_get_no_logits_and_so_no_gradient(family, tmp_path):
    recipe, _, encoder, model = family
    example = example_of(write_sample(tmp_path), "Ia", recipe)
    frame, seen = encoder.encode(example), {}
    with (
        model.base_model.register_forward_hook(lambda *call: seen.update(states=call[2][0])),
        model.lm_head.register_forward_hook(lambda *call: seen.update(logits=call[2])),
    ):
        loss = frame_losses(model, frame).sum()
    (gradient,) = torch.autograd.grad(loss, seen["states"])
    taught = frame.inputs["input_ids"][0, 1:][gradient[0, :-1].any(-1)]
    open_text = "".join(piece.text for piece in example.pieces if piece.weight)
    assert family[1].tokenizer.decode(taught) == open_text + "<|im_end|>"
    assert len(seen["logits"]) == len(taught)


def test_training_sees_the_tokens_and_pixels_of_prediction(family, tmp_path, monkeypatch):
    recipe, processor, encoder, model = family
    folder = write_sample(tmp_path, reason=f"It says {processor.image_token}.")
    backbones.export(model, processor, recipe, tmp_path / "saved")
    given, context = {}, chat.PromptState
    monkeypatch.setattr(chat, "PromptState", lambda *a: given.update(a[1]) or context(*a))
    config = ModelConfig(model=f"hf/{tmp_path / 'saved'}", max_tokens=1)
    with closing(chat.LocalModel("saved", config)) as saved:
        saved.generate(build_request(read_sample(folder), recipe.style))
    frame = encoder.encode(example_of(folder, "II", recipe))
    length = given["input_ids"].shape[1]
    assert frame.inputs.keys() == given.keys() >= {"pixel_values"}
    for name, tensor in frame.inputs.items():
        per_token = tensor.shape == frame.weights.shape
        assert torch.equal(tensor[:, :length] if per_token else tensor, given[name]), name
    assert frame.weights[0].nonzero()[0] == length
    assert processor.image_token_id not in frame.inputs["input_ids"][0, length:]
