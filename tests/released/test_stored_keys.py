"""The keys under which releases stored paid replies. If one changes, those are bought again.

Never edit a key here. A rename in Python must leave every one as it is.
"""

from dataclasses import dataclass
from pathlib import Path

import pytest

import anchor_av
from anchor_av.benchmarks.art.synth.bank import Recording
from anchor_av.core import requests
from anchor_av.core.digests import digest, stored_as
from anchor_av.core.items import Box, Line
from anchor_av.core.results import Case, Setup
from anchor_av.core.views import Example, Mask, Region, Soundtrack, View
from anchor_av.media.probe import MediaInfo
from anchor_av.plugins import Picture, Request, Sound, Video
from anchor_av.scoring.judges.trials import BUNDLED, cases_of, plant
from anchor_av.scoring.witness.testimony import Extract, ExtractFrame

VIDEO = Video("key", Path("anywhere.mp4"), 4, 2.0, (64, 48), True)
FORM = (
    requests.Fixed("a"),
    requests.Label("b"),
    requests.Lead("c"),
    requests.Ask("d"),
    requests.Prose(8, "."),
    requests.Pick(("e", "f"), "g", "h"),
    requests.Weigh(("1", "2")),
    requests.Branch(("i",), ((requests.Fixed("j"),),)),
)
BOX = Box(seconds=1.0, xyxy=(0.0, 0.0, 0.5, 0.5), label="cup", track=1)
VIEW = View(
    window=(1, 9),
    pictures=True,
    sound=True,
    outlines=(Region(spans=((1, 2),), boxes=(BOX,), reach=0.5),),
    scatter_seed=1,
    mask=Mask(regions=(Region(),), sound=((2, 3),), keep=True),
    shuffle_seed=2,
    soundtrack=Soundtrack(digest="other", window=(0, 4), offset=1),
    example=Example(digest="solved", window=(0, 2), question="Q", options=("a", "b"), answer="a"),
)
SETUP = Setup(
    identity={"model": "m"},
    guided=False,
    sound="native",
    transcriber=None,
    fps=2,
    max_frames=32,
    max_side=512,
    chunk_seconds=120,
    chunk_from=None,
    clock="media",
    boxes=None,
    as_video=True,
    sound_in_video=True,
    max_fps=1,
    key_frames=True,
)
EXTRACT = Extract(
    shots=(ExtractFrame(seconds=1, kept=((0, 0, 1, 1),), hidden=((0, 0, 0.5, 0.5),)),),
    sound=((1, 2),),
    lines=(Line(start=1.0, end=2.0, text="Hello"),),
)
CLIP = Recording("speech", "s", Path("a.wav"), "n", ("t",), ("f",), "x", "p", "g", "a", "l", "b", 2)
KEYS = {
    "text": (Request(("Hello",)), "3afe09517c234048b688cf02c1ac53e8"),
    "hints": (
        Request(("Hello",), shared=1, topic="t", max_tokens=9),
        "3afe09517c234048b688cf02c1ac53e8",
    ),
    "media": (
        Request((Picture(b"jpeg", 1.5), Sound(b"wav"), VIDEO)),
        "2c6e9e25b08e0a1df9105e9b85931197",
    ),
    "form": (Request(("Hello",), FORM), "d20255b59e95da419c85112bbef43641"),
    "case": (
        Case("correct", "Q", "R", "A", 2.0, "relevance", ("a", "b")),
        "71d49c0432976c70024a1d23b015ca08",
    ),
    "view": (VIEW, "a117467bce452036fd89d93831cbe963"),
    "setup": (SETUP, "5e334917e2a2064fb94c71ff5424180f"),
    "extract": (EXTRACT, "c9accbd495fde86b9f37ba6198b0b96a"),
    "file": (
        MediaInfo("video", 9.0, (64, 48), True, True, True),
        "16a9b0cac09ca05687670fd703d3639a",
    ),
    "recording": (CLIP, "6158e29d4751e19c279f8360395f01f4"),
}


@pytest.mark.parametrize("name", KEYS)
def test_a_key_is_the_released_one(name):
    value, key = KEYS[name]
    assert digest(value) == key


def test_judges_are_tried_on_the_cases_that_they_were_paid_for():
    trials = [trial for item in anchor_av.load(BUNDLED) for trial in plant(item, 0)]
    assert digest(cases_of(trials)) == "e3a61bd38da67b5eaf9b32e4cc212a5d"


def test_a_key_holds_no_python_name():
    @stored_as("Picture", "jpeg", "seconds")
    @dataclass
    class Renamed:
        content: bytes
        time: float

    assert digest(Renamed(b"jpeg", 1.5)) == digest(Picture(b"jpeg", 1.5))


def test_a_dataclass_without_stored_names_has_no_key():
    @dataclass
    class Unnamed:
        size: int

    with pytest.raises(TypeError, match="stored_as"):
        digest(Unnamed(1))
    with pytest.raises(ValueError, match="zip"):
        stored_as("Unnamed")(Unnamed)
