"""Time and memory of `anchor score` on a large saved run, without judges.

Usage: python benchmarks/scoring_speed.py [REPLIES [FOLDER]]

The replies are made up, so only the time and the memory mean anything. For scale, the same stored
records are also read with `json` and counted with the tokenizer, which any scorer has to do.
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from anchor_av import load, synth_probe
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.core.results import Arm, Response, RunInfo, Shown
from anchor_av.running.prompts import BUILT_IN
from anchor_av.running.store import Planned, RowKey, open_store
from anchor_av.scoring.conciseness import count_tokens

MODELS = [f"model-{number}" for number in range(10)]
WORDS = [
    "the",
    "a",
    "red",
    "door",
    "opens",
    "while",
    "someone",
    "calls",
    "from",
    "behind",
    "slowly",
]
SHOWN = Shown(
    window=(0, 6),
    frame_seconds=tuple(index * 6 / 32 for index in range(32)),
    frame_size=(512, 384),
    sound="native",
    audible=((1, 5),),
    boxes="xyxy-1000",
    prompt="Frame at 0.0s:\n[picture]\n" * 32 + (BUILT_IN / "grounded.txt").read_text(),
)


def sentence(chance: random.Random) -> str:
    return " ".join(chance.choices(WORDS, k=chance.randrange(8, 30))).capitalize() + "."


def make_item(number: int, clip: str, chance: random.Random) -> Item:
    start = chance.uniform(0, 3)
    keys = [{"seconds": start + t, "xyxy": [0.1, 0.2, 0.5, 0.7]} for t in (0, 1, 2)]
    steps = [
        {
            "cue": "visual",
            "spans": [[start, start + 2]],
            "boxes": keys,
            "description": sentence(chance),
        },
        {
            "cue": "audio",
            "spans": [[2, 4]],
            "quote": "open the red door",
            "description": sentence(chance),
        },
    ]
    return Item(
        id=str(number),
        media=clip,
        group=str(number // 4),
        question=sentence(chance),
        options=("a door", "a gate", "a window", "a hatch"),
        answer="a door",
        reference=steps,
        tags={"category": number % 7, "domain": number % 9},
    )


def make_response(chance: random.Random, shown: Shown) -> Response:
    start = chance.uniform(0, 3)
    text = f"""1. **Visual Cue:**
- **Timeframe:** {start:.1f}s - {start + 2:.1f}s
- **Box:** [{chance.randrange(200)}, 200, 500, 700] at {start + 1:.1f}s
- **Description:** {sentence(chance)}
- **Analysis:** {sentence(chance)}
2. **Audio Cue:**
- **Timeframe:** {chance.uniform(1, 3):.1f}s - 4.0s
- **Quote:** "open the door"
- **Description:** {sentence(chance)}
- **Analysis:** {sentence(chance)}
**Final Answer:** {chance.choice("AAABCD")}"""
    return Response(reply=Reply(status="answered", text=text), shown=shown)


def make_run(folder: Path, replies: int) -> None:
    chance = random.Random(0)
    (probe,) = load(synth_probe(folder / "clip", 1, tasks=["source"], seconds=6))
    items = [make_item(number, probe.media, chance) for number in range(replies // len(MODELS))]
    arms = tuple(Arm(model=model, condition="full", repeats=1, setup=None) for model in MODELS)
    info = RunInfo(toolkit_version="", data="made up", protocol="grounded", prompts="", arms=arms)
    rows = {
        RowKey(i.id, model, "full", 0): Planned(f"{model} {i.id}")
        for i in items
        for model in MODELS
    }
    with open_store(folder, "create") as store:
        for model in MODELS:
            store.add_responses({f"{model} {i.id}": make_response(chance, SHOWN) for i in items})
        store.set_plan(info, items, rows)


def read_and_count(folder: Path) -> float:
    started = time.perf_counter()
    with closing(sqlite3.connect(folder / "run.sqlite")) as db:
        for (record,) in db.execute("SELECT record FROM responses"):
            count_tokens(json.loads(record)["reply"]["text"])
    return time.perf_counter() - started


def score(run: Path) -> tuple[float, float]:
    """Seconds, and the most GiB that the command and its workers held together."""
    started, peak = time.perf_counter(), 0
    command = [Path(sys.executable).with_name("anchor"), "score", run]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.2)
    if process.returncode:
        sys.exit("Scoring failed.")
    return time.perf_counter() - started, peak / 2**30


def main(replies: str = "100000", folder: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(folder or scratch)
        make_run(run, int(replies))
        floor = read_and_count(run)
        seconds, peak = score(run)
        page = (run / "report.html").stat().st_size / 1e6
        print(
            f"{replies} replies: {seconds:.1f} s, {peak:.2f} GiB at most, a page of {page:.1f} MB"
        )
        print(f"Reading and counting alone: {floor:.1f} s; ratio {seconds / floor:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
