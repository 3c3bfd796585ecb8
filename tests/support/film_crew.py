"""A film whose every scene is known, and scripted models for each role in writing on it."""

import json
import re
from pathlib import Path

import numpy as np

import anchor_av
from anchor_av.media.sound import SAMPLE_RATE
from support.clips import tone, write_clip
from support.server import Raw

SCENES, SECONDS = 10, 2
# Dark and light by turns, since a change of hue alone is no cut.
_COLOURS = np.array(
    [
        *([80, 16, 16], [16, 240, 16], [16, 16, 80], [240, 240, 16], [16, 80, 80]),
        *([240, 16, 240], [16, 16, 16], [240, 240, 240], [80, 80, 16], [16, 240, 240]),
    ]
)
CONFIG = """
[models.ear]
model = "openai/ear"
inputs = ["text", "audio"]
[models.screener]
model = "openai/screener"
inputs = ["text", "image", "audio"]
"""
# Words of each task's prompt, by which the writer knows it.
_SIGNS = {
    "STL": "never shown",
    "SPL": "where a speaker is",
    "SOOG": "where the thing that makes",
    "SOER": "what causes a sound",
    "SPER": "emotion in a speaker's voice",
    "MPTI": "atmosphere of the scene",
    "VSSR": "Two are spoken",
    "CSA": "bears most on",
    "MPO": "three different scenes",
    "PTG": "turn of the plot",
    "AFA": "does for the story",
    "PDP": "could foresee",
    "AVDM": "small detail",
    "MESI": "how the mood changes",
    "CRI": "two main characters",
}
_WORDS = "alpha bravo charlie delta echo foxtrot golf hotel india juliet".split()  # noqa: SIM905


def said(scene, turn):
    """Each scene has two lines, of two sentences each."""
    return f"{('Café', 'Rope')[turn]} {_WORDS[scene]}. {('Yes', 'No')[turn]}!"


def write_film(path="film.mp4", scenes=range(SCENES), sound=True):
    scenes = list(scenes)

    def draw(time):
        return np.full((48, 64, 3), _COLOURS[scenes[int(time // SECONDS)]], np.uint8)

    track = np.concatenate([tone(SECONDS, hertz=300 + 100 * scene) for scene in scenes])
    seconds = SECONDS * len(scenes)
    return write_clip(path, seconds=seconds, fps=5, draw=draw, sound=track if sound else None)


def scene_seen(picture):
    return int(np.abs(_COLOURS - picture.mean((0, 1))).sum(1).argmin())


def scene_heard(samples):
    hertz = np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)
    return round((hertz - 300) / 100)


def scenes_in(request):
    return [int(number) for number in re.findall(r'<scene number="(\d+)"', request.text)]


def task_of(request):
    return next((code for code, sign in _SIGNS.items() if sign in request.text), None)


def fields_in(request):
    return re.findall(r"^([\w ]+): \[", request.text, re.MULTILINE)


def transcriber(request):
    step = SECONDS * SAMPLE_RATE
    places = range(round(len(request.sound) / step))
    segments = [
        {"start": start, "end": start + 0.7, "text": said(scene, turn)}
        for place in places
        for scene in [scene_heard(request.sound[place * step : (place + 1) * step])]
        for turn, start in enumerate([place * SECONDS + 0.2, place * SECONDS + 1.1])
    ]
    return Raw(200, {"text": "", "segments": segments})


def eye(request):
    return f"Caption: SEEN{scene_seen(request.pictures[0])}"


def ear(request):
    scene = scene_heard(request.sound)
    if "Words" in fields_in(request):
        return f"Words: {said(scene, 0).lower()}\nEmotion: VOICE{scene}\nSpeaker: an old man"
    return f"Caption: MUSIC{scene} over NOISE{scene}"


def pair(question, answer="The right one", more=""):
    return f"Question: {question}\nAnswer: {answer}\n{more}Explanation: BECAUSE of both."


def events(*texts):
    lines = [f"Event {number}: {text}" for number, text in enumerate(texts, start=1)]
    return "\n".join([*lines, "Explanation: BECAUSE of both."])


def writer(request):
    fields = fields_in(request)
    if "Music" in fields:
        music, noise = re.search(r"(MUSIC\d) over (NOISE\d)", request.text).groups()
        return f"Music: {music}\nEvents: {noise}"
    if "Synopsis" in fields:
        return "Synopsis: STORY"
    if "Wrong 1" in fields:
        return "Wrong 1: A cat\nWrong 2: A dog\nWrong 3: A hen"
    task, scene = task_of(request), scenes_in(request)[0]
    return {
        "SPL": pair(f'Where is the person who says "{said(scene, 0)}" in a sad, low tone?'),
        # Both of these are in the wrong order.
        "VSSR": events("SEEN first", f'"{said(scene, 1)}"', f'"{said(scene, 0)}"'),
        "MPO": events("SEEN4", f'"{said(2, 0)}"', "VOICE3"),
        "CSA": pair("Which line from another scene explains scene 3?", f'"{said(4, 1)}"'),
        "PTG": "Question: When is the turn?\nFrom: 5\nTo: Scene 5\nExplanation: BECAUSE.",
        "PDP": pair("What will she do in scene 6?", more="Outcome: 6\n"),
    }.get(task, pair(f"What of {task}?"))


def scene_of(event):
    spoken = [scene for scene, word in enumerate(_WORDS) if word in event]
    return spoken[0] if spoken else int(re.search(r"\d", event)[0])


def _is_right(option):
    return "right" in option or option.startswith('"')


def checker(request, **changed):
    """Passes everything, places what it is asked to, and tells the true option."""
    text, found = request.text, {"First": 2, "Last": 4}
    for label, event in re.findall(r"<event>\((.)\) (.*)</event>", text):
        kind = "visual" if "SEEN" in event else "voice" if "VOICE" in event else "speech"
        found |= {f"Scene {label}": scene_of(event), f"Kind {label}": kind}
    turn = re.search(r'<scene number="5" from="([\d.]+)s"', text)
    for letter, option in re.findall(r"<option>(.)\. (.*)</option>", text):
        timed = turn and option.startswith(f"{float(turn[1]):.2f}s-")
        found[f"Option {letter}"] = "Yes" if _is_right(option) or timed else "No"
    found |= {name.replace("_", " "): value for name, value in changed.items()}
    verdicts = [f"{name}: {found.get(name, 'Yes')}" for name in fields_in(request)]
    return "\n".join(["Let me think.", *verdicts])


def solve(request):
    """The right letter, worked out from the request alone."""
    options = dict(re.findall(r"^([A-D])\. (.*)$", request.text, re.MULTILINE))
    question = re.search(r"Question: (.*)", request.text)[1]
    listed = dict(re.findall(r"\((.)\) (.*?)(?= \(|$)", question))

    def moment(label):
        event = listed[label]
        return (-1, 0) if event == "SEEN first" else (scene_of(event), "Rope" in event)

    order = " ".join(f"({label})" for label in sorted(listed, key=moment))
    turn = [seconds for seconds, picture in request.frames if scene_seen(picture) == 5]
    for letter, option in options.items():
        if span := re.fullmatch(r"([\d.]+)s-([\d.]+)s", option):
            if turn and float(span[1]) <= turn[0] < float(span[2]):
                return letter
        elif option == order or _is_right(option):
            return letter
    return "No idea"


def screener(request):
    return solve(request) if request.pictures and request.sound is not None else "A"


def staff(server):
    Path("anchor.toml").write_text(CONFIG)
    roles = (transcriber, eye, ear, writer, checker, screener)
    server.models |= {role.__name__: role for role in roles}
    return server


def build(videos="film.mp4", out="out", seed=0, **changed):
    options = {
        "audio_captioner": "ear",
        "writer": "openai/writer",
        "checker": "openai/checker",
        "screener": "screener",
        "min_scene_seconds": 1,
        "settings": anchor_av.Settings(transcriber="openai/whisper-1", fps=0.5, seed=seed),
    }
    return anchor_av.build_questions(videos, "openai/eye", out, **options | changed)


def lines(name, out="out"):
    return [json.loads(line) for line in Path(out, f"{name}.jsonl").read_text().splitlines()]
