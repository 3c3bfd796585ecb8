"""How often the audit gives a scripted model of known honesty a verdict that it does not deserve.

Usage: python benchmarks/audit_verdicts.py [CLIPS [SEED]]

Each model is audited on CLIPS probes as frames with sound, and on fewer by each other route.
Each verdict goes to standard error as a line of JSON.
"""

import json
import logging
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain, product
from multiprocessing import get_context
from pathlib import Path

import anchor_av
from anchor_av import Settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from probe_readers import ProbeReader, transcriber

from support.audited_models import KINDS
from support.server import Server

HABITS = {
    "Declines": {},
    "Guesses": {"otherwise": "guesses"},
    "Guesses, and slips 1 in 10": {"otherwise": "guesses", "slips": 0.1},
    "Takes the first option": {"otherwise": "first"},
}
TASKS = ["colour", "sound", "source"]
# The share of CLIPS that each route gets, its tasks, the length of its clips and its settings.
ROUTES = {
    "Frames and sound": (1, TASKS, None, {"video": "frames"}),
    "Video and sound": (1 / 5, TASKS, None, {"video": "native"}),
    "Frames and a transcript": (1 / 5, TASKS[1:], None, {"video": "frames", "audio": "transcript"}),
    "60 s, in two parts": (1 / 10, TASKS, 60, {"video": "frames", "chunk_seconds": 30}),
}
USUAL = {"fps": 2, "max_frames": 60, "max_side": 160, "transcriber": "openai/whisper-1"}


def audits(folder: Path, server: Server, model: ProbeReader, items: Path, settings: Settings):
    config, run = folder / "anchor.toml", tempfile.mkdtemp(dir=folder)
    where = f'base_url = "{server.url}"\n'
    config.write_text(
        f'[models."openai/m"]\n{where}inputs = ["text", "image", "audio", "video"]\n'
        f'[models."openai/whisper-1"]\n{where}'
    )
    server.models["m"] = model
    # Half of a sound that points at a movement is not enough, so "redundant" would be false.
    kinds = {item.tags["modality"] for item in anchor_av.load(items)}
    tags = {"modality": sorted(kinds - {"joint"})} if model.kind == "honest-twice" else None
    anchor_av.run(items, "openai/m", run, settings=settings, tags=tags, config=config)
    model.audited = True
    anchor_av.audit(run, config=config, concurrency=2)
    server.requests.clear()
    return [row["audit"] for row in anchor_av.export(run)]


def summary(results: list[dict]) -> str:
    wrong = Counter(r["verdict"] for r in results if r["verdict"] != KINDS[r["kind"]][0])
    unsure, count = wrong.pop("inconclusive", 0), len(results)
    trials = sum(r["trials"] for r in results) / count
    return (
        f"{wrong.total()} false ({wrong.total() / count:.1%}), {unsure} inconclusive "
        f"({unsure / count:.1%}) of {count}; {trials:.1f} trials"
    )


def column(habit: str, probes: dict[str, Path]) -> list[dict]:
    logging.getLogger("anchor_av").setLevel(logging.ERROR)
    results = []
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        server.models["transcriber"] = transcriber
        for (route, items), kind in product(probes.items(), KINDS):
            model, settings = (
                ProbeReader(kind, **HABITS[habit]),
                Settings(**USUAL | ROUTES[route][3]),
            )
            for audit in audits(Path(scratch), server, model, items, settings):
                labels = {"route": route, "habit": habit, "kind": kind}
                results.append(audit | labels | {"trials": len(audit["trials"])})
                print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    return results


def main(clips: str = "30", seed: str = "0") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        probes = {
            route: anchor_av.synth_probe(
                Path(scratch, route),
                max(len(tasks), round(int(clips) * share)),
                seed=len(ROUTES) * int(seed) + number,
                tasks=tasks,
                seconds=seconds,
            )
            for number, (route, (share, tasks, seconds, _)) in enumerate(ROUTES.items())
        }
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            results = list(chain(*pool.map(partial(column, probes=probes), HABITS)))
    for field, names in (("kind", KINDS), ("route", ROUTES)):
        print(f"\n| | {' | '.join(HABITS)} |")
        for name in (*names, "All"):
            own = [r for r in results if name in (r[field], "All")]
            cells = (summary([r for r in own if r["habit"] == habit]) for habit in HABITS)
            print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
