"""Time and memory of loading large data files, against a plain parse of the same file.

Usage: python benchmarks/loading_speed.py [ITEMS [BOXES]]

Each figure comes from a fresh process, and leaves out its imports. Every item has four options, a
segment, evidence and two tags, and no id. Ten items share a media file, which exists. It prints
the table of docs/speed.md.
"""

import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from anchor_av.api.data import load

WORDS = "the a red door opens while someone calls from behind it and two dogs run past".split()  # noqa: SIM905
BOXES_A_VIDEO = 1000


def rows(count: int) -> Iterator[dict[str, Any]]:
    chance = random.Random(0)
    for number in range(count):
        start = chance.randrange(2400) / 4
        yield {
            "video": f"clips/{number // 10}.mp4",
            "question": " ".join(chance.choices(WORDS, k=12)) + "?",
            "options": [" ".join(chance.choices(WORDS, k=3)) + f" {n}" for n in range(4)],
            "answer": chance.choice("ABCD"),
            "start": start,
            "end": start + 20,
            "evidence_start": start + 2,
            "evidence_end": start + 5,
            "task": chance.choice(WORDS),
            "domain": chance.choice(WORDS),
        }


def as_native(row: dict[str, Any]) -> dict[str, Any]:
    return {
        "media": row["video"],
        "question": row["question"],
        "options": row["options"],
        "answer": row["options"]["ABCD".index(row["answer"])],
        "segment": [row["start"], row["end"]],
        "reference": [{"cue": "visual", "spans": [[row["evidence_start"], row["evidence_end"]]]}],
        "tags": {"task": row["task"], "domain": row["domain"]},
    }


def as_anchor(number: int) -> dict[str, Any]:
    def box(instance: int, frame: int) -> dict[str, Any]:
        place = {"x": 10.5 + frame, "y": 20.5 * instance, "width": 200, "height": 100}
        return {"instance": instance, "labelId": "cart", **place}

    frames = {str(n): [box(k, n) for k in range(4)] for n in range(BOXES_A_VIDEO // 4)}
    return {
        "annotation": {
            "video": {"src": f"{number}.mp4", "fps": 25, "width": 1280, "height": 720},
            "objectAnnotationListMap": frames,
            "actionAnnotationList": [{"start": 0, "end": 10, "question": "What?", "answer": "x"}],
        }
    }


def write_files(folder: Path, items: int, boxes: int) -> None:
    table = list(rows(items))
    (folder / "clips").mkdir()
    for name in {row["video"] for row in table}:
        (folder / name).touch()
    with (folder / "native.jsonl").open("w") as file:
        file.writelines(f"{json.dumps(as_native(row))}\n" for row in table)
    with (folder / "table.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(table[0]))
        writer.writeheader()
        writer.writerows(row | {"options": repr(row["options"])} for row in table)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table), folder / "table.parquet")
    with (folder / "anchor.jsonl").open("w") as file:
        file.writelines(f"{json.dumps(as_anchor(n))}\n" for n in range(boxes // BOXES_A_VIDEO))


def parse(path: Path) -> list[Any]:
    if path.suffix == ".parquet":
        return list(pyarrow.parquet.read_table(path).to_pylist())
    with path.open(newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def measure(work: Callable[[Path], list[Any]], path: Path) -> None:
    wall, processor = time.perf_counter(), time.process_time()
    count = len(work(path))
    seconds = time.perf_counter() - wall, time.process_time() - processor
    # macOS counts bytes, and Linux kibibytes.
    unit = 1 if sys.platform == "darwin" else 1024
    print(json.dumps([count, *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit]))


def apart(*arguments: object) -> Any:
    command = [sys.executable, __file__, *map(str, arguments)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout or "null")


def main(items: int = 100_000, boxes: int = 1_000_000) -> None:
    files = {
        "native.jsonl": f"{items:,} items, native",
        "table.csv": f"{items:,} items, CSV",
        "table.parquet": f"{items:,} items, Parquet",
        "anchor.jsonl": f"{boxes:,} boxes, ANCHOR's format",
    }
    print("| File | Seconds | Processor seconds | Times a plain parse | Peak memory |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        # Apart too, since a process starts with its parent's peak of memory.
        apart("write", folder, items, boxes)
        for name, label in files.items():
            plain, ours = (apart(work, Path(folder, name)) for work in ("parse", "load"))
            count, wall, processor, peak = ours
            if count != plain[0]:
                sys.exit(f"{name}: {count} items were loaded from {plain[0]} records.")
            ratio = processor / plain[2]
            print(f"| {label} | {wall:.1f} | {processor:.1f} | {ratio:.0f} | {peak / 1e9:.2f} GB |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, items, boxes]:
            write_files(Path(folder), int(items), int(boxes))
        case ["parse" | "load" as work, path]:
            measure({"parse": parse, "load": load}[work], Path(path))
        case sizes:
            main(*map(int, sizes))
