"""Files in JointAVBench's formats, with made-up content."""

import json
import re
import zipfile
from pathlib import Path

FILM = "-Ab_task3_c"
OPTIONS = ["A hat", "A key", "A spade", "A broom"]
NUMBERS = dict(
    zip(
        "STL SPL SOOG SOER SPER MPTI VSSR CSA MPO PTG AFA PDP AVDM MESI CRI".split(),  # noqa: SIM905
        (1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17),
        strict=True,
    )
)


def question(code="STL", index=0, film=FILM, **fields):
    """A record of the first release. A field that is None is left out."""
    qid = f"{film}_task{NUMBERS[code]}_{index}"
    record = {
        "qid": qid,
        "video_name": film,
        "task": code,
        "question": f"What is named at 1.50s? <{code} {index}>",
        "correct_answer": OPTIONS[-1],
        "explanation": "The secret is in the cupboard.",
        "options": OPTIONS,
        "video_url": f"https://films.example/{film}",
        "segment_timestamp": [10.0, 14.0],
    }
    return {key: value for key, value in (record | fields).items() if value is not None}


def cut(record):
    """The same record in the later release."""
    return {**record, "answer_label": "D", "clip_path": f"videos/{record['qid']}.mp4"}


def write_questions(*records, path="jointavbench.json"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(records, indent=2))
    return path


def write_subtitles(*lines, film=FILM, zipped=True):
    """Each line is (start, end, text)."""
    segments = [dict(zip(("start", "end", "text"), line, strict=True)) for line in lines]
    name, content = f"subtitle/{film}.json", json.dumps({"segments": segments})
    if zipped:
        with zipfile.ZipFile("subtitle.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(name, content)
            archive.writestr(f"__MACOSX/subtitle/._{film}.json", b"\0\5\26\7")
    else:
        Path("subtitle").mkdir(exist_ok=True)
        Path(name).write_text(content)


def write_scenes(*scenes, film=FILM):
    """Each scene is (number, start, end, captions by key)."""
    absent = {"video_caption": "A kitchen.", "speech_emotion": "", "sound_event": "", "music": ""}
    records = [
        {"video_name": film, "segment_id": n, "start_time": a, "end_time": b, **absent, **captions}
        for n, a, b, captions in scenes
    ]
    Path("video_annotations.json").write_text(json.dumps(records))


def asked(request):
    """The task and index of the question in a request."""
    code, index = re.search(r"<(\w+) (\d+)>", request.text).groups()
    return code, int(index)


def offered(request):
    """The options of a request, by letter."""
    return dict(re.findall(r"^\(?([A-Z])[.)] (.+)$", request.text, re.MULTILINE))


def letter_of(request, option=OPTIONS[-1]):
    return next(letter for letter, text in offered(request).items() if text == option)
