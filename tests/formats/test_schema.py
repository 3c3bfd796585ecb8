import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from anchor_av.api.data import load
from anchor_av.formats.native import write_items
from anchor_av.formats.schema import item_schema
from support.records import native, said

DOCS = Path(__file__).resolve().parents[2] / "docs"
PUBLISHED = json.loads((DOCS / "item.schema.json").read_text(encoding="utf-8"))
VALIDATOR = Draft202012Validator(PUBLISHED)


def test_the_published_schema_is_the_generated_one():
    Draft202012Validator.check_schema(PUBLISHED)
    assert item_schema() == PUBLISHED, "python -m anchor_av.formats.schema > docs/item.schema.json"


def test_real_and_imported_items_follow_the_schema(data, tmp_path):
    write_items(load(data / "anchor" / "sample.jsonl"), tmp_path / "imported.jsonl")
    files = data / "clips" / "items.jsonl", tmp_path / "imported.jsonl"
    records = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    assert len(records) == 13
    assert [error.message for record in records for error in VALIDATOR.iter_errors(record)] == []


@pytest.mark.parametrize(
    "record",
    [
        {"media": "a.mp4"},
        native(anwser="x"),
        native(segment=[-1, 2]),
        native(options=["a", ""]),
        native(boxes=[{"seconds": 0, "xyxy": [0, 0, 640, 360]}]),
    ],
)
def test_the_schema_refuses_what_the_reader_refuses(record, read):
    assert not VALIDATOR.is_valid(record)
    assert read(record).items == ()


def test_the_manual_s_examples_are_valid_and_it_lists_every_field(read):
    manual = (DOCS / "items.md").read_text(encoding="utf-8")
    examples = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    dataset = read(*examples)
    assert (len(dataset.items), said(dataset, "warning")) == (3, [])
    assert all(VALIDATOR.is_valid(json.loads(example)) for example in examples)
    assert [name for name in PUBLISHED["properties"] if f"| `{name}` |" not in manual] == []
