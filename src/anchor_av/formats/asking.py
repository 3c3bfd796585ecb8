"""What a data file says, or fails to say, about how its questions are to be asked."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from anchor_av.core.errors import Problem
from anchor_av.formats.art.columns import yes_or_no
from anchor_av.formats.reader import Entry

_SOUND_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a", ".aac")


def protocol_of(entries: Sequence[Entry], usual: str, path: Path, problems: list[Problem]) -> str:
    """The protocol that all records name. One run has one, so a mixed file gets the usual."""
    named = list(dict.fromkeys(entry.protocol or usual for entry in entries))
    if len(named) > 1:
        message = (
            f"its items are for different protocols ({', '.join(named)}), so the default is "
            f"{usual}. Give --protocol, or keep each kind in a file of its own."
        )
        problems.append(Problem(str(path), None, message, "warning"))
    return named[0] if len(named) == 1 else usual


def spoken_doubts(entries: Sequence[Entry], path: Path) -> Iterator[Problem]:
    """Such a table may be ART's without its task names, or hold written questions on sounds."""
    if entries and all(
        PurePath(item.media).suffix.lower() in _SOUND_SUFFIXES
        and yes_or_no(item.answer)
        and "question_in_media" not in item.model_fields_set
        for item in (entry.item for entry in entries)
    ):
        message = (
            "these are recordings with Yes or No answers, and their questions will be sent as "
            "text. If the questions are spoken, as ART's are, give --format art. If not, add a "
            "column `question_in_media` of false."
        )
        yield Problem(str(path), None, message, "warning")
