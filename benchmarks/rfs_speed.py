"""Time of the Rater Feedback Score for many frames, against a loop over the one-frame function.

Usage: python benchmarks/rfs_speed.py [FRAMES]

Each figure is the best of three calls of the public batched function, with its conversion and
checking of the input. The loop runs on 2,000 frames and is scaled up. The exit status is 1 if any
form of input takes over 2 s for 100,000 frames, or if the loop gives other scores.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from anchor_av.driving import rater_feedback_score, rater_feedback_scores

LOOPED_FRAMES = 2000
MOST_SECONDS_A_FRAME = 2 / 100_000


def inputs(frames: int) -> dict[str, list[Any]]:
    """Three raters a frame. In the ragged forms one in ten is cut short, and one frame in ten
    has only two."""
    rng = np.random.default_rng(0)
    speeds = rng.uniform(0, 20, frames)
    steps = rng.normal(0, 0.2, (frames, 4, 20, 2))
    steps[..., 0] += speeds[:, np.newaxis, np.newaxis] / 4
    steps[::7, :, 8:] = 0
    paths = steps.cumsum(axis=2)
    predictions, rated = paths[:, 0].copy(), paths[:, 1:].copy()
    scores = rng.integers(0, 11, (frames, 3)).astype(float)
    ragged = [
        [one[: 11 if rng.random() < 0.1 else 20] for one in three[: 3 if frame % 10 else 2]]
        for frame, three in enumerate(rated)
    ]
    fewer = [row[: len(raters)] for row, raters in zip(scores.tolist(), ragged, strict=True)]
    lists = [[one.tolist() for one in raters] for raters in ragged]
    return {
        "Arrays": [predictions, rated, scores, speeds],
        "Ragged lists of arrays": [list(predictions), ragged, fewer, speeds],
        "Ragged plain lists, as from JSON": [predictions.tolist(), lists, fewer, speeds.tolist()],
    }


def looped(arguments: list[Any]) -> list[float]:
    firsts = (argument[:LOOPED_FRAMES] for argument in arguments)
    return [rater_feedback_score(*frame) for frame in zip(*firsts, strict=True)]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def main(frames: int = 100_000) -> int:
    print(f"| Input, {frames:,} frames | Batched | Loop | Ratio |\n|---|---|---|---|")
    passed = True
    for name, arguments in inputs(frames).items():
        runs = [timed(partial(rater_feedback_scores, *arguments)) for _ in range(3)]
        seconds, scores = min(runs, key=lambda run: run[0])
        loop_seconds, singly = timed(partial(looped, arguments))
        loop_seconds *= frames / len(singly)
        print(f"| {name} | {seconds:.2f} s | {loop_seconds:.1f} s | {loop_seconds / seconds:.0f} |")
        agrees = np.allclose(scores[: len(singly)], singly, rtol=0, atol=1e-12)
        passed = passed and agrees and seconds < MOST_SECONDS_A_FRAME * frames
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
