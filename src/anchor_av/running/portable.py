"""Copy a run's store without the paths of this machine."""

import json
import os
import re
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from anchor_av.running.database import FILE_NAME

# What people and models wrote stays as it is, since scores and verdicts are keyed on it.
_WORDS = frozenset(
    [
        "text",
        "thinking",
        "raw",
        "prompt",
        "question",
        "options",
        "final_answer",
        "trace",
        "description",
        "analysis",
        "quote",
    ]
)
_FOLDERS = re.compile(
    r"""(?:(?<![\w:/.~%-])|(?<=hf/))(?:[A-Za-z]:\\|/)(?:[^/\\"':,\n]*[^\s/\\"':,][/\\])+"""
)
_NAMES = {"rows": "model", "verdicts": "judge"}
_RECORDS = {"rows": "scorecard"} | dict.fromkeys(
    ("info", "items", "responses", "verdicts", "calls", "audits", "tariffs"), "record"
)


def relative_names(paths: Iterable[str]) -> dict[str, str]:
    """Return each absolute path from the deepest folder that holds them all."""
    found = {path: Path(path) for path in paths if Path(path).is_absolute()}
    root = os.path.commonpath([path.parent for path in found.values()]) if found else ""
    return {name: path.relative_to(root).as_posix() for name, path in found.items()}


def copy_store(source: Path, folder: Path, names: Mapping[str, str]) -> None:
    """Copy the store, with the values in `names` renamed, and other paths cut to their file."""

    def renamed(text: str) -> str:
        first, joint, rest = text.partition(" · ")
        return names[first] + joint + rest if first in names else _FOLDERS.sub("", text)

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {renamed(k): v if k in _WORDS else cleaned(v) for k, v in value.items()}
        if isinstance(value, list):
            return list(map(cleaned, value))
        return renamed(value) if isinstance(value, str) else value

    def record(text: str | None) -> str | None:
        # Some keys are made of a record's very bytes, so those that need no change get none.
        if text is None or (changed := cleaned(value := json.loads(text))) == value:
            return text
        return json.dumps(changed, ensure_ascii=False, separators=(",", ":"))

    with (
        closing(sqlite3.connect(source / FILE_NAME)) as original,
        closing(sqlite3.connect("")) as db,
    ):
        original.backup(db)
        db.create_function("renamed", 1, renamed)
        db.create_function("record", 1, record)
        with db:
            for function, columns in (("renamed", _NAMES), ("record", _RECORDS)):
                for table, column in columns.items():
                    db.execute(f"UPDATE {table} SET {column} = {function}({column})")
            db.execute("DELETE FROM batches")
            db.execute("DELETE FROM finished")
        # A fresh file, which has no free pages with the old text in them.
        db.execute("VACUUM INTO ?", (str(folder / FILE_NAME),))
