"""Which items a command takes, and what one step's files tell the next."""

from pathlib import Path

import pytest

import anchor_av
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.media.sound import encode_wav
from support.clips import tone
from support.runs import item, reply, rows, write_items
from support.studio import serving

RUN = ("run", "items.jsonl", "-m", "openai/m", "-o", "run")


@pytest.fixture
def tagged(server, clip):
    server.models["m"] = reply()
    write_items(
        item("a", tags={"split": "test", "scene_count": 2, "kind": ["Sport", "news"]}),
        item("b", tags={"split": "train", "scene_count": 2}),
        item("c", tags={"split": "validation", "kind": "film"}),
    )


@pytest.mark.parametrize(
    ("tags", "taken"),
    [
        (["split=TEST", "Split=validation"], "ac"),
        (["Scene count=2", "split=train", "split=validation"], "b"),
        (["kind=sport"], "a"),
    ],
)
def test_tags_choose_the_items(anchor, tagged, tags, taken):
    assert anchor(*RUN, *(f"--tag={tag}" for tag in tags)).status == 0
    assert "".join(row["item"] for row in rows()) == taken


@pytest.mark.parametrize(
    ("tags", "message"),
    [
        (["split"], "is not KEY=VALUE"),
        (["part=test"], "The tags are: kind, scene_count, split."),
        (["split=test", "split=trian"], "split=trian. Its values are: test, train, validation."),
        (["split=test", "kind=film"], "at once"),
    ],
)
def test_a_tag_that_chooses_nothing_is_refused(anchor, server, tagged, tags, message):
    refused = anchor(*RUN, *(f"--tag={tag}" for tag in tags))
    assert (refused.status, server.requests) == (2, [])
    assert message in refused.err


def test_an_imported_benchmark_keeps_its_protocol(server, clip):
    server.models["m"] = "Final Answer: B"
    write_items(item("a", protocol="answer"), item("b", protocol="answer"), path="first.jsonl")
    assert not anchor_av.import_items("first.jsonl", "items.jsonl").problems
    anchor_av.run("items.jsonl", "openai/m", "run")
    anchor_av.run("items.jsonl", "openai/m", "other", protocol="grounded")
    assert [rows(run)[0]["protocol"] for run in ("run", "other")] == ["answer", "grounded"]


def test_a_file_of_mixed_protocols_takes_neither(clip):
    mixed = read_dataset(write_items(item("a", protocol="answer"), item("b", protocol="art")))
    assert mixed.protocol == "grounded"
    assert "different protocols (answer, art)" in str(*mixed.problems)
    (problem,) = read_dataset(write_items(item("a", protocol=[1]), item("b"))).problems
    assert (problem.line, problem.severity) == (1, "error")


@pytest.mark.parametrize(
    ("table", "doubted"),
    [
        ("audio,question,answer\na.wav,Is it a dog?,Yes\na.wav,Is it a cat?,no\n", True),
        ("audio,question,answer,question_in_media\na.wav,Is it a dog?,Yes,false\n", False),
        ("audio,question,answer\na.wav,Is it a dog?,Yes\na.wav,What is it?,a dog\n", False),
    ],
)
def test_yes_or_no_on_recordings_may_be_spoken(table, doubted):
    Path("a.wav").write_bytes(encode_wav(tone(1)))
    Path("table.csv").write_text(table)
    checked = anchor_av.check("table.csv")
    assert (checked.complete, "will be sent as text" in repr(checked)) == (True, doubted)


def test_a_source_with_a_workspace_points_to_the_export(anchor, clip):
    write_items(item())
    with serving("items.jsonl"):
        pass
    advice = "anchor export items.jsonl.studio -o refined.jsonl"
    source, workspace = anchor("check", "items.jsonl"), anchor("check", "items.jsonl.studio")
    assert (source.status, workspace.status) == (0, 2)
    assert advice in source.err
    assert advice in workspace.err
    assert f"inside it: {Path('.', 'items.jsonl')}" in anchor("check", ".").err
