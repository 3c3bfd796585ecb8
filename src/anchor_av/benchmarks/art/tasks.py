"""The terms of ART (Christop et al., EACL 2026): its tasks, and the kinds of irrelevant reply."""

import re
from functools import lru_cache

# By code, in the paper's order.
TASKS = {
    "AA": "Audio Arithmetics",
    "ATD": "Audio Transformation Detection",
    "CRLI": "Cross-Recording Language Identification",
    "CRSI": "Cross-Recording Speaker Identification",
    "STI": "Selective Text Inference",
    "SR": "Sound Reasoning",
    "SFC": "Speech Features Comparison",
    "TSR": "Text and Sound Reasoning",
    "TTLR": "Text and Temporal Localization Reasoning",
}
LONGEST_CODE = max(map(len, TASKS))
# An item's question when its words are only in the audio.
UNWRITTEN = "(The question is spoken in the audio, and was not written down.)"


_TEMPLATE = re.compile(r"(.*?)[\s_-]*(\d{1,3})")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold().replace("&", "and"))


_CODES = {_plain(spelling): code for code, name in TASKS.items() for spelling in (code, name)}


def task_code(name: str) -> str | None:
    """Return the code of a task, given as a code or a name in any case and with any separators.

    >>> task_code("sound_reasoning"), task_code("crli"), task_code("speech")
    ('SR', 'CRLI', None)
    """
    return _CODES.get(_plain(name))


@lru_cache(maxsize=1024)
def split_template(name: str) -> tuple[str, int] | None:
    """Return the task and the number of a template that is named as the paper names them.

    >>> split_template("atd-3"), split_template("clip_3")
    (('ATD', 3), None)
    """
    found = _TEMPLATE.fullmatch(name.strip()[:100])
    code = task_code(found[1]) if found else None
    return (code, int(found[2])) if found and code else None
