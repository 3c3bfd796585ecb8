"""`hf://` addresses, against a hub on loopback. The client fixes its endpoint on import, so it
runs in a process of its own."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest

from support.hub import sent
from support.loopback import Loopback
from support.tables import write_parquet

COMMITS = {"main": "a" * 40, "v1": "b" * 40}
CLIENT = """
import json, sys
from huggingface_hub import hf_hub_download
from anchor_av import DataError
from anchor_av.benchmarks.registry import read_dataset

for line in sys.stdin:
    address, download = json.loads(line)
    if download:
        hf_hub_download("lab/set", download, repo_type="dataset")
    try:
        read = read_dataset(address)
        said = "".join(map(str, read.problems))
        found = [(item.question, item.id not in read.unavailable) for item in read.items]
    except DataError as error:
        said, found = str(error), None
    print(json.dumps([found, said]), flush=True)
"""


class Hub(Loopback):
    down = False

    def serve(self, method, path, headers, raw):
        path = unquote(urlsplit(path).path)
        if self.down:
            return sent(503)
        if "/lab/gated" in path:
            return sent(403, code="GatedRepo")
        if "/datasets/lab/set" not in path:
            return sent(404, code="RepoNotFound")
        _, action, revision, name = [*path.partition("/lab/set")[2].split("/", 3), "", "", ""][:4]
        commit = COMMITS.get(revision or "main", revision)
        if commit not in self.files:
            return sent(404, code="RevisionNotFound")
        files = self.files[commit]
        if action == "resolve":
            self.asked.add(name)
            return sent(200, files[name], commit=commit)
        listing = [{"type": "file", "path": n, "size": len(files[n]), "oid": "0"} for n in files]
        body = listing if action == "tree" else {"id": "lab/set", "sha": commit}
        return sent(200, json.dumps(body).encode())


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    home = tmp_path_factory.mktemp("hub")

    def shard(question):
        rows = [["video", "question"], [f"clips/{question}.mp4", question]]
        return write_parquet(rows, home / "shard.parquet").read_bytes()

    server = Hub()
    server.asked = set()
    server.files = {
        COMMITS["main"]: {
            "README.md": b"# Set",
            "clips/zero.mp4": b"media",
            "data/test-00000-of-00002.parquet": shard("zero"),
            "data/test-00001-of-00002.parquet": shard("one"),
            "data/train-00000-of-00001.parquet": shard("train"),
            "hard/test-00000-of-00002.parquet": shard("hard"),
            "hard/test-00001-of-00002.parquet": shard("harder"),
        },
        COMMITS["v1"]: {"dataset_infos.json": b"{}", "old.csv": b"video,question\na.mp4,old\n"},
    }
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {
        "HF_ENDPOINT": server.origin,
        "HF_HOME": str(home),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ANCHOR_CACHE": str(home / "cache"),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        server,
        subprocess.Popen([sys.executable, "-c", CLIENT], env=environment, **pipes) as client,
    ):

        def read(address, download=None, down=False):
            server.down, server.asked = down, set()
            print(json.dumps([f"hf://{address}", download]), file=client.stdin, flush=True)
            found, said = json.loads(client.stdout.readline())
            return SimpleNamespace(found=found and dict(found), said=said, asked=server.asked)

        yield read


def test_several_splits_are_named_and_none_is_downloaded(hub):
    read = hub("datasets/lab/set")
    assert read.said.splitlines()[1:] == [
        "  hf://datasets/lab/set/data/test-*.parquet",
        "  hf://datasets/lab/set/data/train-00000-of-00001.parquet",
        "  hf://datasets/lab/set/hard/test-*.parquet",
    ]
    assert read.asked == set()


def test_only_the_named_table_is_fetched_and_its_media_is_found_once_downloaded(hub):
    assert list(hub("datasets/lab/set/data/train-00000-of-00001.parquet").found) == ["train"]
    read = hub("datasets/lab/set/data/test-*.parquet")
    assert read.found == {"zero": False, "one": False}
    assert read.asked == {f"data/test-0000{n}-of-00002.parquet" for n in range(2)}
    assert f"hf download lab/set --repo-type dataset --revision {COMMITS['main']}" in read.said
    again = hub("datasets/lab/set/data/test*", download="clips/zero.mp4")
    assert again.found == {"zero": True, "one": False}


def test_a_revision_with_one_table_needs_no_path(hub):
    assert list(hub("datasets/lab/set@v1").found) == ["old"]


def test_a_table_that_was_read_once_is_read_without_the_hub(hub):
    assert list(hub("datasets/lab/set/hard/").found) == ["hard", "harder"]
    assert list(hub("datasets/lab/set/hard", down=True).found) == ["hard", "harder"]
    assert "cannot be reached" in hub("datasets/lab/other", down=True).said


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("lab/set", "write the address as hf://datasets/ORG/NAME"),
        ("datasets/lab/other", "no such data set"),
        ("datasets/lab/gated", "Accept its terms"),
        ("datasets/lab/set@v9", "no such revision"),
        ("datasets/lab/set/easy", "Name one of these:\n  hf://datasets/lab/set/data/test-*"),
    ],
)
def test_a_wrong_address_says_what_is_wrong(address, cause, hub):
    assert cause in hub(address).said
