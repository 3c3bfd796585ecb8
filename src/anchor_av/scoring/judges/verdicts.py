"""Read judges' replies. What cannot be read is missing, never the lowest score."""

import json
import re
from typing import Any, NamedTuple, get_args

from anchor_av.core.requests import Fixed, Form, Pick, Prose, Reply, Weigh
from anchor_av.core.results import Facet, Irrelevance, Matter, Rubric, Verdict

_KINDS: dict[str, Irrelevance] = {kind: kind for kind in get_args(Irrelevance) if kind != "empty"}
_OUTCOMES = {
    f" {spelling}": word
    for word in ("right", "wrong", "irrelevant")
    for spelling in (word, word.capitalize())
}
_WHY = "\nKind:"


class RelevanceRuling(NamedTuple):
    """`value` is 1 for a right reply and 0 for any other."""

    value: float
    irrelevance: Irrelevance | None = None


def relevance_form(rubric: Rubric) -> Form:
    kinds = tuple(f" {kind}" for kind in _offered(rubric))
    if rubric == "kind":
        return (Fixed("Kind:"), Weigh(kinds))
    # A form cannot turn on what was weighed, so the kind is always asked, and read if it applies.
    return (Fixed("Verdict:"), Weigh(tuple(_OUTCOMES)), Fixed(_WHY), Pick(kinds))


def weighed_finding(rubric: Rubric, probabilities: dict[str, float], text: str) -> RelevanceRuling:
    # Relevance is decided first: right and wrong together, against irrelevant.
    if rubric == "kind":
        return RelevanceRuling(0, _kind(rubric, max(probabilities, key=probabilities.__getitem__)))
    odds = dict.fromkeys(_OUTCOMES.values(), 0.0)
    for option, chance in probabilities.items():
        odds[_OUTCOMES[option]] += chance
    if odds["irrelevant"] > odds["right"] + odds["wrong"]:
        return RelevanceRuling(0, _kind(rubric, text.partition(_WHY)[2].partition("\n")[0]))
    return RelevanceRuling(float(odds["right"] > odds["wrong"]))


def stated_finding(rubric: Rubric, fields: dict[str, Any]) -> RelevanceRuling | None:
    """Return None if a field is missing, or if the fields contradict each other."""
    kind = fields.get("kind")
    if rubric == "kind":
        return RelevanceRuling(0, _kind(rubric, kind)) if isinstance(kind, str) else None
    relevant, correct = (_truth(fields.get(name)) for name in ("relevant", "correct"))
    if relevant is False and not correct:
        return RelevanceRuling(0, _kind(rubric, kind))
    return RelevanceRuling(float(correct)) if relevant and correct is not None else None


def _offered(rubric: Rubric) -> list[str]:
    # Where the form of the answer is left open, no wording is at fault.
    return [kind for kind in _KINDS if rubric == "kind" or kind != "wording"]


def _kind(rubric: Rubric, stated: object) -> Irrelevance:
    name = str(stated).strip().lower().replace("_", " ").replace("-", " ")
    return _KINDS[name] if name in _offered(rubric) else "unsorted"


def _truth(stated: object) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(stated).lower())


SCALE = range(1, 6)
_RATINGS = {str(rating): rating for rating in SCALE}
_YES_NO = {" yes": 1, " Yes": 1, " no": 0, " No": 0}
_TRUTH = {"true": 1, "yes": 1, "false": 0, "no": 0}
_REASON: Form = (Fixed("\nReason:"), Prose(24))
# With less of its probability on the options, the judge was about to write something else.
_LEAST_MASS = 0.5
_FENCE = re.compile(r"\A\s*```\w*")
_PLAIN = re.compile(r"(?:(rating|correct)\s*[:=]\s*)?(\w+)(?:\s*/\s*5)?\.?", re.IGNORECASE)


def verdict_form(facet: Matter, *, reason: bool = True) -> Form:
    # For a local judge, whose probabilities say more than its likeliest token does.
    ending = _REASON if reason else ()
    if facet in ("relevance", "kind"):
        return (*relevance_form(facet), *ending)
    if facet == "correct":
        return (Fixed("Correct:"), Weigh(tuple(_YES_NO)), *ending)
    return (Fixed("Rating: "), Weigh(tuple(_RATINGS)), *ending)


def read_verdict(judge: str, facet: Matter, reply: Reply) -> Verdict:
    if reply.status == "failed":
        return Verdict(judge=judge, facet=facet, value=None, reason=reply.reason)
    irrelevance, reason = None, ""
    if facet in ("relevance", "kind"):
        found, reason = _finding(facet, reply)
        value, irrelevance = found or (None, None)
    elif reply.probabilities is not None:
        value = _expected(facet, reply.probabilities)
    else:
        value, reason = _stated(facet, reply.text)
    if reply.probabilities is not None:
        reason = f"{reply.text.partition('Reason:')[2]} {_odds(reply.probabilities)}".strip()
    if value is None:
        excerpt = " ".join(reply.text.split())[:120] or f"({reply.status}, no text)"
        reason = f"Unreadable verdict: {excerpt}"
    return Verdict(
        judge=judge,
        facet=facet,
        value=value,
        reason=reason,
        raw=reply.text,
        probabilities=reply.probabilities,
        irrelevance=irrelevance,
    )


def _finding(rubric: Rubric, reply: Reply) -> tuple[RelevanceRuling | None, str]:
    if reply.probabilities is None:
        fields, rest = _opening_object(_unfenced(reply.text))
        return stated_finding(rubric, fields), _storable(rest)
    if sum(reply.probabilities.values()) < _LEAST_MASS:
        return None, ""
    return weighed_finding(rubric, reply.probabilities, reply.text), ""


def _expected(facet: Facet, probabilities: dict[str, float]) -> float | None:
    mass = sum(probabilities.values())
    if mass < _LEAST_MASS:
        return None
    values = _YES_NO if facet == "correct" else _RATINGS
    mean = sum(values[option] * chance for option, chance in probabilities.items()) / mass
    return float(mean > 0.5) if facet == "correct" else mean


def _odds(probabilities: dict[str, float]) -> str:
    """Return a local judge's true reason: its words are written only after its likeliest option."""
    merged: dict[str, float] = {}
    for option, chance in probabilities.items():
        merged[option.strip().lower()] = merged.get(option.strip().lower(), 0.0) + chance
    return f"(Probabilities: {', '.join(f'{name}: {p:.0%}' for name, p in merged.items())}.)"


def _stated(facet: Facet, text: str) -> tuple[float | None, str]:
    # Only the opening of the reply counts: anything later may be quoted from the graded text.
    name = "correct" if facet == "correct" else "rating"
    text = _unfenced(text)
    if text.startswith("{"):
        fields, rest = _opening_object(text)
        stated = fields.get(name)
        word = (
            str(int(stated)) if isinstance(stated, float) and stated.is_integer() else str(stated)
        )
    else:
        line, _, rest = text.partition("\n")
        plain = _PLAIN.fullmatch(line.replace("*", "").strip())
        word = plain[2] if plain and (plain[1] or name).lower() == name else ""
    value = (_TRUTH if facet == "correct" else _RATINGS).get(word.lower())
    return (None if value is None else float(value)), _storable(rest)


def _unfenced(text: str) -> str:
    return _FENCE.sub("", text).strip()


def _opening_object(text: str) -> tuple[dict[str, Any], str]:
    """Return the fields of the JSON object that a text opens with, if any, and the reason given."""
    try:
        fields, end = json.JSONDecoder(object_pairs_hook=_unambiguous).raw_decode(text)
    except (ValueError, RecursionError):
        return {}, ""
    if not isinstance(fields, dict):
        return {}, ""
    return fields, str(fields.get("reason") or "") + text[end:].replace("```", "")


def _storable(reason: str) -> str:
    return reason.strip().encode("utf-8", "replace").decode()


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("a field is given twice")
    return fields
