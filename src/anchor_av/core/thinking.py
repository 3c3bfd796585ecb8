"""Hidden thinking, which some models write between tags in the text of a reply."""

import re

_TAG = re.compile(r"[<◁\[](/?)(?:seed:)?think(?:ing)?(?:[>▷]|(?-i:(?<=THINK))\])", re.IGNORECASE)


def split_thinking(text: str) -> tuple[str, str]:
    """The visible words of a reply and its thinking, without the tags.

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
