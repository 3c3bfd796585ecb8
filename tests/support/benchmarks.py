"""Made-up records in the layouts of the source benchmarks."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

FOUR = ["a dog", "a bird", "a fish", "a cat"]


def write(path, content, **settings):
    """Text as it is, rows as Parquet or JSON Lines by the name, and anything else as JSON."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(content), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in content))
    else:
        text = content if isinstance(content, str) else json.dumps(content, **settings)
        path.write_text(text, encoding="utf-8")
    return path


def avqa(id=1, **fields):
    return {
        "id": id,
        "video_name": "-a_b_000002",
        "video_id": 7,
        "question_text": f"What is it? ({id})",
        "multi_choice": FOUR,
        "answer": 1,
        "question_relation": "Both",
        "question_type": "Which",
        **fields,
    }


def animal(question="What is it?", **fields):
    usual = {"video": "clip.mp4", "candidates": FOUR, "answer": "a bird"}
    return {**usual, "question": question, **fields}


def mme(id="001-1", **fields):
    return {
        "video_id": "001",
        "duration": "short",
        "domain": "Knowledge",
        "sub_category": "Biology",
        "url": "https://example.org/clip",
        "videoID": "clip",
        "question_id": id,
        "task_type": "Counting",
        "question": f"What is it? ({id})",
        "options": [f"{letter}. {text}" for letter, text in zip("ABCD", FOUR, strict=True)],
        "answer": "B",
        **fields,
    }


def lvbench(uid="1", options=FOUR, **fields):
    lines = (f"({letter}) {text}" for letter, text in zip("ABCD", options, strict=True))
    return {
        "uid": uid,
        "question": "\n".join([f"What is it? ({uid})", *lines]),
        "answer": "B",
        "question_type": ["reasoning"],
        "time_reference": "00:01-00:02",
        **fields,
    }


def coin(*steps, task="MakeTea", **fields):
    annotation = [{"id": "1", "segment": list(span), "label": label} for label, span in steps]
    usual = {"class": task, "recipe_type": 3, "subset": "testing", "start": 0, "end": 4}
    return {**usual, "annotation": annotation, **fields}


def ego4d(*annotations, uid="full", start=100, **clip):
    times = {"video_start_sec": start, "video_end_sec": start + 4}
    times |= {"clip_start_sec": 0, "clip_end_sec": 4}
    clip = {"clip_uid": "clip", **times, "annotations": list(annotations), **clip}
    return {"video_uid": uid, "split": "val", "clips": [clip]}


def ego4d_file(*videos):
    return {"version": "2.0", "date": "230105", "description": "Made up", "videos": list(videos)}


def nlq(*queries):
    return {"annotation_uid": "u", "language_queries": list(queries)}


def query(text="Where is the cup?", start=1, end=2, **fields):
    return {"query": text, "clip_start_sec": start, "clip_end_sec": end, **fields}


def moments(*labels):
    keys = ("label", "start_time", "end_time", "primary")
    return {"annotator_uid": "1", "labels": [dict(zip(keys, one, strict=True)) for one in labels]}
