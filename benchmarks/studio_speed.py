"""How quickly the studio opens a large data set, and saves for a whole team at once.

python benchmarks/studio_speed.py CLIPS FOLDER [--items N] [--minutes N] [--clients N] [--saves N]
    [--replies N]

The studio runs as the real command. Opening is timed from the command's start until Chromium, which
is running already, has shown the queue and then an item with a video that can be played. The
baselines, in the same run: `anchor check`, which reads the source as a start without an index must;
and a bare FastAPI server that only writes each body to a file and syncs it. Needs `ffmpeg` and
`chromium` on the path. The video, the scored run and the media cache are kept in FOLDER, and used
again. The video's sound has seams, so the very first start also waits for a proxy to be made.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from long_video import long_video
from playwright.sync_api import Browser, Page, sync_playwright
from scoring_speed import make_run, score

_ANCHOR = [sys.executable, "-c", "from anchor_av.cli import main; main()"]
# Seconds between one client's saves: none at all, and about what autosave leaves.
_PAUSES = {"back to back": 0.0, "each about twice a second": 0.5}


def write_items(path: Path, video: Path, count: int, minutes: int) -> None:
    chance = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            start = chance.uniform(0, 60 * minutes - 30)
            boxes = [
                {"seconds": start + key, "xyxy": [chance.random() / 2, 0.1, 0.6, 0.9], "track": 0}
                for key in range(10)
            ]
            step = {"cue": "visual", "spans": [[start, start + 9]], "boxes": boxes}
            item = {"id": f"q{number}", "media": video.name, "question": f"What is seen {number}?"}
            print(json.dumps(item | {"reference": [step] * 3, "labelled_by": "model"}), file=file)


@contextmanager
def running(command: list[str]) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """A server, with the host and port that it prints."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout
            yield child, child.stdout.readline().strip().removeprefix("http://")
        finally:
            child.kill()


def call(connection: HTTPConnection, route: str, body: object = None, method: str = "PUT") -> Any:
    sent = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json"}
    connection.request(method if sent else "GET", f"/api/{route}", sent, headers)
    response = connection.getresponse()
    if response.status != 200:
        sys.exit(f"{route}: {response.status} {response.read()!r}")
    return json.load(response)


def until(page: Page, selector: str) -> None:
    """Playwright's own waiting looks less and less often, which would be timed too."""
    page.evaluate(
        """async (selector) => {
          for (const began = Date.now(); !document.querySelector(selector); ) {
            if (Date.now() - began > 1_800_000) throw new Error(`Never shown: ${selector}`);
            await new Promise((wake) => setTimeout(wake, 5));
          }
        }""",
        selector,
    )


def opening(browser: Browser, command: list[str]) -> list[float]:
    """Seconds until the server answers, the list is shown, and its first item can be played."""
    with closing(browser.new_page(viewport={"width": 1280, "height": 720})) as page:
        moments = [time.perf_counter()]
        with running(command) as (_, address):
            moments.append(time.perf_counter())
            page.goto(f"http://{address}", wait_until="commit")
            until(page, "tbody a")
            moments.append(time.perf_counter())
            page.evaluate("document.querySelector('tbody a').click()")
            until(page, 'body:has(.player[aria-busy="false"]) [aria-label="Play"]:enabled')
            moments.append(time.perf_counter())
    return [moment - moments[0] for moment in moments[1:]]


def save_together(
    address: str, entries: list[Any], saves: int, pause: float
) -> tuple[list[float], list[tuple[str, int, Any]]]:
    """Each save's seconds, and every version that was acknowledged."""
    seconds, acknowledged = [], []

    def client(entry: Any) -> None:
        chance = random.Random(entry["id"])
        with closing(HTTPConnection(address)) as connection:
            for _ in range(saves):
                time.sleep(chance.uniform(0, 2 * pause))
                change = os.urandom(8).hex()
                document = entry["document"] | {"answer": change}
                body = {"base": entry["revision"], "change": change, "document": document}
                began = time.perf_counter()
                saved = call(connection, f"document?id={entry['id']}", body)
                seconds.append(time.perf_counter() - began)
                entry["revision"] = saved.get("revision", 0)
                acknowledged.append((entry["id"], entry["revision"], document))

    with ThreadPoolExecutor(len(entries)) as pool:
        list(pool.map(client, entries))
    return seconds, acknowledged


def serve_bare(folder: Path) -> None:
    import uvicorn
    from fastapi import FastAPI, Response

    from anchor_av.studio.serving import Address

    app = FastAPI()

    @app.put("/api/document")
    def save(id: str, body: dict[str, Any]) -> Response:
        text = json.dumps(body)
        with (folder / f"{id}.json").open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        return Response(text)

    @app.get("/api/session")
    def session() -> dict[str, str]:
        return {}

    folder.mkdir(exist_ok=True)
    listener = Address("127.0.0.1", 0).listen()
    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def time_opening(browser: Browser, name: str, data: Path) -> float:
    first, *later = (opening(browser, studio_on(data)) for _ in range(4))
    serves, lists, plays = map(median, zip(*later, strict=True))
    print(
        f"{name}: first start {first[-1]:.2f} s. Later, median of three: the server answers at "
        f"{serves:.2f} s, the list shows at {lists:.2f} s, and an item plays at {plays:.2f} s."
    )
    return plays


def time_checking(source: Path, indexed: float) -> None:
    began = time.perf_counter()
    subprocess.run([*_ANCHOR, "check", str(source)], check=True, capture_output=True)
    reading = time.perf_counter() - began
    print(
        f"Target: under 2 s. `anchor check` takes {reading:.2f} s; ratio {reading / indexed:.1f}."
    )


def studio_on(data: Path) -> list[str]:
    return [*_ANCHOR, "studio", str(data), "--port", "0", "--no-browser"]


def scored_run(folder: Path, replies: int) -> Path:
    if not ((run := folder / f"run-{replies}") / "report.html").exists():
        shutil.rmtree(run, ignore_errors=True)
        make_run(run, replies)
        score(run)
    return run


def time_saving(studio: list[str], bare: list[str], clients: int, saves: int) -> None:
    acknowledged = []
    for name, pause in _PAUSES.items():
        with running(studio) as (_, address), closing(HTTPConnection(address)) as connection:
            entries = [call(connection, f"document?id=q{n}") for n in range(clients)]
            ours, kept = save_together(address, entries, saves, pause)
        acknowledged += kept
        with running(bare) as (_, address), closing(HTTPConnection(address)) as connection:
            call(connection, "session")
            theirs, _ = save_together(address, entries, saves, pause)
        own, base = (1000 * quantiles(each, n=20)[-1] for each in (ours, theirs))
        print(
            f"{clients} clients, {name}: 95th percentile {own:.0f} ms (target: under 100); "
            f"bare server {base:.0f} ms; ratio {own / base:.1f}."
        )
    with running(studio) as (_, address), closing(HTTPConnection(address)) as connection:
        lost = sum(
            call(connection, f"revision?id={id}&revision={revision}")["document"] != document
            for id, revision, document in acknowledged
        )
    print(f"After the server was killed: {lost} of {len(acknowledged)} saves lost.")
    sys.exit(bool(lost))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path)
    parser.add_argument("folder", type=Path)
    sizes = {"items": 10_000, "minutes": 114, "clients": 26, "saves": 30, "replies": 10_000}
    for name, usual in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=usual)
    parser.add_argument("--bare", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.bare:
        return serve_bare(given.folder / "bare")
    os.environ["ANCHOR_CACHE"] = str(given.folder.resolve() / "cache")
    source = given.folder / "studio-items.jsonl"
    video = long_video(given.clips, given.folder, given.minutes)
    write_items(source, video, given.items, given.minutes)
    shutil.rmtree(f"{source}.studio", ignore_errors=True)
    run = scored_run(given.folder, given.replies)
    with sync_playwright() as playwright:
        flags = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        time_checking(source, time_opening(browser, f"{given.items:,} items", source))
        time_opening(browser, f"A run of {given.replies:,} replies", run)
    bare = [sys.executable, *sys.argv, "--bare"]
    return time_saving(studio_on(source), bare, given.clients, given.saves)


if __name__ == "__main__":
    main()
