"""The files that the manual's examples take for granted, each made when an example names it."""

import json
import shutil
from pathlib import Path

import anchor_av
from anchor_av import driving
from support import art, benchmarks, film_crew, jointavbench
from support.benchmarks import write
from support.clips import tone, write_clip
from support.journey import COLOUR_NAMES, PITCH_NAMES, write_take
from support.records import qa, vidat
from support.runs import write_items
from support.tables import write_csv, write_xlsx

MODEL = "openai/stand-in"
SQUARE, TONE = "What colour is the square?", "How high is the tone?"
SHEET = [["video", "question", "A", "B", "C", "D", "answer"], ["clip", SQUARE, *COLOUR_NAMES, "A"]]


def provide(name):
    if name in _MAKERS and not Path(name).exists():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        _MAKERS[name](name)


def _videos(folder, names=("clip", "-a_b_000002")):
    for name in names:
        write_take(Path(folder, f"{name}.mp4"), 0)


def _items(path, evidence=True, most=2):
    folder = Path(path).parent
    for number, name in enumerate(("clip", "other")):
        write_take(folder / f"{name}.mp4", number)
    box = {"seconds": 1, "xyxy": [0.1, 0.1, 0.4, 0.5]}
    seen = {"cue": "visual", "spans": [[0.5, 1.5]], "boxes": [box], "description": "A square."}
    heard = {"cue": "audio", "spans": [[2.5, 3.5]], "description": "A tone."}
    asked = [("clip", SQUARE, COLOUR_NAMES, 0, seen), ("other", TONE, PITCH_NAMES, 1, heard)]
    items = [
        {"id": name, "media": f"{name}.mp4", "question": question, "options": options}
        | {"answer": options[right], "tags": {"task": "STL"}, "reference": [step] * evidence}
        for name, question, options, right, step in asked
    ]
    write_items(*items[:most], path=path)


def _sheet(path, rows=SHEET):
    _videos(".")
    (write_csv if path.endswith(".csv") else write_xlsx)(rows, path)


def _run(out):
    provide("items.jsonl")
    anchor_av.run("items.jsonl", MODEL, out, judges=MODEL)


def _frames(out):
    driving.synth(out, 2, frames=1, scale=0.1, records=False, workers=1)


def _predictions(out):
    provide("frames")
    driving.predict("frames", MODEL, out)


def _jointavbench(folder):
    record = jointavbench.cut(jointavbench.question())
    jointavbench.write_questions(record, path=f"{folder}/jointavbench.json")
    write_clip(Path(folder, record["clip_path"]), sound=tone(4))


def _moviechat(folder):
    _videos(f"{folder}/videos")
    asked = [{"question": SQUARE, "answer": "red"}]
    write(f"{folder}/gt/gt/clip.json", {"info": {"video_path": "clip.mp4"}, "global": asked})


def _video_mme(folder):
    _videos(f"{folder}/data")
    write(f"{folder}/videomme/test-00000-of-00001.parquet", [benchmarks.mme()])
    write(f"{folder}/subtitle/clip.srt", "1\n00:00:01,000 --> 00:00:02,000\nA bird.\n")


def _bank(folder):
    Path(folder).mkdir()
    shutil.copy(Path(anchor_av.__file__).with_name("benchmarks") / "art/synth/bank.csv", folder)


def _holding(content):
    return lambda path: write(path, content)


_INFERRED = {"video_path": "clip.mp4", "question": "What moves?", "ground_truth_answer": "a cart"}
_INFERRED |= {"clip_start": 0, "clip_end": 4, "model_answers": {"m": "Final Answer: a cart"}}
_MAKERS = {
    "my-clip.mp4": lambda path: write_take(Path(path), 0),
    "videos": _videos,
    "v2/clips": _videos,
    **dict.fromkeys(("items.jsonl", "long/items.jsonl"), _items),
    **dict.fromkeys(
        ("imported.jsonl", "questions.jsonl", "clips/items.jsonl"), lambda p: _items(p, False)
    ),
    # No trainer is given the other item's tone.
    "training.jsonl": lambda path: _items(path, most=1),
    "questions.csv": _sheet,
    "questions.xlsx": _sheet,
    "fragen.xlsx": lambda path: _sheet(path, [["Datei", "Frage"], ["clip.mp4", SQUARE]]),
    "RUN": _run,
    "OTHER": _run,
    "runs/first": _run,
    "films/": lambda path: film_crew.write_film(f"{path}film.mp4"),
    "my-bank": _bank,
    "replies.csv": _holding("item,text\nclip,Final Answer: A\nother,Final Answer: A\n"),
    "annotations.jsonl": _holding([vidat(qa(), src="/data/clip.mp4")]),
    "inference.jsonl": _holding([_INFERRED]),
    "frames": _frames,
    "frames/p7--waymo": _frames,
    "runs/test": _predictions,
    "ART": lambda folder: art.write_parquet(f"{folder}/AA/test.parquet", art.art_rows(["AA_0"])),
    "jointavbench": _jointavbench,
    "Animal-Bench/data": lambda folder: write(f"{folder}/reasoning.json", [benchmarks.animal()]),
    "val_qa.json": _holding([benchmarks.avqa()]),
    "COIN.json": _holding(json.dumps({"database": {"clip": benchmarks.coin(("sip", (1, 2)))}})),
    "v2/annotations/nlq_val.json": _holding(
        benchmarks.ego4d_file(benchmarks.ego4d(benchmarks.nlq(benchmarks.query())))
    ),
    "video_info.meta.jsonl": _holding([{"key": "clip", "qa": [benchmarks.lvbench()]}]),
    "maverix/test.jsonl": _holding([{"video": "clip", "question": SQUARE, "answer": "red"}]),
    "MovieChat-1K-test": _moviechat,
    "annotation": lambda folder: write(f"{folder}/Diving_test.txt", "clip 1 2\n"),
    "Video-MME": _video_mme,
}
