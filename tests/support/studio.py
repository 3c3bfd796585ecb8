"""A studio on a free loopback port, and people who call it."""

import json
import secrets
from pathlib import Path

import httpx2

from anchor_av import serve_studio
from anchor_av.core.verification import VerificationMarks
from anchor_av.studio.workspace import editing
from anchor_av.studio.workspace.editing import Editor


def serving(data, **options):
    """A context manager that gives the running studio, with its `url` and `folder`.

    The workspace is in the test's own folder, so that shared data is never written beside.
    """
    if not any(Path(data, name).is_file() for name in ("run.sqlite", "workspace.sqlite")):
        options.setdefault("workspace", f"{Path(data).name}.studio")
    return serve_studio(data, **{"user": "tester", **options})


def write_records(records, path="items.jsonl"):
    """A native file. Each record is filled up with an id, `clip.mp4` and a question."""
    filled = (
        {"id": f"q{number}", "media": "clip.mp4", "question": f"Question {number}?", **record}
        for number, record in enumerate(records)
    )
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in filled))
    return Path(path)


class Caller(httpx2.Client):
    """One person's calls to the routes under /api."""

    def __init__(self, url, user=None):
        super().__init__(base_url=f"{url}/api/", trust_env=False, verify=False, timeout=60)
        if user:
            named = httpx2.post(f"{url}/api/session", json={"user": user}, trust_env=False)
            self.cookies = named.raise_for_status().cookies

    def read(self, route, **query):
        return self.get(route, params=query).raise_for_status().json()

    def save(self, entry, finish=False, review=False, change=None, **fields):
        """The response to saving the entry's document with these fields changed."""
        body = {
            "base": entry["revision"],
            "change": change or secrets.token_hex(8),
            "document": entry["document"] | fields,
            "finish": finish,
        }
        return self.put("document", params={"id": entry["id"], "review": review}, json=body)

    def edit(self, id, finish=False, review=False, **fields):
        """Open, change and save; gives the new entry."""
        entry = self.read("document", id=id, review=review)
        return self.save(entry, finish, review, **fields).raise_for_status().json()


def edit(workspace, user, id, /, finish=False, review=False, **fields):
    """Open, change and save, with no server; gives the new entry."""
    editor = Editor(workspace, user, review)
    entry = editor.open(id)
    document = entry["document"] | fields
    return editor.save(id, entry["revision"], document, secrets.token_hex(8), finish=finish)


def mark(workspace, user, id, correct=True, information=5, dependency=5, difficulty=5):
    """Verify an item; gives its verdict."""
    ratings = {"information": information, "dependency": dependency, "difficulty": difficulty}
    editing.mark(workspace, id, user, VerificationMarks(answer_correct=correct, **ratings))
    return editing.verification(workspace, id, user)["verdict"]
