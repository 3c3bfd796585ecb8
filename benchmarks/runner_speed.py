"""Whole commands against a server on loopback: throughput, resuming, shared decoding and memory.

    python benchmarks/runner_speed.py CLIPS FOLDER [--only rate|resume|sharing|memory]

CLIPS holds the real clips, and FOLDER keeps the long videos made of them. `sharing` needs the
`bench` group. Every command starts with an empty cache.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from long_video import long_video

ANCHOR = [sys.executable, "-c", "from anchor_av.cli import main; main()"]
REPLY = "1. Visual Cue:\n- Timeframe: 1s - 2s\n- Description: A bird lands.\nFinal Answer: B"
OK = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
LATENCY, CONCURRENCY, REQUESTS = 0.5, 64, 2000


class Server:
    """Answers everything after `latency` seconds, and notes when each request came and went."""

    def __init__(self, latency: float) -> None:
        self.latency, self.came, self.went = latency, [], []
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", backlog=1024, limit=2**24)
        )
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def _serve(self, reader, writer) -> None:
        body = json.dumps({"choices": [{"message": {"content": REPLY}}]}).encode()
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                if head.startswith(b"get "):
                    writer.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                    continue
                length = int(head.split(b"content-length:")[1].split()[0])
                self.last_body = await reader.readexactly(length)
                self.came.append(time.perf_counter())
                await asyncio.sleep(self.latency)
                writer.write(OK % (len(body), body))
                self.went.append(time.perf_counter())


class Bench:
    """A folder with items, in which `anchor run` is timed."""

    def __init__(self, folder: str, media: Path, count: int, latency: float = 0, **fields) -> None:
        self.folder, self.server = Path(folder), Server(latency)
        usual = {"media": str(media.resolve()), "options": ["a", "b", "c"], "answer": "b", **fields}
        lines = (json.dumps({"question": f"What is {n}?", **usual}) for n in range(count))
        (self.folder / "items.jsonl").write_text("\n".join(lines))
        (self.folder / "anchor.toml").write_text(
            '[models."openai/m"]\ninputs = ["text", "image", "audio"]'
        )

    def run(self, *options: object, watch: bool = False) -> float:
        """Seconds. With `watch`, `peak` becomes the most MB that all its processes held."""
        command = [*ANCHOR, "run", "items.jsonl", "-m", "openai/m", "-o", "run", *map(str, options)]
        variables = {
            "OPENAI_BASE_URL": self.server.url,
            "OPENAI_API_KEY": "dummy",
            "ANCHOR_CACHE": str(self.folder / "cache"),
        }
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.began, self.peak = time.perf_counter(), 0.0
        process = psutil.Popen(command, cwd=self.folder, env=os.environ | variables, **quiet)
        while watch and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                self.peak = max(self.peak, sum(each.memory_info().rss for each in family) / 1e6)
            time.sleep(0.1)
        if status := process.wait():
            raise SystemExit(f"anchor run {options} ended with status {status}.")
        return time.perf_counter() - self.began


def rate(clips: Path, video) -> None:
    for title, options in (
        ("Text", ["--condition", "blind"]),
        ("Four frames", ["--audio", "none"]),
    ):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(folder, clips / "cockatoo.mp4", REQUESTS, LATENCY, segment=[0, 2])
            whole = bench.run("--concurrency", CONCURRENCY, *options)
        asking, ideal = (
            bench.server.went[-1] - bench.server.came[0],
            REQUESTS * LATENCY / CONCURRENCY,
        )
        print(
            f"{title}: {len(bench.server.came)} requests in {asking:.1f} s, {ideal / asking:.0%} "
            f"of the ideal rate. With start-up, scoring and the report: {whole:.1f} s."
        )


def resume(clips: Path, video) -> None:
    def timed(command: list[str]) -> float:
        began = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - began

    bare, helped = (
        min(timed(command) for _ in range(5))
        for command in ([sys.executable, "-c", "pass"], [*ANCHOR, "--help"])
    )
    print(f"anchor --help: {helped:.2f} s, {helped / bare:.0f} times Python's own start.")
    with tempfile.TemporaryDirectory() as folder:
        steps = [{"cue": "visual", "spans": [[1, 2]]}]
        bench = Bench(folder, clips / "cockatoo.mp4", 10_000, segment=[0, 2], reference=steps)
        first = bench.run("--audio", "none")
        again = min(bench.run("--audio", "none") for _ in range(3))
    calls = len(bench.server.came) - 10_000
    print(
        f"10,000 replies: {first:.1f} s. The same command again: {again:.1f} s and {calls} calls."
    )


def sharing(clips: Path, video) -> None:
    from frame_speed import peers, spread

    path = video(10)
    boxes = [{"seconds": t, "xyxy": [0.1, 0.1, 0.5, 0.5]} for t in (200, 230)]
    steps = [{"cue": "visual", "spans": [[200, 230]], "boxes": boxes}]
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(folder, path, 4, reference=steps)
        whole = bench.run("--protocol", "anchor", "--condition", "cue-removal")
    asking = bench.server.went[-1] - bench.began
    # Four questions, in five parts of 60 frames, under the four conditions that have pictures.
    parts = [spread(600, 300)[first : first + 60] for first in range(0, 300, 60)]
    decode = peers()["torchcodec approximate, one reader on all cores"]
    decode(path, parts[0][:1])
    began = time.perf_counter()
    for times in parts * 16:
        decode(path, times)
    peer = time.perf_counter() - began
    print(
        f"torchcodec, decoding for each request: {peer:.0f} s. From our command's start "
        f"to its last reply: {asking:.1f} s ({peer / asking:.1f}x); "
        f"to its end: {whole:.1f} s ({peer / whole:.1f}x)."
    )


def memory(clips: Path, video) -> None:
    for minutes in (11, 114):
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(folder, video(minutes), 2)
            seconds = bench.run("--protocol", "anchor", watch=True)
        print(f"{minutes} minutes: {bench.peak:.0f} MB in all processes, {seconds:.0f} s.")


def main() -> None:
    measures = {each.__name__: each for each in (rate, resume, sharing, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clips", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=measures)
    arguments = parser.parse_args()
    for name, measure in measures.items():
        if arguments.only in (None, name):
            measure(arguments.clips, partial(long_video, arguments.clips, arguments.folder))


if __name__ == "__main__":
    main()
