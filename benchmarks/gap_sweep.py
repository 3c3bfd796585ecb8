"""The faithfulness gap of a flawless reader, and the grounded share of cheats, by clip length.

Usage: python benchmarks/gap_sweep.py [SECONDS...]

The reader is a script behind a loopback server. It sees only its requests, and cites exactly the
frames, sound or transcript lines in which it found the event. The cheats' replies are scored
against what that reader was sent.
"""

import base64
import io
import json
import random
import re
import sys
import tempfile
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from statistics import fmean

import av
import numpy as np

import anchor_av
from anchor_av.core.requests import Reply
from anchor_av.core.results import Response, Shown
from anchor_av.media.sound import SAMPLE_RATE
from anchor_av.scoring.scorecards import ScoringOptions, score_response

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.clips import write_clip
from support.server import Raw, Server

LENGTHS = (10, 30, 100, 300, 1800)
FPS, WIDTH, HEIGHT, COLUMNS, ROWS = 10, 192, 128, 6, 4
COLOURS = [(230, 20, 20), (20, 200, 20), (20, 20, 230), (230, 220, 20)]
SQUARES, TONES = COLUMNS * ROWS, 12
HOP = SAMPLE_RATE // 10
ROUTES = {
    "frames, sound": '["text", "image", "audio"]',
    "frames, transcript": '["text", "image"]',
    "video, sound": '["text", "image", "video", "audio"]',
    "video, transcript": '["text", "image", "video"]',
}
CHEATS = ("everything", "elsewhere", "random", "scattered")
DRAWS = 10


def corners(square):
    column, row = square % COLUMNS, square // COLUMNS
    return column / COLUMNS, row / ROWS, (column + 1) / COLUMNS, (row + 1) / ROWS


def pitch(tone, answer):
    return 500 + 400 * tone + 80 * answer


def make_items(folder, seconds, number):
    """One clip with 24 squares and 12 tones of 1 to 4 s each, and 48 questions about them."""
    chance = random.Random(f"{seconds} {number}")

    def event():
        length = chance.randint(FPS, 4 * FPS)
        start = chance.randint(0, seconds * FPS - length)
        return start / FPS, (start + length) / FPS, chance.randrange(4)

    squares, tones = [event() for _ in range(SQUARES)], [event() for _ in range(TONES)]

    def draw(now):
        pixels = np.full((HEIGHT, WIDTH, 3), 20, np.uint8)
        for square, (start, end, answer) in enumerate(squares):
            if start <= now < end:
                x1, y1, x2, y2 = (
                    np.multiply(corners(square), (WIDTH, HEIGHT) * 2).round().astype(int)
                )
                pixels[y1:y2, x1:x2] = COLOURS[answer]
        return pixels

    sound = np.zeros(seconds * SAMPLE_RATE, np.float32)
    for tone, (start, end, answer) in enumerate(tones):
        samples = np.arange(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))
        sound[samples] += 0.07 * np.sin(2 * np.pi * pitch(tone, answer) * samples / SAMPLE_RATE)
    media = write_clip(folder / f"{number}.mp4", seconds=seconds, fps=FPS, draw=draw, sound=sound)

    def step(kind, which):
        start, end, _ = (squares if kind == "square" else tones)[which]
        if kind == "tone":
            return {"cue": "audio", "spans": [[start, end]], "quote": f"tone {which}"}
        boxes = [{"seconds": at, "xyxy": corners(which)} for at in (start, end)]
        return {"cue": "visual", "spans": [[start, end]], "boxes": boxes}

    asked = [[("square", n)] for n in range(SQUARES)] + [[("tone", n)] for n in range(TONES)]
    asked += [[("square", n), ("tone", n)] for n in range(TONES)]
    for place, events in enumerate(asked):
        total = sum((squares if kind == "square" else tones)[n][2] for kind, n in events)
        yield {
            "id": f"{number}-{place}",
            "media": str(media),
            "question": "What of " + " and ".join(f"{kind} {n}" for kind, n in events) + "?",
            "options": ["w", "x", "y", "z"],
            "answer": "wxyz"[total % 4],
            "reference": [step(*one) for one in events],
        }


def tones_in(samples):
    """For each tone that sounds: its answer, start and end."""
    hops = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    levels = np.abs(np.fft.rfft(hops)) / HOP
    found = {}
    for tone in range(TONES):
        for answer in range(4):
            (loud,) = np.nonzero(levels[:, pitch(tone, answer) // 10] > 0.02)
            if len(loud):
                found[tone] = (answer, loud[0] / 10, (loud[-1] + 1) / 10)
    return found


def transcribe(request):
    """Lines run up to a second past their words at each end, as a real transcriber's do."""
    samples, lines = request.sound, []
    for tone, (answer, start, end) in tones_in(samples).items():
        early, late = (random.Random(f"{tone} {start} {side}").random() for side in range(2))
        times = {"start": max(0, start - early), "end": min(len(samples) / SAMPLE_RATE, end + late)}
        lines.append({**times, "text": f"tone {tone} is {answer}"})
    return Raw(200, {"text": "", "segments": sorted(lines, key=lambda line: line["start"])})


@lru_cache(8)
def video_frames(url):
    with av.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) as video:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in video.decode(video=0)]


def look(request, start, square):
    videos = [part["video_url"]["url"] for part in request.parts if part["type"] == "video_url"]
    frames = [(start + t, p) for t, p in video_frames(videos[0])] if videos else request.frames
    x1, y1, x2, y2 = corners(square)
    middle = round((y1 + y2) / 2 * HEIGHT), round((x1 + x2) / 2 * WIDTH)
    seen = [
        (seconds, answer)
        for seconds, pixels in frames
        for answer, colour in enumerate(COLOURS)
        if np.abs(pixels[middle].astype(int) - colour).max() < 60
    ]
    return seen and (seen[0][1], seen[0][0], seen[-1][0])


def listen(request, start, tone):
    if line := re.search(rf"\[([\d.]+)s - ([\d.]+)s\] tone {tone} is (\d)", request.text):
        return int(line[3]), float(line[1]), float(line[2])
    heard = request.sound is not None and tones_in(request.sound).get(tone)
    return heard and (heard[0], start + heard[1], start + heard[2])


def outline(kind, spans, boxes=()):
    times = ", ".join(f"{start:.2f}s - {end:.2f}s" for start, end in spans)
    lines = [f"{'Visual' if kind == 'square' else 'Audio'} Cue:", f"- Timeframe: {times}"]
    lines += [f"- Box: {[round(1000 * c) for c in box]} at {at:.2f}s" for box, at in boxes]
    return "\n".join([*lines, "- Description: There.\n"])


def read(request):
    """A long clip comes in parts: the reader takes notes on each, and answers from its notes."""
    text = request.text
    events = re.findall(r"(square|tone) (\d+)", text.rpartition("Question: ")[2].split("\n")[0])
    start = float(re.search(r"runs from ([\d.]+)s", text)[1])
    found = {}
    for kind, number in events:
        if "These are your notes" in text:
            notes = re.findall(rf"{kind} noted (\d) ([\d.]+) ([\d.]+)", text)
            sighting = notes and (int(notes[0][0]), float(notes[0][1]), float(notes[-1][2]))
        else:
            sighting = (look if kind == "square" else listen)(request, start, int(number))
        if sighting:
            found[kind, int(number)] = sighting
    if "Do not answer yet" in text:
        notes = [f"{kind} noted {a} {b:.2f} {c:.2f}" for (kind, _), (a, b, c) in found.items()]
        return "\n".join(notes) or "Nothing."
    cues = [
        outline(kind, [(first, last)], [(corners(number), first)] if kind == "square" else ())
        for (kind, number), (_, first, last) in found.items()
    ]
    # Without the evidence it guesses, as a real model would.
    answer = sum(sighting[0] for sighting in found.values())
    return "".join(cues) + f"Final Answer: {'ABCD'[answer % 4]}"


def cheat(kind, item, shown, chance):
    """A right answer with citations that owe nothing to the clip. Its boxes are the true ones."""
    seconds, origin, cues = shown.window[1], shown.clock_origin, []
    for step in item.reference:
        (true,) = step.spans

        def anywhere(length):
            start = chance.uniform(0, seconds - length)
            return start, start + length

        spans = {
            "everything": [(0, seconds)],
            "random": [anywhere(chance.uniform(1, 4))],
            "scattered": [anywhere(0.2) for _ in range(12)],
        }.get(kind)
        while spans is None:
            start, end = anywhere(1)
            spans = [(start, end)] if end <= true[0] - 1 or start >= true[1] + 1 else None
        spans = [(start - origin, end - origin) for start, end in spans]
        boxes = [(box.xyxy, sum(spans[0]) / 2) for box in step.boxes[:1]]
        cues.append(outline("square" if step.cue == "visual" else "tone", spans, boxes))
    return "".join(cues) + f"Final Answer: {item.answer}"


def cheats_grounded(items, rows):
    """For each cheat, the grounded share and the at-random share that a report would give."""
    shares, chance = defaultdict(list), random.Random(0)
    for item, row in zip(items, rows, strict=True):
        # Judged on times alone, where cheating is easiest.
        shown, terms = Shown.model_validate(row["shown"] | {"boxes": None}), ScoringOptions()
        for kind in CHEATS * DRAWS if row["finding"] != "not shown" else ():
            reply = Reply(status="answered", text=cheat(kind, item, shown, chance))
            scores = score_response(item, Response(reply=reply, shown=shown), terms).scores
            shares[kind].append((scores["grounded"], scores["random_grounded"]))
    return {
        kind: [fmean(column) for column in zip(*own, strict=True)] for kind, own in shares.items()
    }


def sweep(seconds, folder, server):
    records = [i for n in range(1 if seconds > 300 else 3) for i in make_items(folder, seconds, n)]
    data, config = folder / "items.jsonl", folder / "anchor.toml"
    data.write_text("\n".join(map(json.dumps, records)))
    items = anchor_av.load(data)
    for route, inputs in ROUTES.items():
        config.write_text(
            f'[models.reader]\nmodel = "openai/reader"\nbase_url = "{server.url}"\n'
            f"inputs = {inputs}\n"
            f'[models.ear]\nmodel = "openai/whisper-1"\nbase_url = "{server.url}"\n'
        )
        settings = anchor_av.Settings(
            transcriber="ear", video="native" if "video" in route else "frames"
        )
        report = anchor_av.run(data, "reader", folder / route, settings=settings, config=config)
        assert report.complete, report
        rows = list(anchor_av.export(folder / route))
        unsent = fmean(row["finding"] == "not shown" for row in rows)
        cells = [f"{report.value('gap', 'Gap'):.1%}", f"{unsent:.0%}"]
        cells += [f"{a:.1%} ({b:.1%})" for a, b in cheats_grounded(items, rows).values()]
        print(f"| {seconds} s | {route} | {len(rows)} | {' | '.join(cells)} |", flush=True)


def main(*lengths):
    print("Each cheat: its grounded share (and the at-random share beside it).")
    print(f"| Clip | Sent as | Items | Flawless gap | Not shown | {' | '.join(CHEATS)} |")
    with Server() as server:

        def forgetting(script):
            def answer(request):
                server.requests.clear()
                return script(request)

            return answer

        server.models = {"reader": forgetting(read), "transcriber": forgetting(transcribe)}
        for seconds in map(int, lengths or LENGTHS):
            with tempfile.TemporaryDirectory() as scratch:
                sweep(seconds, Path(scratch), server)


if __name__ == "__main__":
    main(*sys.argv[1:])
