"""Removing the markup that models write: thinking tags, box and time tags, and special tokens."""

import re

from anchor_av.parsing.times import read_timeframe

_TAG = re.compile(r"[<◁\[](/?)(?:seed:)?think(?:ing)?(?:[>▷]|(?-i:(?<=THINK))\])", re.IGNORECASE)

_NUMBER = r"\s{0,4}\d{1,9}(?:\.\d{1,20})?\s{0,4}"
_BOX = re.compile(
    rf"<\|?(?:b?box|box_start)\|?>[\s(\[]{{0,4}}({_NUMBER}),({_NUMBER})"
    rf"\)?, ?\(?({_NUMBER}),({_NUMBER})"
    r"[\s)\]]{0,4}<(?:/b?box|\|box_end\|)>"
)
_MOMENT = re.compile(rf"(?:at ?)?<t>({_NUMBER})s?</t>(?:s\b)?")
_TIMES = re.compile(r"<(time|timestamp|timestep|glue)s?>([^<>]{0,400})</\1s?>", re.IGNORECASE)
_TOKEN = re.compile(r"<[|｜][\w▁]{1,40}[|｜]>|</s>|<(?:end_of_turn|eos)>|</?obj>")


def split_thinking(text: str) -> tuple[str, str]:
    """Return the visible words of a reply and its thinking, without the tags.

    A tag that is never closed hides the rest: the reply was cut off. A closing tag alone hides
    all before it: the chat template wrote the opening one.

    >>> split_thinking("<think>A or B?</think> B")
    ('B', 'A or B?')
    """
    if "<" not in text and "◁" not in text and "THINK]" not in text:
        return text.strip(), ""
    pieces: list[str] = []
    visible: list[int] = []
    inside, position = False, 0
    for tag in _TAG.finditer(text):
        if not inside and tag[1]:
            visible.clear()
        elif not inside:
            visible.append(len(pieces))
        pieces.append(text[position : tag.start()].strip())
        inside, position = not tag[1], tag.end()
    if not inside:
        visible.append(len(pieces))
    pieces.append(text[position:].strip())
    shown = set(visible)
    return (
        "\n".join(pieces[index] for index in visible if pieces[index]),
        "\n".join(piece for index, piece in enumerate(pieces) if piece and index not in shown),
    )


def without_tags(text: str) -> str:
    """Rewrite tagged boxes and times in the outline's notation, and drop special tokens.

    >>> without_tags("<box>(1,2),(3,4)</box>at<t>3.0</t>s<|im_end|>")
    ' [1, 2, 3, 4]  at 3.0s '
    """
    if "<" not in text:
        return text
    text = _BOX.sub(lambda box: f" [{', '.join(map(str.strip, box.groups()))}] ", text)
    text = _MOMENT.sub(lambda moment: f" at {moment[1].strip()}s ", text)
    return _TOKEN.sub("", _TIMES.sub(_as_prose, text))


def _as_prose(tag: re.Match[str]) -> str:
    """Give a tag's bare numbers their unit, without which prose would not cite them."""
    spans = read_timeframe(tag[2]).spans
    return f" at {', '.join(f'{start}s - {end}s' for start, end in spans)} " if spans else tag[0]
