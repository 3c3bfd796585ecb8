"""Caveats that stand above the tables of a report."""

from collections.abc import Iterator

from anchor_av.core.modality import screening_warnings
from anchor_av.core.results import RunInfo
from anchor_av.reporting.cells import MOST_MISSING, plural
from anchor_av.reporting.judges.verdicts import judge_notices
from anchor_av.reporting.results import ModelResults, Results, condition_pairs, setup_differences
from anchor_av.scoring.grounding import has_boxes

_STOPS = {
    "truncated": (
        "A token cap",
        "Run again with a higher --max-tokens: only these are asked again.",
    ),
    "blocked": (
        "A filter",
        "The same command asks them again; if it recurs, change the item or the prompt.",
    ),
}


def notices(results: Results) -> list[str]:
    """Return what a reader must know before trusting the tables."""
    found = [notice for system in results.systems for notice in _unscored_replies(system)]
    found += _late_evidence(results)
    for info in results.infos:
        if info.set_aside:
            found.append(f"Set aside from {info.data}, and in no figure: {info.set_aside[0]}")
        if len(info.set_aside) > 1:
            found[-1] += f" (and {len(info.set_aside) - 1} more)"
        if info.shard:
            found.append(
                f"This is shard {info.shard[0]} of {info.shard[1]}, not the whole run. "
                "Join the shards with `anchor merge`."
            )
        if not info.judges and _calls_for_judges(info, results):
            found.append(
                "No judge was named, so open answers are not marked right or wrong. Give: "
                "anchor score RUN --judge MODEL"
            )
    if guided := dict.fromkeys(
        e.model_label for e in results.systems if e.arm.setup and e.arm.setup.guided
    ):
        found.append(
            f"Guided: {', '.join(guided)} was asked for each field in turn, and so could not "
            "break the outline, skip the visual cue or cite a time outside the clip."
        )
    found += _unmeasured(results)
    found += _screeners(results)
    found += _imports(results)
    found += _unscored_boxes(results)
    found += _confounded(results)
    cards = [row.card for system in results.systems for row in system.rows]
    found += judge_notices(results)
    if any(card.unscored.get("correct") == "verdict failed" for card in cards):
        found.append(
            "Some open answers got no verdict. Replies with no answer need none and still count "
            "as wrong, so Correct may be too low until the verdicts are made."
        )
    if short := sum(_short_panels(results)):
        found.append(f"Only part of the panel voted on {plural(short, 'score')}; see Each judge.")
    for what, kinds in _differences(results).items():
        if len(kinds) > 1:
            found.append(f"These rows differ in {what}, so they do not compare like with like.")
    return list(dict.fromkeys(found))


def _unscored_replies(system: ModelResults) -> Iterator[str]:
    """Yield what stopped a model's replies, and how many of the others could not be read."""
    rows = system.all_rows
    for status, (cause, remedy) in _STOPS.items():
        if stopped := [row for row in rows if row.card.status == status and row.card.lost]:
            said = system.response(stopped[0]).reply.reason.rstrip(".")
            yield (
                f"{cause} stopped {len(stopped)} of {plural(len(rows), 'reply')} of "
                f"{system.label} before any answer, so they have no score. "
                + (f"The provider said: {said}. " if said else "")
                + remedy
            )
    cards = [row.card for row in rows if not row.card.lost]
    unread = {"a readable citation": sum(card.citing == "unreadable" for card in cards)}
    # A benchmark with its own scorer has its own tables for replies that give no answer.
    if not system.protocol.scorer:
        unread = {"a readable answer": sum(card.unparsed for card in cards)} | unread
    for what, count in unread.items():
        if count > MOST_MISSING * len(cards):
            yield (
                f"{count / len(cards):.1%} of the replies of {system.label} ({count} of "
                f"{len(cards)}) lack {what}, and count as misses. Read some before you quote its "
                "figures: `anchor export` has their text."
            )


def _late_evidence(results: Results) -> Iterator[str]:
    rows = (row for system in results.systems for row in system.all_rows)
    if late := list(dict.fromkeys(row.item.id for row in rows if row.card.late_evidence)):
        yield (
            f"The evidence of {plural(len(late), 'item')} runs past the end of the clip, so the "
            f"times or the media may be wrong. The first is {late[0]}; `anchor check` lists them."
        )


def _calls_for_judges(info: RunInfo, results: Results) -> bool:
    return any(
        any(not row.item.options for row in e.rows)
        for e in results.systems
        if e.info is info and not e.protocol.scorer
    )


def _unmeasured(results: Results) -> Iterator[str]:
    for name in results.metrics:
        rows = (row for system in results.systems for row in system.all_rows)
        if count := sum(row.card.unscored.get(name) == "not measured" for row in rows):
            yield (
                f"The metric {name} has no value for {plural(count, 'reply')}, which came or whose "
                "item changed since it was last given. Score the run again with it."
            )


def _screeners(results: Results) -> Iterator[str]:
    for system in results.systems:
        items = {row.item.id: row.item for row in system.all_rows}
        yield from screening_warnings(items.values(), [system.arm])


def _confounded(results: Results) -> Iterator[str]:
    for system, base in condition_pairs(results):
        if names := setup_differences(system, base):
            yield (
                f"{system.model_label} under {system.arm.condition} is not compared with "
                f"{base.arm.condition}, because they also differ in {', '.join(names)}. "
                "Run both with the same settings."
            )


def _imports(results: Results) -> Iterator[str]:
    for system in results.systems:
        protocol = system.protocol
        if system.arm.setup is not None or not protocol.asks_evidence:
            continue
        delivered = [row for row in system.rows if not row.card.lost]
        if untimed := sum(row.card.citing is None for row in delivered):
            yield (
                f"Grounding is left out for {plural(untimed, 'reply')} of {system.label}, whose "
                "clock or segment is unknown."
            )


def _unscored_boxes(results: Results) -> Iterator[str]:
    for system in results.systems:
        model, info = system.arm.model, system.info
        if convention := info.box_conventions.get(model):
            remedy = (
                f"Import them again with --boxes {convention}."
                if system.arm.setup is None
                else f'Set boxes = "{convention}" for it in anchor.toml, and run again.'
            )
            yield (
                f"The boxes of {model} fit {convention} far better than the convention that was "
                f"declared, so they have no figure and its grounding rests on times alone. {remedy}"
            )
        elif system.protocol.asks_boxes:
            boxed = [r for r in system.rows if "grounded" in r.card.scores and has_boxes(r.item)]
            if boxed and not any(row.applies("box_iou") for row in boxed):
                yield (
                    f"No box of {system.label} was scored, so its grounding rests on times alone. "
                    "Boxes count only if they were asked for, and only at moments where the "
                    "reference knows the object's place."
                )


def _short_panels(results: Results) -> Iterator[int]:
    for system in results.systems:
        for row in system.all_rows:
            missing = {verdict.facet for verdict in row.card.verdicts if verdict.value is None}
            yield len(missing & row.card.scores.keys())


def _differences(results: Results) -> dict[str, set[object]]:
    asked: dict[str, set[int]] = {}
    media: dict[int, set[object]] = {}
    digests = {store: store.digests() for store in {system.store for system in results.systems}}
    for system in results.systems:
        known = digests[system.store] if len(digests) > 1 else {}
        for row in system.rows:
            if row.item.id in known:
                media.setdefault(row.subject, set()).add(known[row.item.id])
        asked.setdefault(system.model_label, set()).update(row.subject for row in system.all_rows)
    return {
        "their items": {frozenset(subjects) for subjects in asked.values()},
        "protocol or prompts": {(info.protocol, info.prompts) for info in results.infos},
        "their judges or rubrics": {info.panel for info in results.infos},
        "the media of equal items": max(media.values(), key=len, default=set()),
        "how they were audited": {
            row.audit.terms for e in results.systems for row in e.rows if row.audit
        },
        "how answers were read": {info.parser for info in results.infos},
        **{
            f"the code of the metric {name}": {
                info.metrics[name].code for info in results.infos if name in info.metrics
            }
            for name in results.metrics
        },
        "their witness": {info.witness for info in results.infos},
        "scoring tolerances": {info.rules for info in results.infos},
    }
