import json
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.core.digests import digest
from support.clips import tone, write_clip
from support.runs import fair_judge, item, reply, rows, write_items
from support.server import Raw


@pytest.fixture
def run(server):
    """Nine items on four clips, of which one is silent and one is missing."""
    for number in range(3):
        write_clip(f"{number}.mp4", sound=tone(4, hertz=300 * number) if number else None)
    write_items(*(item(str(number), media=f"{number % 4}.mp4") for number in range(9)))
    server.models |= {
        "m": lambda request: reply("ABC"[int(digest(request.raw), 16) % 3]),
        "j": fair_judge,
        "transcriber": lambda request: Raw(
            200,
            {
                "text": "",
                "segments": [{"start": 0, "end": 1, "text": digest(request.sound.tobytes())}],
            },
        ),
    }

    def run(out, shard=None, limit=None, **settings):
        return anchor_av.run(
            "items.jsonl",
            "openai/m",
            out,
            judges="openai/j",
            conditions=["full", "swapped-audio"],
            settings=Settings(transcriber="openai/w", **settings),
            shard=shard,
            limit=limit,
        )

    return run


def timeless(run):
    return json.loads(json.dumps(rows(run)), object_hook=lambda o: o | {"latency_seconds": 0})


def test_merged_shards_equal_one_run_and_resume_as_one(run, server, anchor):
    whole = run("whole")
    parts = [run(f"part{number}", (number, 3)) for number in (1, 2, 3)]
    assert "shard 2 of 3" in " ".join(parts[1].notices)
    assert [row["item"] for row in rows("part2") if row["condition"] == "full"] == ["1", "5"]
    calls = len(server.requests)
    for _ in range(2):
        assert anchor("merge", "part3", "part1", "part2", "-o", "run").status == 1
    merged = anchor_av.report("run")
    assert timeless("run") == timeless("whole")
    assert merged.tables | {"usage": None} == whole.tables | {"usage": None}
    assert [row[:2] for row in merged.tables["usage"].rows][:2] == [
        row[:2] for row in whole.tables["usage"].rows
    ][:2]
    run("run")
    assert len(server.requests) == calls


def test_shards_that_are_missing_or_unlike_are_refused(run):
    run("a", (1, 2))
    run("b", (2, 2), fps=1)
    run("c", (2, 2), limit=4)
    run("whole")
    for folders, message in [
        (["a"], "shards 1/2. Give each of the 2"),
        (["a", "b"], "differ in their models, conditions or settings"),
        (["a", "c"], "differ in their items, --limit"),
        (["a", "whole"], "not run with --shard"),
    ]:
        with pytest.raises(SetupError, match=message):
            anchor_av.merge(folders, "run")
    assert not Path("run").exists()


@pytest.mark.parametrize("shard", ["0/2", "3/2", "half", "1/9"])
def test_a_shard_that_cannot_be_is_refused(run, anchor, shard):
    done = anchor("run", "items.jsonl", "-m", "openai/m", "-o", "run", "--shard", shard)
    assert (done.status, "shard" in done.err) == (2, True)
