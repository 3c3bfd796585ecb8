"""What a judge says of a reply's relevance: right, wrong, or irrelevant and why."""

from typing import Any, NamedTuple, get_args

from anchor_av.core.art import Irrelevance
from anchor_av.core.forms import Fixed, Form, Pick, Weigh
from anchor_av.core.results import Rubric

_KINDS: dict[str, Irrelevance] = {kind: kind for kind in get_args(Irrelevance) if kind != "empty"}
_OUTCOMES = {
    f" {spelling}": word
    for word in ("right", "wrong", "irrelevant")
    for spelling in (word, word.capitalize())
}
_WHY = "\nKind:"


class Finding(NamedTuple):
    """`value` is 1 for a right reply and 0 for any other."""

    value: float
    irrelevance: Irrelevance | None = None


def relevance_form(rubric: Rubric) -> Form:
    kinds = tuple(f" {kind}" for kind in _offered(rubric))
    if rubric == "kind":
        return (Fixed("Kind:"), Weigh(kinds))
    # A form cannot turn on what was weighed, so the kind is always asked, and read if it applies.
    return (Fixed("Verdict:"), Weigh(tuple(_OUTCOMES)), Fixed(_WHY), Pick(kinds))


def weighed_finding(rubric: Rubric, probabilities: dict[str, float], text: str) -> Finding:
    """Relevance is decided first: right and wrong together, against irrelevant."""
    if rubric == "kind":
        return Finding(0, _kind(rubric, max(probabilities, key=probabilities.__getitem__)))
    odds = dict.fromkeys(_OUTCOMES.values(), 0.0)
    for option, chance in probabilities.items():
        odds[_OUTCOMES[option]] += chance
    if odds["irrelevant"] > odds["right"] + odds["wrong"]:
        return Finding(0, _kind(rubric, text.partition(_WHY)[2].partition("\n")[0]))
    return Finding(float(odds["right"] > odds["wrong"]))


def stated_finding(rubric: Rubric, fields: dict[str, Any]) -> Finding | None:
    """None if a field is missing, or if the fields contradict each other."""
    kind = fields.get("kind")
    if rubric == "kind":
        return Finding(0, _kind(rubric, kind)) if isinstance(kind, str) else None
    relevant, correct = (_truth(fields.get(name)) for name in ("relevant", "correct"))
    if relevant is False and not correct:
        return Finding(0, _kind(rubric, kind))
    return Finding(float(correct)) if relevant and correct is not None else None


def _offered(rubric: Rubric) -> list[str]:
    """Where the form of the answer is left open, no wording is at fault."""
    return [kind for kind in _KINDS if rubric == "kind" or kind != "wording"]


def _kind(rubric: Rubric, stated: object) -> Irrelevance:
    name = str(stated).strip().lower().replace("_", " ").replace("-", " ")
    return _KINDS[name] if name in _offered(rubric) else "unsorted"


def _truth(stated: object) -> bool | None:
    return {"true": True, "yes": True, "false": False, "no": False}.get(str(stated).lower())
