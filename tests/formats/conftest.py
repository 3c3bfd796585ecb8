import json

import pytest

from anchor_av.benchmarks.registry import read_dataset
from support.pages import page_without_plots  # noqa: F401


@pytest.fixture
def save(tmp_path):
    """Write records as JSON Lines. A string is written as it is."""

    def save(*records, name="items.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return path

    return save


@pytest.fixture
def read(save):
    return lambda *records, **settings: read_dataset(save(*records), **settings)


@pytest.fixture
def touch(tmp_path):
    """Make an empty file, for tests in which media is found but not opened."""

    def touch(name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        return str(path)

    return touch
