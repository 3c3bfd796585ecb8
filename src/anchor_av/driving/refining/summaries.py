"""What the queue shows of a frame, and what keeps it from being finished."""

from collections.abc import Iterator

from pydantic import ValidationError

from anchor_av.annotating.kind import Document, Flaw, Summary
from anchor_av.driving import vocabulary
from anchor_av.driving.records import MAX_ELEMENTS
from anchor_av.driving.refining.sheets import Sheet
from anchor_av.formats.explain import explain
from anchor_av.formats.values import shown

_MAX_TITLE = 300
_MAX_PROBLEMS = 100
# Only their order matters: a frame's need is that of its gravest finding.
_FLAGGED, _FAULTY, _BARE, _BY_MODEL = 0.9, 0.6, 0.3, 0.1
_HAS_PROBLEMS = "It has problems that keep it from being finished"


def summarise(document: Document) -> Summary:
    try:
        sheet = Sheet.model_validate(document)
    except ValidationError as error:
        flaws = [Flaw(field="", message=message) for message in explain(error)[:_MAX_PROBLEMS]]
        return Summary("A damaged frame", "", (), _FAULTY, [_HAS_PROBLEMS], flaws, "")
    problems = list(_problems(sheet))[:_MAX_PROBLEMS]
    flags = [flag for flag in sheet.flags if not flag.settled]
    findings = [(_FLAGGED, f"Flagged: {flag.reason}") for flag in flags]
    findings += [(_FAULTY, problem["message"]) for problem in problems]
    if not sheet.origin.annotated:
        findings.append((_BARE, "It came without an annotation"))
    if sheet.origin.labelled_by == "model":
        findings.append((_BY_MODEL, "It has a model's labels"))
    if flags:
        problems.append(Flaw(field="flags", message="Settle each flag."))
    types = [pick.type for pick in sheet.elements if pick.type]
    texts = [
        getattr(pick, name)
        for pick in sheet.elements
        for name in ("type", *vocabulary.ATTRIBUTES, "implication")
    ]
    texts += [*sheet.context.values(), *sheet.events, sheet.reason, sheet.plan]
    title = " · ".join(filter(None, [", ".join(types) or "No elements", sheet.plan.strip()]))
    return Summary(
        title=title[:_MAX_TITLE],
        words="\n".join([*filter(None, texts), *(flag.reason for flag in flags)]),
        tags=[*(("flag", flag.tool) for flag in flags), *(("type", name) for name in types)],
        need=max((need for need, _ in findings), default=0.0),
        reasons=[reason for _, reason in findings],
        problems=problems,
        subject="",
    )


def _problems(sheet: Sheet) -> Iterator[Flaw]:
    if (over := len(sheet.elements) - MAX_ELEMENTS) > 0:
        message = f"A frame has at most {MAX_ELEMENTS} elements. Delete {over}."
        yield Flaw(field="elements", message=message)
    for index, pick in enumerate(sheet.elements):
        field = f"elements[{index}]"
        if not (pick.type.strip() and pick.category.strip()):
            yield Flaw(field=field, message=f"Element {index + 1} needs a type.")
        try:
            pick.element(sheet.origin.size)
        except ValueError:
            yield Flaw(field=field, message=f"Element {index + 1} is damaged. Delete it.")
    for name in sheet.context.keys() - vocabulary.CONTEXT.keys():
        yield Flaw(field="context", message=f"{shown(name)} is no part of the context.")
    for name in set(sheet.events) - set(vocabulary.EVENTS):
        yield Flaw(field="events", message=f"{shown(name)} is not one of the events.")
