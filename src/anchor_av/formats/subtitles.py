"""Read SubRip, WebVTT and JSON subtitles as timed lines."""

import html
import json
import re
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

from anchor_av.core.errors import Problem
from anchor_av.core.items import Line
from anchor_av.formats.files.text import read_whole, unusable
from anchor_av.formats.values import as_seconds, finite, shown

SUFFIXES = (".srt", ".vtt", ".json")
# A cue's number stands on the line before its times, whether or not a blank line precedes it.
_TIMING = re.compile(r"^(?:[ \t]*\d+[ \t]*\n)?[ \t]*(\S+)[ \t]*-->[ \t]*(\S*).*", re.MULTILINE)
_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}")
# Captions roll without a break, and television shows up to four rows of them.
_ROLLING_GAP_SECONDS = 0.5
_ROLLING_ROWS = 4


class _Cue(NamedTuple):
    start: float
    end: float
    rows: list[list[str]]


def read_subtitles(path: Path, problems: list[Problem]) -> tuple[Line, ...]:
    """Return the lines in time order, without markup. A cue with bad times only gives a warning.

    Raises:
        DataError: The file cannot be read, or holds text but no cue.
    """
    text = read_whole(path, problems).replace("\ufeff", "")
    if path.suffix.lower() == ".json":
        return _json_lines(path, text)
    is_vtt = text.lstrip().startswith("WEBVTT")
    timings = list(_TIMING.finditer(text))
    if not timings and text.strip() and not is_vtt:
        raise unusable(path, "there is no subtitle in it. Save it as SRT or WebVTT.")
    if not text.strip():
        message = "it is empty, so there are no subtitles. Export it again, or remove it."
        problems.append(Problem(str(path), None, message, "warning"))
    cues = []
    number, counted = 1, 0
    for timing, following in zip(timings, [*timings[1:], None], strict=False):
        number, counted = number + text.count("\n", counted, timing.start(1)), timing.start(1)
        start, end = (finite(as_seconds(time)) for time in timing.groups())
        if start is None or end is None or not 0 <= start <= end:
            message = (
                f"the subtitle from {shown(timing[1])} to {shown(timing[2])} was left out. "
                "Write its times as 00:01:02,500 --> 00:01:04,000."
            )
            problems.append(Problem(str(path), number, message, "warning"))
        elif rows := _rows(text[timing.end() : following.start() if following else None], is_vtt):
            cues.append(_Cue(start, end, rows))
    return _lines(sorted(cues, key=lambda cue: cue.start))


def _json_lines(path: Path, text: str) -> tuple[Line, ...]:
    """Return the lines of a list of `start`, `end` and `line`, or of `timestamp` and `text`."""
    lines = []
    try:
        for cue in json.loads(text):
            times = cue["timestamp"] if "timestamp" in cue else (cue["start"], cue["end"])
            start, end = (finite(as_seconds(time)) for time in times)
            words = " ".join(cue["text" if "text" in cue else "line"].split())
            # Whisper gives no end for a line that its recording cuts off.
            if words and start is not None:
                lines.append(Line(start=start, end=max(start, end or start), text=words))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise unusable(path, "it is not a list of timed lines. Save it as SRT or WebVTT.") from None
    return tuple(sorted(lines, key=lambda line: line.start))


def _rows(body: str, is_vtt: bool) -> list[list[str]]:
    """Return the words of each row. What follows a blank line is a note or the next cue's name."""
    # In SubRip made from rolling captions, the upper row of a cue may be blank.
    spoken = (body if is_vtt else body.lstrip("\n")).partition("\n\n")[0]
    rows = html.unescape(_MARKUP.sub("", spoken)).split("\n")
    return list(filter(None, map(str.split, rows)))


def _lines(cues: list[_Cue]) -> tuple[Line, ...]:
    """Return a line for each cue, without the words that rolling captions repeat."""
    repeats = [0, *(_repeated(*pair) for pair in pairwise(cues))]
    spoken = [(cue, list(chain(*cue.rows)), n) for cue, n in zip(cues, repeats, strict=False)]
    rolling = 2 * sum(map(bool, repeats)) >= len(cues) and any(
        0 < count < len(words) for _, words, count in spoken
    )
    return tuple(
        Line(start=cue.start, end=cue.end, text=" ".join(new))
        for cue, words, count in spoken
        if (new := words[count:] if rolling else words)
    )


def _repeated(before: _Cue, cue: _Cue) -> int:
    """Count the words at the start of a cue that are the last rows of the one before."""
    if cue.start > before.end + _ROLLING_GAP_SECONDS:
        return 0
    words = list(chain(*cue.rows))
    endings = (list(chain(*before.rows[-count:])) for count in range(_ROLLING_ROWS, 0, -1))
    return next((len(ending) for ending in endings if words[: len(ending)] == ending), 0)
