"""Time a whole command against lmms-eval's, on the same videos and the same server on loopback.

    python benchmarks/against_lmms_eval.py CLIPS FOLDER PYTHON

PYTHON is that of an environment with lmms-eval 0.7.3, decord, qwen-vl-utils and filelock<3.21.
lmms-eval goes first, and our frames are then made as wide as its own. Caches start empty.
"""

import base64
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from long_video import long_video
from PIL import Image
from runner_speed import ANCHOR, LATENCY, Server

VIDEOS, QUESTIONS, FRAMES, MINUTES, CONCURRENCY = 6, 3, 32, 3, 32
TASK = """\
task: speed
dataset_path: json
dataset_kwargs: {data_files: {test: items.jsonl}}
test_split: test
output_type: generate_until
doc_to_messages: !function task.messages
doc_to_visual: !function task.visual
doc_to_text: question
doc_to_target: answer
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
"""
FUNCTIONS = """\
def visual(doc):
    return [doc["media"]]

def messages(doc):
    parts = [{"type": "video", "url": doc["media"]}, {"type": "text", "text": doc["question"]}]
    return [{"role": "user", "content": parts}]
"""


def prepare(folder: Path, video: Path) -> None:
    items = []
    for number in range(VIDEOS):
        # Other bytes make another video to a cache, which would else decode one for all six.
        copy = folder / f"{number}.mp4"
        remux = ["-i", video, "-c", "copy", "-metadata", f"title={number}", copy]
        subprocess.run(["ffmpeg", "-v", "error", *remux], check=True)
        asked = {"media": str(copy), "options": ["a", "b"], "answer": "b"}
        items += [asked | {"question": f"What is {number}.{n}?"} for n in range(QUESTIONS)]
    (folder / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
    (folder / "task.yaml").write_text(TASK)
    (folder / "task.py").write_text(FUNCTIONS)


def timed(folder: Path, command: list[object]) -> tuple[float, tuple[int, int]]:
    """Return the seconds that a command took, and the size of the frames that it sent."""
    server = Server(LATENCY)
    variables = {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_BASE": server.url,
        "OPENAI_API_KEY": "dummy",
        "ANCHOR_CACHE": tempfile.mkdtemp(dir=folder),
        "HF_HOME": tempfile.mkdtemp(dir=folder),
        "HF_HUB_OFFLINE": "1",
        "HF_DATASETS_OFFLINE": "1",
        "LMMS_IMAGE_ENCODE_FORMAT": "JPEG",
    }
    began = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=os.environ | variables, capture_output=True
    )
    seconds = time.perf_counter() - began
    if done.returncode or len(server.came) != VIDEOS * QUESTIONS:
        sys.exit(f"{command} made {len(server.came)} requests.\n{done.stderr.decode()[-3000:]}")
    parts = json.loads(server.last_body)["messages"][-1]["content"]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    assert len(urls) == FRAMES
    return seconds, Image.open(io.BytesIO(base64.b64decode(urls[0].partition(",")[2]))).size


def main(clips: str, kept: str, python: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        prepare(folder := Path(name), long_video(Path(clips), Path(kept), MINUTES).resolve())
        model = f"model=m,max_frames_num={FRAMES},num_concurrent={CONCURRENCY}"
        peer = ["-m", "lmms_eval", "--model", "openai", "--model_args", model, "--tasks", "speed"]
        theirs, size = timed(folder, [Path(python).absolute(), *peer, "--include_path", folder])
        print(f"lmms-eval: {theirs:.1f} s, with frames of {size}.")
        same = ["--frames", FRAMES, "--max-side", max(size), "--concurrency", CONCURRENCY]
        run = [*ANCHOR, "run", "items.jsonl", "-m", "openai/m", "--audio", "none", *same]
        for out in ("first", "second", "third"):
            ours, sent = timed(folder, [*run, "--protocol", "answer", "-o", out])
            print(f"anchor: {ours:.1f} s, with frames of {sent}: {theirs / ours:.1f}x.")


if __name__ == "__main__":
    main(*sys.argv[1:])
