"""New weights under an old name never get the old score, and never share a row with it."""

from pathlib import Path

import pytest

import anchor_av
from support.loopback import Raw
from support.runs import cell, item, write_items
from support.server import completion

pytestmark = pytest.mark.usefixtures("clip")


def run(count=2, **options):
    items = write_items(*(item(f"q{number}") for number in range(count)))
    return anchor_av.run(items, "openai/m", "run", concurrency=1, **options)


def accuracy(report):
    return report.value("leaderboard", "Correct")


def answering_as(version, letter):
    return Raw(200, completion(f"Final Answer: {letter}").body | {"model": version})


def test_fresh_asks_again_once_and_keeps_the_old_replies(server):
    server.models["m"] = "Final Answer: B"
    run()
    server.models["m"] = "Final Answer: A"
    assert (accuracy(run()), len(server.requests)) == (1, 2)
    assert run(fresh=True, dry_run=True).value("estimate", "Requests") == 2
    assert (accuracy(run(fresh=True)), len(server.requests)) == (0, 4)
    report = run()
    assert (accuracy(report), len(server.requests)) == (0, 4)
    assert cell(report, "usage", "Calls", "openai/m") == 4
    assert b"Final Answer: B" in Path("run/run.sqlite").read_bytes()


def test_repeating_a_fresh_command_that_failed_buys_only_what_is_missing(server):
    server.models["m"] = "Final Answer: B"
    run()
    server.models["m"] = ["Final Answer: A", Raw(400), "Final Answer: A"]
    assert not run(fresh=True).complete
    assert (accuracy(run(fresh=True)), len(server.requests)) == (0, 5)


def test_a_server_that_lists_other_weights_is_asked_again(server):
    for root, letter, expected in (("/step-1", "B", 1), ("/step-1", "A", 1), ("/step-2", "A", 0)):
        server.listing = Raw(200, {"data": [{"id": "m", "root": root}]})
        server.models["m"] = f"Final Answer: {letter}"
        assert accuracy(run()) == expected
    assert len(server.requests) == 4


def test_replies_of_another_version_never_join_a_row(server):
    server.models["m"] = answering_as("m-01", "B")
    run()
    server.models["m"] = answering_as("m-02", "A")
    report = run(4)
    found = cell(report, "leaderboard", "Correct", "openai/m")
    assert (found.mean, found.scored, found.attempted) == (1, 2, 4)
    assert "now answers as m-02" in report.tables["failures"].rows[0][1]
    assert accuracy(run(4, fresh=True)) == 0


def test_a_router_can_be_declared_to_have_several_versions(server):
    Path("anchor.toml").write_text('[models."openai/m"]\none_version = false\n')
    server.models["m"] = [answering_as("x", "B"), answering_as("y", "A")]
    assert accuracy(run()) == 0.5


def test_shards_of_different_versions_are_not_merged(server, clip):
    Path("other.mp4").write_bytes(Path(clip).read_bytes())
    items = write_items(item("a"), item("b", media="other.mp4"))
    for number in (1, 2):
        server.models["m"] = answering_as(f"m-0{number}", "B")
        anchor_av.run(items, "openai/m", f"part{number}", shard=(number, 2))
    with pytest.raises(anchor_av.SetupError, match="different versions of a model: m-01, m-02"):
        anchor_av.merge(["part1", "part2"], "run")
