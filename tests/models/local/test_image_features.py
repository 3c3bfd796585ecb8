"""A frame is encoded once, and the model cannot tell."""

import pytest
import torch
import transformers as tf

from anchor_av.core.requests import Request
from anchor_av.models.local import features

FAMILIES = [
    ("smolvlm", {}),
    ("idefics3", {}),
    ("llava", {}),
    ("llava", {"variant": "LlavaNext"}),
    ("gemma3", {}),
    ("internvl", {}),
    ("qwen2_5_vl", {}),
    ("qwen3_vl", {}),
    ("qwen2_5_omni", {}),
]


@pytest.fixture
def ask(picture, predictions):
    """Asks about some frames, checks the numbers against transformers' own `generate` on weights
    loaded afresh, and returns how often the vision tower ran."""

    def run(model, seeds, *rest, label="At"):
        parts = [p for at, seed in enumerate(seeds) for p in (f"{label} {at}s", picture(seed, at))]
        parts += [*rest, "Well?"]
        if model._model is None:
            model._load()
        calls = []
        tower = model._model.get_encoder("image")
        predictions.clear()
        with tower.register_forward_hook(lambda *_: calls.append(1)):
            model.generate(Request(tuple(parts)))

        plain = model._class.from_pretrained(model._checkpoint.path, config=model._settings)
        inputs = model._prompter.encode(parts)
        output = plain.generate(
            **inputs, max_new_tokens=2, output_logits=True, return_dict_in_generate=True
        )
        expected = torch.cat(output.logits).log_softmax(-1)
        torch.testing.assert_close(
            torch.stack([*predictions.values()]), expected, atol=2e-4, rtol=0
        )
        return len(calls)

    return run


@pytest.mark.parametrize(("family", "settings"), FAMILIES)
def test_only_new_frames_reach_the_tower(family, settings, saved, local, ask, tone):
    model = local(saved(family, **settings), max_tokens=2)
    sound = [tone(440)] if "audio" in model.profile.inputs else []
    # Two more calls find out whether the tower keeps frames apart.
    assert ask(model, [1, 2, 3]) == 3 + 2
    assert ask(model, [3, 1, 2], *sound, label="Frame") == 0
    assert ask(model, [4, 2, 4]) == 1
    assert ask(model, [3]) == 0


@pytest.mark.parametrize(
    ("family", "switch"), [("smolvlm", "do_image_splitting"), ("internvl", "crop_to_patches")]
)
def test_tiles_are_reused_like_frames(family, switch, saved, local, ask):
    model = local(saved(family), max_tokens=2, processor={switch: True})
    assert ask(model, [1, 2]) > 6
    assert ask(model, [2, 1]) == 0


def test_frames_sent_as_one_video_are_reused_only_as_a_whole(saved, local, ask):
    model = local(saved("qwen3_vl", kinds=("video",)), max_tokens=2)
    assert ask(model, [1, 2, 3, 4]) == 1
    assert ask(model, [1, 2, 3, 4], label="Frame") == 0
    assert ask(model, [2, 1, 3, 4]) == 1


@pytest.mark.parametrize(
    "mix",
    [
        lambda states: states + 0.1 * states.mean(0),
        lambda states: states + 0.1 * torch.arange(len(states))[:, None, None],
    ],
    ids=["looks at its neighbours", "knows its place"],
)
def test_a_tower_that_mixes_frames_gets_them_together(mix, saved, local, ask, monkeypatch):
    projector = tf.models.llava.modeling_llava.LlavaMultiModalProjector
    project = projector.forward
    monkeypatch.setattr(projector, "forward", lambda self, states: mix(project(self, states)))
    model = local(saved("llava"), max_tokens=2)
    ask(model, [1, 1])
    assert ask(model, [1, 2]) == 1
    assert ask(model, [2, 1]) == 1
    assert ask(model, [1, 2], label="Frame") == 0


def test_the_frames_used_longest_ago_make_room(saved, local, ask, monkeypatch):
    frame_bytes = 16 * 32 * 4
    monkeypatch.setattr(features, "_MAX_BYTES", 2 * frame_bytes)
    model = local(saved("llava"), max_tokens=2)
    assert [ask(model, [seed]) for seed in (1, 2, 1, 3, 1, 2)] == [1, 1, 0, 1, 0, 1]
    assert ask(model, [4, 5, 6]) == 3 + 2
