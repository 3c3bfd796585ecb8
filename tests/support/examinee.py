"""Clips of a colour and a pitch, and a model that answers from what it is sent of them."""

import re
from pathlib import Path

import numpy as np

from support.audited_models import COLOURS, CONFIG, PITCHES, _listen, _look
from support.clips import tone, write_clip

NUMBERS = ["zero", "one", "two", "three"]
LABELS = "Category: Sports\nDomain: Sports & Adventure"
# By the class that each deserves.
QUESTIONS = {
    "joint": "What is the sum of colour and pitch?",
    "visual": "Which colour?",
    "audio": "Which pitch?",
    "either": "Which colour, or else pitch?",
    "guessable": "What is two less one?",
    "unsolved": "What happened the day before?",
}


def write_scene(path="scene.mp4", number=1, *, sound=True):
    """Four seconds in which the colour and the pitch both stand for `number`."""
    picture = np.full((48, 64, 3), COLOURS[number], np.uint8)
    samples = tone(4, hertz=PITCHES[number]) if sound else None
    return write_clip(path, fps=2, draw=lambda _: picture, sound=samples)


def question(kind, id=None, **fields):
    """About the scene of number one."""
    asked = {"media": "scene.mp4", "question": QUESTIONS[kind], "options": NUMBERS}
    return {"id": id or kind, **asked, "answer": "two" if kind == "joint" else "one", **fields}


def let_hear(*names):
    tables = (f'[models.{name}]\nmodel = "openai/examinee"\n{CONFIG}\n' for name in names)
    Path("anchor.toml").write_text("".join(tables))


def examinee(request):
    """It takes the first option when it cannot tell."""
    text = request.text
    if "Domain: NAME" in text:
        return LABELS
    seen, heard = _look(request.frames), _listen(request.sound, PITCHES)
    said = re.search(r"\] pitch (\d)", text)
    colour, pitch = seen and seen[0], int(said[1]) if said else heard and heard[0]
    known = {
        "joint": None if None in (colour, pitch) else (colour + pitch) % 4,
        "visual": colour,
        "audio": pitch,
        "either": pitch if colour is None else colour,
        "guessable": 1,
    }
    number = next((known[kind] for kind in known if QUESTIONS[kind] in text), None)
    if "\nA. " not in text:
        return f"Final Answer: {'no idea' if number is None else NUMBERS[number]}"
    letter = None if number is None else re.search(rf"\n(\w)\. {NUMBERS[number]}\n", text)
    return f"Final Answer: {letter[1] if letter else 'A'}"


def literal_judge(request):
    reference, reply = re.findall(r"<(?:reference|reply)>(.*)</", request.text)
    return f'{{"correct": {str(reference == reply).lower()}}}'
