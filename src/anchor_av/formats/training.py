"""Write training examples as the Parquet files that TRL and verl read."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from anchor_av.files import replacing

TrainingFormat = Literal["sft", "grpo", "verl"]

_ROWS_AT_ONCE = 64
_TEXT = pa.string()
_BLOCKS = pa.list_(pa.struct({"type": _TEXT, "text": _TEXT}))
_CHAT = pa.list_(pa.struct({"role": _TEXT, "content": _BLOCKS}))
_IMAGES = pa.list_(pa.struct({"bytes": pa.binary(), "path": _TEXT}))
# What has `datasets` decode that column into pictures.
_FEATURES = {"info": {"features": {"images": {"feature": {"_type": "Image"}, "_type": "Sequence"}}}}
_COMMON = {"id": _TEXT, "prompt": _CHAT, "images": _IMAGES}
_SCHEMAS = {
    "sft": pa.schema(_COMMON | {"completion": _CHAT}, {"huggingface": json.dumps(_FEATURES)}),
    "grpo": pa.schema(_COMMON | {"ground_truth": _TEXT}, {"huggingface": json.dumps(_FEATURES)}),
    "verl": pa.schema(
        {
            "data_source": _TEXT,
            "prompt": pa.list_(pa.struct({"role": _TEXT, "content": _TEXT})),
            "images": pa.list_(pa.struct({"bytes": pa.binary()})),
            "reward_model": pa.struct({"style": _TEXT, "ground_truth": _TEXT}),
            "extra_info": pa.struct({"index": pa.int64(), "id": _TEXT}),
        }
    ),
}
# verl would take these in a question for the place of a picture.
_VERL_MARK = re.compile(r"<(?=(?:image|video)>)")


@dataclass(frozen=True)
class Example:
    """One prompt with its pictures. `target` is the reply to learn, or else the reward's data."""

    id: str
    messages: list[dict[str, Any]]
    jpegs: list[bytes]
    target: str


def write_examples(examples: Iterable[Example], path: Path, format: TrainingFormat) -> int:
    """Write the examples and return their number. With none, no file is left at `path`."""
    rows, count = _rows(examples, format), 0
    with replacing(path) as file, pq.ParquetWriter(file, _SCHEMAS[format]) as writer:
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            writer.write_table(pa.Table.from_pylist(batch, _SCHEMAS[format]))
            count += len(batch)
    if not count:
        path.unlink()
    return count


def _rows(examples: Iterable[Example], format: TrainingFormat) -> Iterator[dict[str, Any]]:
    # Every row has all the keys, and its format's schema picks among them.
    for index, example in enumerate(examples):
        reply = [{"type": "text", "text": example.target}]
        yield {
            "id": example.id,
            "prompt": list(map(_marked, example.messages))
            if format == "verl"
            else example.messages,
            "images": [{"bytes": jpeg} for jpeg in example.jpegs],
            "completion": [{"role": "assistant", "content": reply}],
            "ground_truth": example.target,
            "data_source": "anchor-av",
            "reward_model": {"style": "rule", "ground_truth": example.target},
            "extra_info": {"index": index, "id": example.id},
        }


def _marked(message: dict[str, Any]) -> dict[str, str]:
    pieces = (
        _VERL_MARK.sub("<\u200b", block["text"]) if "text" in block else "<image>"
        for block in message["content"]
    )
    return {"role": message["role"], "content": "".join(pieces)}
