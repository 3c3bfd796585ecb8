"""The evidence of single replies, laid out for the page: frames, a timeline and the audit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from anchor_av.core.audits import TRIAL_KINDS, Audit, Trial, TrialKind
from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.items import Item
from anchor_av.core.references import MODALITIES, Reference, reference_of
from anchor_av.core.results import Response, Scorecard, Shown
from anchor_av.core.spans import Span
from anchor_av.core.trace_parser import parse_trace
from anchor_av.reporting.results import Entrant, Results, Row
from anchor_av.reporting.stills import Album, Still, evidence_stills, masked_still, spread
from anchor_av.running.conditions import CONDITIONS
from anchor_av.scoring.evidence import Cited, cited_in
from anchor_av.scoring.faithfulness import finding

# Keeps the page quick to open however large the run.
_MOST_REPLIES = 400
_FEWEST_ITEMS = 10


@dataclass(frozen=True)
class Lane:
    """One row of a timeline."""

    title: str
    kind: str
    spans: Sequence[Span]


@dataclass(frozen=True)
class TrialExhibit:
    """An audit's trials of one kind, with what the first of them was shown."""

    kind: TrialKind
    trials: Sequence[Trial]
    still: Still | None
    shown: Shown | None


@dataclass(frozen=True)
class Exhibit:
    """One reply with its evidence."""

    label: str
    card: Scorecard
    response: Response
    finding: str | None
    axis: Span | None = None
    lanes: Sequence[Lane] = ()
    stills: Sequence[Still] = ()
    # Why there are no stills, though frames were shown.
    trouble: str = ""
    audit: Audit | None = None
    trials: Sequence[TrialExhibit] = ()


def item_exhibits(
    results: Results, album: Album, wanted: Sequence[str], most: int | None
) -> tuple[list[tuple[Item, list[Exhibit]]], int]:
    """The chosen items with their replies, and how many items there are in all."""
    replies: dict[int, list[tuple[Entrant, Row]]] = {}
    for entrant in results.entrants:
        for row in entrant.all_rows:
            replies.setdefault(row.subject, []).append((entrant, row))
    chosen = list(replies.values())
    if wanted:
        chosen = [group for group in chosen if group[0][1].item.id in wanted]
        if unknown := set(wanted) - {group[0][1].item.id for group in chosen}:
            raise SetupError(f"No item has the id {min(unknown)!r}. `anchor export` lists the ids.")
    elif chosen:
        each = max(len(group) for group in chosen)
        chosen = spread(chosen, max(_FEWEST_ITEMS, _MOST_REPLIES // each) if most is None else most)
    exhibits = [
        (g[0][1].item, [_exhibit(entrant, row, album) for entrant, row in g]) for g in chosen
    ]
    return exhibits, len(replies)


def _exhibit(entrant: Entrant, row: Row, album: Album) -> Exhibit:
    response = entrant.response(row)
    label, arm = entrant.label, entrant.arm
    if arm.repeats > 1 or arm.circular:
        label += f" · {'turn' if arm.circular else 'repeat'} {row.key.repeat + 1}"
    shown = response.shown
    if shown is None or row.card.status == "failed":
        return Exhibit(label, row.card, response, None)
    reference = Reference((), (), entrant.info.rules)
    if CONDITIONS[entrant.arm.condition].groundable:
        reference = reference_of(row.item, shown.window, entrant.info.rules)
        reference = reference.within_reach_of(shown.frame_seconds)
    cited = cited_in(parse_trace(response.reply.text), shown, entrant.info.rules)
    try:
        stills, trouble = evidence_stills(row.item, reference, cited, shown, album), ""
        trials = _trials(entrant, row, album)
    except MediaError as error:
        stills, trials, trouble = [], [], f"The frames cannot be drawn. {error}"
    lanes = list(_lanes(reference, cited, shown))
    return Exhibit(
        label,
        row.card,
        response,
        finding(row.card),
        _axis(shown, lanes),
        lanes,
        stills,
        trouble,
        row.audit,
        trials,
    )


def _lanes(reference: Reference, cited: Cited, shown: Shown) -> Iterable[Lane]:
    yield Lane("Shown", "shown", [shown.window])
    for cue in MODALITIES:
        if cue == "audio" and shown.audible:
            yield Lane("Audible", "audible", shown.audible)
        if reference.spans(cue):
            yield Lane(f"Reference, {cue}", "reference", reference.spans(cue))
        if reference.spans(cue) or cited.spans(cue):
            yield Lane(f"Cited, {cue}", "cited", cited.spans(cue))


def _axis(shown: Shown, lanes: Sequence[Lane]) -> Span | None:
    """The window, stretched by up to half its length for times that were cited outside it."""
    start, end = shown.window
    times = [time for lane in lanes for span in lane.spans for time in span]
    room = (end - start) / 2
    return (max(min(times), start - room), min(max(times), end + room)) if room else None


def _trials(entrant: Entrant, row: Row, album: Album) -> list[TrialExhibit]:
    exhibits = []
    for kind in TRIAL_KINDS:
        if trials := [t for t in (row.audit.trials if row.audit else ()) if t.kind == kind]:
            shown = entrant.store.response(trials[0].recipe).shown
            still = masked_still(row.item, shown, album) if shown else None
            exhibits.append(TrialExhibit(kind, trials, still, shown))
    return exhibits
