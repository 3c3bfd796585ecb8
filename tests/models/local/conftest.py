import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from anchor_av.core.requests import Picture, Sound
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.sound import SAMPLE_RATE, encode_wav
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.chat import LocalModel
from anchor_av.models.local.context import PromptState
from support import tiny_models


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The folder of a tiny model, built once. Copy it before changing it."""

    folders = {}

    def build(family="text", **settings):
        if (key := f"{family} {settings}") not in folders:
            save = getattr(tiny_models, f"save_{family}")
            folders[key] = save(tmp_path_factory.mktemp(family), **settings)
        return folders[key]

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


@pytest.fixture
def predictions(monkeypatch):
    """Every prediction that is made, by prompt and continuation."""
    seen = {}
    predict = PromptState.log_probabilities

    def watched(context, continuation):
        predicted = predict(context, continuation)
        seen[tuple(context.prompt), tuple(continuation)] = predicted
        return predicted

    monkeypatch.setattr(PromptState, "log_probabilities", watched)
    return seen


@pytest.fixture
def at_once():
    """Each request's reply or error, from threads that have all called before any is served."""

    def ask(model, requests):
        with ThreadPoolExecutor(len(requests)) as pool:
            with model._batcher._turn:
                calls = [pool.submit(model.generate, request) for request in requests]
                while len(model._batcher._calls) < len(requests):
                    time.sleep(0.001)
            return [call.exception() or call.result() for call in calls]

    return ask
