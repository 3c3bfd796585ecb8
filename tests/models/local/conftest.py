import functools

import numpy as np
import pytest

from anchor_av.core.requests import Picture, Sound
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import SAMPLE_RATE, encode_wav
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.chat import LocalModel
from support import tiny_models


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a tiny model, built once. Copy it before changing it."""

    @functools.cache
    def build(family="text", **settings):
        return getattr(tiny_models, f"save_{family}")(tmp_path_factory.mktemp(family), **settings)

    return build


@pytest.fixture
def local():
    def open_model(source, **settings):
        return LocalModel("tiny", ModelConfig(model=f"hf/{source}", **{"device": "cpu"} | settings))

    return open_model


@pytest.fixture
def picture():
    def draw(seed, seconds=0.0):
        pixels = np.random.default_rng(seed).integers(0, 256, (96, 128, 3), dtype=np.uint8)
        return Picture(encode_jpeg(pixels), seconds)

    return draw


@pytest.fixture
def tone():
    def play(hertz, seconds=1.0):
        times = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
        return Sound(encode_wav((0.5 * np.sin(2 * np.pi * hertz * times)).astype(np.float32)))

    return play
