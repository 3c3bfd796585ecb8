"""ANCHOR (Julin, Kundu et al., NeurIPS 2026): reasoning that cites timed cues, and no boxes."""

from functools import partial
from pathlib import Path

from anchor_av.benchmarks.anchor.reader import READER
from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.core.protocol import Protocol
from anchor_av.running.protocols import cue_form

_HERE = Path(__file__).parent

# 60 frames make the published 0.5 a second over a 120 s chunk, and 5 a second up to 12 s.
_PROTOCOL = Protocol(
    name="anchor",
    prompt=_HERE / "prompts" / "anchor.txt",
    guides=True,
    chunks=True,
    form=partial(cue_form, quotes=False),
    fps=5,
    max_frames=60,
    asks_evidence=True,
    note=(
        "ANCHOR's outline of timed visual and audio cues. Unlike the published set-up, the prompts "
        "and rubrics are our own wording, frames carry their times and keep their aspect, their "
        "number is capped, cuts are exact, and the answer is judged against the answer field. "
        "These figures cannot be ranked against published ones."
    ),
)

BENCHMARK = Benchmark(
    name="anchor",
    title="ANCHOR",
    reader=READER,
    protocols=[_PROTOCOL],
    published=_HERE / "published.toml",
    source=Source(advice="Get its annotations and videos by way of anchorbenchmark.github.io."),
    about=About(
        "Reasoning that cites what is seen and heard",
        "Times, boxes",
        "Not known to us",
        "CC BY-NC-ND 4.0",
        "Its public examples",
    ),
)
