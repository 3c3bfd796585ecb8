"""Benchmarks by name, with the real client against a hub on loopback.

The client fixes its endpoint on import, so it runs in a process of its own.
"""

import io
import json
import os
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest

import anchor_av
from support.clips import write_clip
from support.hub import sent
from support.loopback import Loopback
from support.server import completion

COMMIT = "c" * 40
CLIENT = """
import contextlib, io, json, os, sys
from anchor_av.cli import main

for line in sys.stdin:
    folder, *sys.argv[1:] = json.loads(line)
    os.chdir(folder)
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    print(json.dumps([status, said.getvalue()]), flush=True)
"""
MODEL = 'def model(request):\n    return "Visual Cue:\\n- Timeframe: 1s - 2s\\nFinal Answer: A"\n'
FILLER = os.urandom(300_000)


class Hub(Loopback):
    """Serves `files[repository][name]`, and `github[name]` for any repository there."""

    def serve(self, method, path, headers, raw):
        path = unquote(urlsplit(path).path)
        if self.budget <= 0:
            return sent(400)
        if found := re.fullmatch(r"/github/[^/]+/[^/]+/[0-9a-f]{40}/(.+)", path):
            return sent(200, self.github[found[1]]) if found[1] in self.github else sent(404)
        name, action, file = re.search(
            r"datasets/([^/]+/[^/]+)/?(\w*)(?:/\w+/?)?(.*)", path
        ).groups()
        if (files := self.files.get(name)) is None:
            return sent(403, code="GatedRepo")
        if action != "resolve":
            tree = [{"type": "file", "path": n, "size": len(files[n]), "oid": "0"} for n in files]
            return sent(
                200, json.dumps(tree if action == "tree" else {"id": name, "sha": COMMIT}).encode()
            )
        start, end = map(int, re.findall(r"\d+", headers.get("range", f"0-{len(files[file])}")))
        body = files[file][start : end + 1]
        self.budget -= len(body) * (method == "GET")
        return sent(206 if "range" in headers else 200, body, commit=COMMIT)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    home, server = tmp_path_factory.mktemp("hub"), Hub()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": server.origin,
        "ANCHOR_GITHUB_ENDPOINT": f"{server.origin}/github",
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ANCHOR_CACHE": str(home / "cache"),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        server,
        subprocess.Popen([sys.executable, "-c", CLIENT], env=environment, **pipes) as child,
    ):
        server.files, server.github, server.home = {}, {}, home

        def anchor(*words, budget=10**9):
            Path("mine.py").write_text(MODEL)
            server.budget = budget
            print(json.dumps([str(Path.cwd()), *words]), file=child.stdin, flush=True)
            status, said = json.loads(child.stdout.readline())
            return SimpleNamespace(status=status, said=said, bytes=budget - server.budget)

        yield server, anchor


@pytest.fixture
def video(clip):
    return Path(clip).read_bytes()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def kept(server, name):
    return sorted(p.name for p in server.home.glob(f"assets/*/{name}/*/media/**/*") if p.is_file())


def test_a_sample_downloads_only_its_members_resumes_and_then_works_offline(client, data, video):
    server, anchor = client
    for name in ("test.csv", "gsub_test.json"):
        server.github[f"datasets/nextgqa/{name}"] = (data / "next-gqa" / name).read_bytes()
    videos = json.loads(server.github["datasets/nextgqa/gsub_test.json"])
    members = {f"../../NExTVideo/{name}.mp4": video + FILLER for name in videos}
    server.files["lmms-eval/NExTQA"] = {"videos.zip": zipped(members)}
    command = ("run", "nextgqa", "-m", "mine.py:model", "--sample", "3", "-o", "run")

    dry = anchor(*command, "--dry-run")
    assert re.search(r"3 media files, [\d.]+ [kM]B in all, would be downloaded", dry.said)
    assert dry.bytes < 20_000
    broken = anchor(*command, budget=len(video) + 350_000)
    assert (broken.status, "the same command goes on" in broken.said) == (2, True)
    assert len(kept(server, "next-gqa")) in (1, 2)
    resumed = anchor(*command)
    assert (resumed.status, "Acc@GQA" in resumed.said) == (0, True), resumed.said
    assert resumed.bytes < 2.1 * len(video + FILLER)
    assert len(kept(server, "next-gqa")) == 3
    assert not list(server.home.glob("assets/*/*/NExTVideo"))
    assert anchor(*command[:-1], "offline", budget=0).status == 0
    assert "next-gqa@63772e0" in Path("run/report.html").read_text()


def test_a_tar_in_parts_gives_a_video_and_its_subtitles_at_the_first_commit(client, data, video):
    server, anchor = client
    records = json.loads((data / "longvideobench/include_frame_idx.json").read_text())
    first = records[0] | {"starting_timestamp_for_subtitles": 0}
    tar = tarred({"videos/other.mp4": FILLER * 3, f"videos/{first['video_path']}": video})
    said = json.dumps([{"timestamp": [1.0, 2.0], "text": "Hello there."}]).encode()
    server.files["longvideobench/LongVideoBench"] = files = {
        "lvb_val.json": json.dumps([first, *records[1:]]).encode(),
        "videos.tar.part.aa": tar[:902_000],
        "videos.tar.part.ab": tar[902_000:],
        "subtitles.tar.gz": tarred({f"subtitles/{first['subtitle_path']}": said}, "w:gz"),
    }
    done = anchor("download", "longvideobench", "--limit", "1")
    assert (done.status, done.bytes < len(FILLER) + len(video)) == (0, True), done.said
    files["lvb_val.json"] = b"[]"
    done = anchor(
        "run", "longvideobench", "-m", "mine.py:model", "--limit", "1", "-o", "run", budget=0
    )
    assert done.status == 0, done.said
    assert "Hello there." in next(anchor_av.export("run"))["shown"]["prompt"]


def test_what_cannot_be_downloaded_gets_one_message_and_a_suite_goes_on(client, data, video):
    server, anchor = client
    server.github["data/highlight_val_release.jsonl"] = (
        data / "qvhighlights/highlight_val_release.jsonl"
    ).read_bytes()
    server.github["qa.json"] = (data / "daily-omni/qa.json").read_bytes()
    names = [record["video_id"] for record in json.loads(server.github["qa.json"])]
    server.files["liarliar/Daily-Omni"] = {f"Videos/{n}/{n}_video.mp4": video for n in names}
    asking = ("-m", "mine.py:model", "--limit", "2", "-o", "out")

    unhosted = anchor("run", "qvhighlights", *asking)
    (line,) = [line for line in unhosted.said.splitlines() if "Downloading" not in line]
    assert re.search(r"qvhilights_videos.tar.gz\. Put the files under \S+media, or", line)
    assert "is gated. Accept its terms" in anchor("run", "videomme", *asking).said
    assert "Sign the licence" in anchor("run", "ego4d", *asking).said

    write_clip("AB123.mp4")
    Path("moments.txt").write_text("AB123 1.0 3.0##a bar moves.\n")
    done = anchor("suite", "daily-omni", "qvhighlights", "moments.txt", *asking)
    assert done.status == 1
    assert "qvhighlights: Not run." in done.said
    assert re.search(
        r"daily-omni +moments\nModel +Avg +mIoU\n.*\nmine.py:model +\S+% +50.0%", done.said
    )


def test_a_suites_limit_on_cost_holds_for_all_its_benchmarks_together(server, clip):
    usage = {"prompt_tokens": 10, "completion_tokens": 20}
    server.models["m"] = completion("Final Answer: A", usage=usage)
    prices = "prices = { input = 0, output = 10000 }\nmax_tokens = 20"
    Path("anchor.toml").write_text(f'[models."openai/m"]\n{prices}\n')
    for name in "ab":
        rows = (
            {"media": "clip.mp4", "question": f"{name}{n}?", "options": ["x", "y"], "answer": "x"}
            for n in range(9)
        )
        Path(f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    one = anchor_av.run("a.jsonl", "openai/m", "alone").value("usage", "Cost ($)")
    report = anchor_av.suite(["a.jsonl", "b.jsonl"], "openai/m", "out", max_cost=1.5 * one)
    assert report.value("suite", "a Correct") == 1
    assert not report.complete
    assert 9 + 9 < len(server.requests) <= 9 + 13


def test_the_list_has_all_and_says_which_were_never_checked(anchor):
    rows = {row["Name"]: row for row in anchor_av.list_benchmarks().rows("benchmarks")}
    assert len(rows) == 28
    never = {name for name, row in rows.items() if row["Checked against"].startswith("Never")}
    assert never == {"art", "ego4d", "maverix", "mvbench", "v-star", "video-mme", "worldsense"}
    assert "next-gqa: Answers" in anchor("list").out
