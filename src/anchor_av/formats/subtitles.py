"""SubRip and WebVTT files, as timed lines."""

import html
import re
from pathlib import Path

from anchor_av.core.errors import Problem
from anchor_av.core.items import Line
from anchor_av.formats.files.text import UNDECODED, read_blocks, unusable
from anchor_av.formats.values import as_seconds, finite, shown

SUFFIXES = (".srt", ".vtt")
# A cue's number stands on the line before its times, whether or not a blank line precedes it.
_TIMING = re.compile(r"^(?:[ \t]*\d+[ \t]*\n)?[ \t]*(\S+)[ \t]*-->[ \t]*(\S*).*", re.MULTILINE)
_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|<\d[\d:.]*>|\{\\[^{}]*\}")


def read_subtitles(path: Path, problems: list[Problem]) -> tuple[Line, ...]:
    """The lines in order of time, without markup. A cue with bad times is left out with a warning.

    Raises:
        DataError: The file cannot be read, or holds text but no cue.
    """
    text = "".join(read_blocks(path, problems)).lstrip("\ufeff")
    if UNDECODED.search(text):
        raise unusable(path, "the text is damaged or in an unknown encoding. Save it as UTF-8.")
    timings = list(_TIMING.finditer(text))
    if not timings and text.strip() and not text.startswith("WEBVTT"):
        raise unusable(path, "there is no subtitle in it. Save it as SRT or WebVTT.")
    lines = []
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
        elif words := _words(text[timing.end() : following.start() if following else None]):
            lines.append(Line(start=start, end=end, text=words))
    return tuple(sorted(lines, key=lambda line: line.start))


def _words(body: str) -> str:
    """What follows a blank line is a note or the next cue's name."""
    spoken = body.partition("\n\n")[0]
    return " ".join(html.unescape(_MARKUP.sub("", spoken)).split())
