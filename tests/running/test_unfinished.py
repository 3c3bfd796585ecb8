"""Replies that an earlier version stored as answers, though the provider had not finished them."""

import json
import sqlite3
from contextlib import closing

import pytest

import anchor_av
from anchor_av import Settings
from support.bedrock_service import BedrockService
from support.gemini_service import GeminiService
from support.runs import item, reply, rows, write_items


def store_as(number, **fields):
    """Rewrite one call's reply, and its copies in responses, as that version would have left it."""
    with closing(sqlite3.connect("run/run.sqlite")) as db, db:
        (old,) = db.execute("SELECT record FROM calls WHERE id = ?", (number,)).fetchone()
        new = json.dumps(json.loads(old) | fields)
        db.execute("UPDATE calls SET record = ? WHERE id = ?", (new, number))
        db.execute("UPDATE responses SET record = replace(record, ?, ?)", (old, new))
        db.execute("UPDATE responses SET status = json_extract(record, '$.reply.status')")
        db.execute("DELETE FROM finished")


def test_only_unfinished_replies_count_as_failed_and_are_asked_again(server, clip):
    server.models["m"] = reply()
    write_items(*(item(str(number)) for number in range(5)))
    anchor_av.run("items.jsonl", "openai/m", "run")
    store_as(1, reason="network_error")
    store_as(2, status="empty", text="", reason="")
    store_as(3, status="truncated", reason="length")
    store_as(4, reason="")
    anchor_av.score("run")
    assert sorted(row["status"] for row in rows()) == [
        *["answered"] * 2,
        *["failed"] * 2,
        "truncated",
    ]
    anchor_av.run("items.jsonl", "openai/m", "run")
    assert len(server.requests) == 5 + 2
    assert "failed" not in {row["status"] for row in rows()}


def test_an_answer_from_unfinished_notes_is_asked_again_from_that_part(server, clip):
    server.models["m"] = lambda request: f"Note {len(server.requests)}. {reply()}"
    asked = (write_items(item()), "openai/m", "run")
    anchor_av.run(*asked, settings=Settings(chunk_seconds=2))
    store_as(2, reason="network_error")
    anchor_av.run(*asked, settings=Settings(chunk_seconds=2))
    assert len(server.requests) == 3 + 2


@pytest.mark.parametrize(
    ("model", "reason", "tokens", "again"),
    [
        ("bedrock/us.anthropic.claude-sonnet-5", "max_tokens", 4096, 1),
        ("bedrock/us.anthropic.claude-sonnet-5", "max_tokens", 32_000, 0),
        ("gemini/gemini-4-neon", "CONTINUATION", 32_768, 1),
        ("gemini/gemini-4-neon", "CONTINUATION", 131_072, 0),
    ],
)
def test_a_reply_that_stopped_for_want_of_a_cap_is_asked_again(clip, model, reason, tokens, again):
    with (GeminiService if model.startswith("gemini") else BedrockService)(reply()) as service:
        asked = (write_items(item()), model, "run")
        anchor_av.run(*asked, conditions="blind")
        store_as(1, status="truncated", reason=reason, usage={"output": tokens})
        anchor_av.run(*asked, conditions="blind")
    assert len(service.requests) == 1 + again
