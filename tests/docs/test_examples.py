"""Every example in the manual is run, in its page's order, or else at least parsed."""

import re
import signal
from contextlib import ExitStack
from glob import glob

import pytest

import anchor_av
from anchor_av.studio.serving import Studio
from support import art_voices
from support.manual import PAGES, anyone, examples, stand_in
from support.manual_inputs import provide
from support.openai_service import OpenAIService
from support.reference import commands
from support.studio import Caller

# These have tests of their own, which run them as printed.
ELSEWHERE = {"docs/own-benchmark.md", "docs/python.md", "docs/plugins.md", "docs/extending.md"}
# What a command with such words would need.
NOT_RUN = {
    r"--ray ": "a cluster",
    r"hf://|next-gqa|next-qa|qvhighlights": "the Hub",
    r"--host 0\.0\.0\.0$": "a network",
    r"=COLUMN": "the real file's columns",
    r"^drive train (?!.*--dry-run)|hf/driver/": "hours of training",
    r"--segmenter hf/|^drive .*hf/Hugging": "minutes with real models",
}
# Two shards stand for a Slurm array.
TASK = "$SLURM_ARRAY_TASK_ID"


def smaller(words):
    """The same command on little data, and with nothing that opens a window or a large model."""
    line = " ".join(words)
    words = ["2" if words[at - 1] == "-n" else word for at, word in enumerate(words)]
    more = {
        "drive synth": ["--scale", "0.1", "--frames", "1", "--workers", "1"],
        "build ground": ["--segmenter", "none"],
        "build questions": ["--min-scene-seconds", "1", "--task", "STL"],
        "studio": ["--port", "0", "--no-browser"],
    }
    return words + next((added for start, added in more.items() if line.startswith(start)), [])


def finish_one(studio):
    with Caller(studio.url) as caller:
        if caller.read("session")["mode"] in ("items", "driving"):
            caller.edit(caller.read("queue")["rows"][0]["id"], finish=True)


@pytest.fixture
def lent(monkeypatch):
    """A person at each studio, and voices that need no download."""
    serve = anchor_av.serve_studio

    def attended(*arguments, **options):
        studio = serve(*arguments, **options)
        finish_one(studio)
        return studio

    monkeypatch.setattr(anchor_av, "serve_studio", attended)
    monkeypatch.setattr(Studio, "wait", lambda studio: None)
    art_voices.hum(monkeypatch)
    before = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, before)


@pytest.mark.parametrize("page", [p for p in PAGES if p not in ELSEWHERE and any(examples(p))])
def test_a_pages_examples_work(page, anchor, server, lent, monkeypatch):
    stand_in(page, server)
    names = {}
    with ExitStack() as stack:
        for example in examples(page):
            if isinstance(example, str):
                for name in re.findall(r'"([^"]+)"', example):
                    provide(name)
                exec(example.replace('"long", 6', '"long", 2').replace("=600", "=30"), names)
                continue
            line = " ".join(example)
            if "--batch" in example:
                service = stack.enter_context(OpenAIService(anyone))
                monkeypatch.setenv("OPENAI_BASE_URL", service.url)
            if any(re.search(pattern, line) for pattern in NOT_RUN):
                parse(example)
                continue
            for words in shell(smaller(example)):
                done = anchor(*words)
                assert done.status == 0, f"anchor {line}\n{done.err}{done.out}"


def shell(words):
    """The commands that a shell would make of a line, once their inputs are there."""
    for at, word in enumerate(words):
        if words[at - 1] not in ("-o", "-m"):
            provide(word)
    if TASK in " ".join(words):
        return [[word.replace(TASK, n).replace("/8", "/2") for word in words] for n in "12"]
    return [[found for word in words for found in sorted(glob(word)) or [word]]]  # noqa: PTH207


def parse(words):
    name = max(name for name in commands() if f"anchor {' '.join(words)} ".startswith(f"{name} "))
    commands()[name].make_context(name, words[name.count(" ") :])
