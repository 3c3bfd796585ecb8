"""The special tokens and tags that models are trained to write, rewritten as plain text."""

import re

from anchor_av.core.traces.times import read_timeframe

_NUMBER = r"\s{0,4}\d{1,9}(?:\.\d{1,20})?\s{0,4}"
_BOX = re.compile(
    rf"<\|?(?:b?box|box_start)\|?>[\s(\[]{{0,4}}({_NUMBER}),({_NUMBER})"
    rf"\)?, ?\(?({_NUMBER}),({_NUMBER})"
    r"[\s)\]]{0,4}<(?:/b?box|\|box_end\|)>"
)
_MOMENT = re.compile(rf"(?:at ?)?<t>({_NUMBER})s?</t>(?:s\b)?")
_TIMES = re.compile(r"<(time|timestamp|timestep|glue)s?>([^<>]{0,400})</\1s?>", re.IGNORECASE)
_TOKEN = re.compile(r"<[|｜][\w▁]{1,40}[|｜]>|</s>|<(?:end_of_turn|eos)>|</?obj>")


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
