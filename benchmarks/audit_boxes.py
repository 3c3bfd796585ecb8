"""The processor time to audit one reply, by the number of boxes that it cites.

Usage: python benchmarks/audit_boxes.py [BOXES...]

The clip is a probe of 16 s, sent as 32 frames. The boxes are scattered over the left half of the
picture and over a span of 6 s. Each audit has 18 trials, answered at once by a loopback server.
"""

import logging
import random
import sys
import tempfile
import time
from pathlib import Path

import anchor_av

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.runs import reply
from support.server import Server


def main(*counts: str) -> None:
    logging.getLogger("anchor_av").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        config = Path(scratch, "anchor.toml")
        config.write_text(f'[models."openai/m"]\nbase_url = "{server.url}"')
        items = anchor_av.synth_probe(Path(scratch, "probe"), 1, tasks=["colour"], seconds=16)
        settings = anchor_av.Settings(audio="none")
        for count in map(int, counts or (1, 50, 200, 800)):
            chance, run = random.Random(0), Path(scratch, str(count))
            corners = [(chance.randrange(450), chance.randrange(950)) for _ in range(count)]
            boxes = (
                f"[{x}, {y}, {x + 40}, {y + 40}] at {chance.uniform(1, 7):.1f}s" for x, y in corners
            )
            server.models["m"] = reply(seen="1s - 7s", box="\n- Box: ".join(boxes))
            anchor_av.run(items, "openai/m", run, settings=settings, config=config)
            started = time.process_time()
            anchor_av.audit(run, repeats=3, config=config)
            print(f"{count} boxes: {time.process_time() - started:.1f} s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
