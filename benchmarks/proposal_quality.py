"""How near the boxes of `anchor build ground` come to the exact ones of probe clips.

A scripted drafter gives the true span and name, with a rough box or none, so that the segmenter is
measured alone. With MODEL, that model drafts too.

Usage: python benchmarks/proposal_quality.py [CLIPS [SEGMENTER [MODEL]]]
"""

import os
import random
import sys
import tempfile
from pathlib import Path
from statistics import fmean

import anchor_av
from anchor_av import Item, Settings
from anchor_av.core.geometry import box_iou
from anchor_av.core.items import Step
from anchor_av.core.references import Reference
from anchor_av.core.settings import Rules
from anchor_av.formats.native import write_items
from anchor_av.models.segmenting.registry import LIGHT

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.server import Server

TRACK_FRAMES = 2
MOMENTS = 5
# Each edge of a rough box is off by up to this share of the box's side.
ROUGHNESS = 0.25


def probes(folder: Path, count: int) -> list[Item]:
    """Clips with one object to find, each with a question that tells it from the others."""
    anchor_av.synth_probe(folder, count=4 * count, seed=1)
    items = anchor_av.load(folder / "items.jsonl")
    single = [i for i in items if len({b.label for s in i.reference for b in s.boxes}) == 1]
    return [i.model_copy(update={"question": f"{i.question} [{i.id}]"}) for i in single[:count]]


def seen(item: Item) -> Step:
    return next(step for step in item.reference if step.boxes)


def boxes_at(item: Item, seconds: float) -> list:
    return Reference(item.reference, (), Rules()).boxes_at(seconds)


def scripted(items: list[Item], *, boxed: bool):
    def reply(request) -> str:
        item = next(item for item in items if f"[{item.id}]" in request.text)
        (start, end), chance = seen(item).spans[0], random.Random(item.id)
        true = boxes_at(item, (start + end) / 2)[0]
        sides = [true[2] - true[0], true[3] - true[1]] * 2
        rough = [
            round(1000 * min(1, max(0, edge + side * chance.uniform(-ROUGHNESS, ROUGHNESS))))
            for edge, side in zip(true, sides, strict=True)
        ]
        # A box without area is dropped, and leaves only its name.
        box = f"{seen(item).boxes[0].label} {rough if boxed else [5] * 4} at {(start + end) / 2}s"
        return f"Visual Cue:\nTimeframe: {start}s - {end}s\nBox: {box}\nFinal Answer: {item.answer}"

    return reply


def overlap(truth: Item, draft: Item | None) -> float:
    """The mean IoU over the true span. A moment without a box counts as 0."""
    start, end = seen(truth).spans[0]
    moments = [start + (n + 0.5) * (end - start) / MOMENTS for n in range(MOMENTS)]
    return fmean(
        max((box_iou(box, boxes_at(truth, t)[0]) for box in boxes_at(draft, t)), default=0)
        if draft
        else 0
        for t in moments
    )


def main(count: str = "5", segmenter: str = LIGHT, model: str = "") -> None:
    with tempfile.TemporaryDirectory() as name, Server() as server:
        folder = Path(name)
        os.environ |= {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "sk-dummy-0123456789"}
        items = probes(folder / "probes", int(count))
        write_items((i.model_copy(update={"reference": ()}) for i in items), folder / "bare.jsonl")
        server.models["rough"] = scripted(items, boxed=True)
        server.models["named"] = scripted(items, boxed=False)
        rows = [
            ("A rough box, no segmenter", "openai/rough", None),
            ("A rough box, tracked", "openai/rough", segmenter),
            ("The name alone", "openai/named", segmenter),
            *([(f"Drafted by {model}", model, segmenter)] if model else []),
        ]
        print("| Draft | Clips | With boxes | Mean IoU | Worst | Best |\n|---|---|---|---|---|---|")
        for title, drafter, chosen in rows:
            anchor_av.build_ground(
                folder / "bare.jsonl",
                drafter,
                folder / "out",
                segmenter=chosen,
                track_frames=TRACK_FRAMES,
                settings=Settings(audio="none", max_frames=4),
            )
            written = folder / "out" / "items.jsonl"
            drafts = {i.id: i for i in anchor_av.load(written)} if written.stat().st_size else {}
            boxed = sum(any(step.boxes for step in i.reference) for i in drafts.values())
            ious = [overlap(item, drafts.get(item.id)) for item in items]
            figures = " | ".join(f"{value:.2f}" for value in (fmean(ious), min(ious), max(ious)))
            print(f"| {title} | {len(items)} | {boxed} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
