"""Replies as lines of `Name: value`, which a large model writes and a small one fills in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from anchor_av.building.replies import labelled

_ORNAMENT = re.compile(r"[\s`*_#=-]*|```\w*")
_AROUND_A_CHOICE = " \t*_`\"'[]().!"
_KIND = (
    r"(?:(?:other|background|clear|distinct|discernible|noticeable|particular|specific|audible"
    r"|non speech|sound) )*(?:music|sounds?|events?|effects|noises?|speech|voices?|emotions?)"
)
_NOTHING = re.compile(
    r"(?:there (?:is|are|was|were) |i hear )?"
    rf"(?:none|n a|nothing(?: else)?|not|(?:nobody|no one) speaks|no(?: {_KIND}(?: n?or {_KIND})*)?"
    rf"|(?:only|just) speech|speech only|{_KIND}(?: is| are)? (?:not|absent))"
    r"(?: is| are| was| were| can be)?"
    r"(?: mentioned| described| heard| present| detected| audible| playing| applicable| specified)?"
    r"(?: (?:but|except(?: for)?|besides|other than|apart from) (?:the )?speech)?"
    r"(?: in (?:the|this) \w+)?"
)


@dataclass(frozen=True)
class Field:
    """The first word of `name` is its block in the prompt `questions-fields`."""

    name: str
    options: tuple[str, ...] = ()
    # The most that a small model may write.
    tokens: int = 40

    @property
    def key(self) -> str:
        return self.name.casefold()

    def choice(self, value: str) -> str | None:
        bare = value.casefold().strip(_AROUND_A_CHOICE).removeprefix("scene ")
        return next((option for option in self.options if option.casefold() == bare), None)


def read_records(text: str, fields: Sequence[Field]) -> list[dict[str, str]] | None:
    """Every set of the fields in a text, by their names. None if there is none, or one is partial.

    >>> read_records("1. **Q:** Who\\nspeaks?\\nA: Ann", [Field("Q"), Field("A")])
    [{'Q': 'Who speaks?', 'A': 'Ann'}]
    """
    known = {field.key: field for field in fields}
    records: list[dict[str, str]] = []
    current: Field | None = None
    for line in text.splitlines():
        key, value = labelled(line)
        # Models number their pairs, as in "Question 2".
        if field := known.get(key) or known.get(key.rstrip("0123456789 ")):
            if not records or field.name in records[-1]:
                records.append({})
            current, records[-1][field.name] = field, value
        elif current and _ORNAMENT.fullmatch(line):
            current = None if records[-1][current.name] else current
        elif current:
            records[-1][current.name] = f"{records[-1][current.name]} {line.strip()}".strip()
    whole = [_checked(record, fields) for record in records]
    return [record for record in whole if record] if whole and all(whole) else None


def read_ending(text: str, fields: Sequence[Field]) -> dict[str, str] | None:
    """The choices that a text closes with, one a line. What comes before them is only reasoning."""
    lines = [line for line in text.splitlines() if not _ORNAMENT.fullmatch(line)]
    closing = dict(map(labelled, lines[-len(fields) :]))
    return _checked({field.name: closing.get(field.key, "") for field in fields}, fields)


def is_nothing(text: str) -> bool:
    """Whether every clause says that there is none.

    >>> is_nothing("No music."), is_nothing("No music, only a thud.")
    (True, False)
    """
    clauses = [" ".join(re.findall(r"[^\W_]+", c)) for c in re.split("[.,;(]", text.casefold())]
    return any(clauses) and all(_NOTHING.fullmatch(clause) for clause in clauses if clause)


def _checked(record: dict[str, str], fields: Sequence[Field]) -> dict[str, str] | None:
    checked = {}
    for field in fields:
        # Small models repeat the label, or number their answers.
        echo = rf"^(?:{re.escape(field.name)}:|[1-4][.)])\s+"
        value = re.sub(echo, "", record.get(field.name, ""), flags=re.IGNORECASE)
        if not (kept := field.choice(value) if field.options else " ".join(value.split())):
            return None
        checked[field.name] = kept
    return checked
