"""A dry run needs no key, and counts the requests that the real command then makes."""

import json
from pathlib import Path

import pytest

import anchor_av
from support.examinee import examinee, let_hear, literal_judge, question, write_scene
from support.runs import item, reply, write_items


def requests(report, model, role):
    return report.value("estimate", "Requests", model, role)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini", "xai", "bedrock"])
def test_only_the_real_run_needs_a_key(anchor, server, clip, provider):
    table = {"model": f"{provider}/m", "base_url": server.url, "api_key_env": "UNSET"}
    table |= {"region": "us-east-1"} if provider == "bedrock" else {}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    Path("anchor.toml").write_text("".join(["[models.m]\n", *lines]))
    write_items(item())
    command = ("run", "items.jsonl", "-m", "m", "--judge", "m", "-o", "run")
    dry, real = anchor(*command, "--dry-run"), anchor(*command)
    assert (dry.status, real.status, server.requests, Path("run").exists()) == (0, 2, [], False)
    assert "Still to buy" in dry.out
    assert dry.err.count("m needs a key: set UNSET") == real.err.count("m needs a key") == 1


def test_curating_is_estimated_and_then_only_its_labels_are_left(server):
    server.models |= {"examinee": examinee, "j": literal_judge}
    write_scene()
    let_hear("ear")
    write_items(question("joint"), question("visual", options=[]))
    arguments = {"data": "items.jsonl", "model": "ear", "out": "out", "judge": "openai/j"}
    before = anchor_av.build_curate(**arguments, dry_run=True)
    assert (server.requests, Path("out").exists()) == ([], False)
    anchor_av.build_curate(**arguments)
    assert requests(before, "ear", "trials") == 2 * 16 == len(server.to("examinee")) - 2
    assert requests(before, "ear", "labels") == 2
    assert requests(before, "openai/j", "verdicts") >= len(server.to("j")) > 0
    after = anchor_av.build_curate(**arguments, dry_run=True)
    assert requests(after, "ear", "trials") == requests(after, "openai/j", "verdicts") == 0


def test_drafting_is_estimated_without_opening_the_segmenter(server, clip):
    server.models["m"] = reply()
    write_items(item("a", reference=[]), item("b", reference=[]), item("has evidence"))
    before = anchor_av.build_ground(
        "items.jsonl", "openai/m", "out", segmenter="hf/./absent", dry_run=True
    )
    assert (server.requests, Path("out").exists()) == ([], False)
    anchor_av.build_ground("items.jsonl", "openai/m", "out", segmenter=None)
    assert requests(before, "openai/m", "drafts") == len(server.requests) == 2
    after = anchor_av.build_ground("items.jsonl", "openai/m", "out", dry_run=True)
    assert requests(after, "openai/m", "drafts") == 0


def test_an_audit_is_estimated_and_the_run_stays_finished(anchor, server, clip):
    server.models["m"] = reply()
    write_items(item())
    command = ("run", "items.jsonl", "-m", "openai/m", "-o", "run")
    anchor(*command)
    before = anchor_av.audit("run", repeats=2, dry_run=True)
    assert "The run is finished" in anchor(*command).err
    anchor_av.audit("run", repeats=2)
    assert requests(before, "openai/m", "trials") == len(server.requests) - 1 == 12
    assert requests(anchor_av.audit("run", repeats=2, dry_run=True), "openai/m", "trials") == 0


def test_an_audit_that_asks_until_it_knows_is_estimated_with_its_most(server, clip):
    server.models["m"] = reply()
    anchor_av.run(
        write_items(item(options=["a dog", "a bird", "a fish", "a cat"])), "openai/m", "run"
    )

    def estimated():
        report = anchor_av.audit("run", dry_run=True)
        return [
            report.value(name, "Requests", "openai/m") for name in ("estimate", "estimate-most")
        ]

    likely, most = estimated()
    assert (9 <= likely <= 14, most, len(server.requests)) == (True, 40, 1)
    anchor_av.audit("run")
    assert estimated() == [0, 0]
