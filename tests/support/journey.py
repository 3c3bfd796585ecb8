"""A researcher's files, and the models and the annotator that the tutorial's journey meets."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import openpyxl

from support.audited_models import COLOURS, HEIGHT, PITCHES, WIDTH, _listen, _look
from support.clips import tone, write_clip
from support.docs import blocks
from support.examinee import LABELS
from support.server import completion
from support.studio import Caller

COLOUR_NAMES = ["red", "green", "blue", "yellow"]
PITCH_NAMES = ["lowest", "low", "high", "highest"]
# Typed as people type: a title, loose headings and names, and answers as letters or as text.
SHEET = [
    ["Squares and tones, second draft"],
    [],
    ["Video ", "Question", "A", "B", "C", "D", "Correct answer", "Topic"],
    ["Take 0", "What colour is the square? ", *COLOUR_NAMES, "a", "Sight"],
    ["take 1.mp4", "How high is the tone?", *PITCH_NAMES, "B", "Hearing"],
    ["TAKE 2", "Name the colour of the square.", None, None, None, None, "blue", "Sight"],
    ["take 2", "How high is the tone?", *PITCH_NAMES, "(c)", "Hearing"],
    ["take 0", "what colour is the square", *COLOUR_NAMES, "A", "Sight"],
    ["take 1", "What colour is a ripe tomato?", *COLOUR_NAMES, "A", "Sight"],
]
SEEN, HEARD = (0.5, 1.5), (2.5, 3.5)


def write_take(path, number):
    def draw(seconds):
        pixels = np.full((HEIGHT, WIDTH, 3), 20, np.uint8)
        if SEEN[0] <= seconds < SEEN[1]:
            pixels[20:60, 20:60] = COLOURS[number]
        return pixels

    sound = tone(4, [HEARD], PITCHES[number]) + tone(4, hertz=120) / 10
    write_clip(path, fps=4, draw=draw, sound=sound)


def prepare(folder):
    """`videos`, `questions.xlsx`, and the tutorial's model names on the test's server."""
    for number in range(3):
        write_take(folder / "videos" / f"take {number}.mp4", number)
    book = openpyxl.Workbook()
    for row in SHEET:
        book.active.append(row)
    book.save(folder / "questions.xlsx")
    (config,) = blocks("docs/own-benchmark.md", "toml")
    setup = 'inputs = ["text", "image", "audio"]\nprices = { input = 1, output = 2 }\n'
    names = tomllib.loads(config)["models"]
    tables = (f'[models.{name}]\nmodel = "openai/{name}"\n{setup}' for name in names)
    Path(folder, "anchor.toml").write_text("".join(tables))


def student(request, *, misplaces=False):
    """Answers from the pixels and samples that it gets. One that `misplaces` cites sounds early."""
    text = request.text
    if "Domain: NAME" in text:
        return LABELS
    cue, answer = "", "red" if "tomato" in text else None
    if "square" in text.partition("Question: ")[2].partition("\n")[0]:
        if seen := _look(request.frames):
            number, start, end, box = seen
            answer = COLOUR_NAMES[number]
            cue = f"Visual Cue:\n- Timeframe: {start - 0.25}s - {end + 0.25}s\n"
            cue += f"- Box: square {box} at {start}s\n- Description: A {answer} square.\n"
    elif not answer and (heard := _listen(request.sound, PITCHES)):
        number, start, end, _ = heard
        answer, early = PITCH_NAMES[number], 2 * misplaces
        cue = f"Audio Cue:\n- Timeframe: {start - early:.2f}s - {end - early:.2f}s\n"
        cue += "- Description: A tone.\n"
    letter = re.search(rf"\n(\w)\. {answer}\n", text)
    final = letter[1] if letter else answer or "I cannot tell."
    # A count that left the pictures out would mean that the model never got them.
    pictures = sum(part["type"] == "image_url" for part in request.parts)
    usage = {"prompt_tokens": 500 + 100 * pictures, "completion_tokens": 50}
    return completion(f"{cue}Final Answer: {final}", usage=usage)


def judge(request, rating):
    if '{"correct"' not in request.text:
        return json.dumps({"rating": rating})
    reference, reply = re.findall(r"<(?:reference|reply)>(.*)</", request.text)
    return json.dumps({"correct": reference == reply})


def refine(url):
    """Reword each item's evidence through the studio's routes, and finish it."""
    with Caller(url, "annotator") as studio:
        for row in studio.read("queue")["rows"]:
            steps = studio.read("document", id=row["id"])["document"]["reference"]
            checked = [step | {"description": "Checked.", "labelled_by": "human"} for step in steps]
            studio.edit(row["id"], finish=True, reference=checked)
