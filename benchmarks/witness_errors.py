"""How often a witness is wrong about citations that are known to be true or false.

Usage: python benchmarks/witness_errors.py FOLDER WITNESS FRAMES ITEMS [REPLIES]

A scripted model cites each item's reference, and another cites as much from elsewhere. The
reference is then taken away, so that the witness is asked about every reply. It is shown at most
FRAMES frames. REPLIES is a file of `item` and `text` to use as the true citations instead. The same
command resumes.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import anchor_av
from anchor_av.core import spans
from anchor_av.media.probe import probe

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.server import Server

VERDICTS = ("supported", "unsupported", "undecided")


def outline(cue, times, boxes):
    written = ", ".join(f"{start:.2f}s - {end:.2f}s" for start, end in times)
    lines = [f"{cue.title()} Cue:", f"- Timeframe: {written}"]
    lines += [f"- Box: {[round(1000 * c) for c in box]} at {at:.2f}s" for box, at in boxes]
    return "\n".join([*lines, "- Description: There.\n"])


def true_reply(item):
    steps = (step for step in item.reference if step.cue != "logic")
    cues = (outline(s.cue, s.spans, [(b.xyxy, b.seconds) for b in s.boxes]) for s in steps)
    return "".join(cues) + f"Final Answer: {item.answer}"


def false_reply(item):
    """As long a stretch as each step, in the longest part of the clip that has no evidence."""
    window, cues = item.segment or (0, probe(Path(item.media)).duration), []
    for step in (step for step in item.reference if step.cue != "logic"):
        taken = [span for other in item.reference if other.cue == step.cue for span in other.spans]
        free = spans.without([window], spans.pad(taken, 0.5))
        if not free:
            return None
        start, end = max(free, key=lambda span: span[1] - span[0])
        end = min(end, start + spans.length(step.spans))
        boxes = [(box.xyxy, (start + end) / 2) for box in step.boxes[:1]]
        cues.append(outline(step.cue, [(start, end)], boxes))
    return "".join(cues) + f"Final Answer: {item.answer}"


def main(folder, witness, frames, data, replies=None):
    folder, items = Path(folder), anchor_av.load(data)
    folder.mkdir(parents=True, exist_ok=True)
    true = {item.id: true_reply(item) for item in items}
    if replies:
        lines = map(json.loads, Path(replies).read_text("utf-8").splitlines())
        true = {line["item"]: line["text"] for line in lines}
    false = {item.id: text for item in items if (text := false_reply(item))}
    print(f"| Citations | Replies | {' | '.join(VERDICTS)} | failed |")
    with Server() as server:
        config = folder / "anchor.toml"
        config.write_text(
            f'[models."openai/citer"]\nbase_url = "{server.url}"\n'
            f'[models."{witness}"]\nmax_images = {frames}\n'
        )
        for name, texts in (("true", true), ("false", false)):
            asked = [item for item in items if item.id in texts]
            bare = (item.model_copy(update={"reference": (), "boxes": ()}) for item in asked)
            (folder / "items.jsonl").write_text("\n".join(item.model_dump_json() for item in bare))
            run = {"data": folder / "items.jsonl", "models": "openai/citer", "out": folder / name}
            # Probes share their questions, so the script learns each one's turn from the limit.
            for count, item in enumerate(asked, start=1):
                server.models["citer"] = texts[item.id]
                anchor_av.run(**run, limit=count, config=config)
            anchor_av.score(folder / name, witness=witness, config=config)
            counts = Counter(row["witness"]["verdict"] for row in anchor_av.export(folder / name))
            cells = " | ".join(str(counts[verdict]) for verdict in (*VERDICTS, None))
            print(f"| {name} | {len(asked)} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
