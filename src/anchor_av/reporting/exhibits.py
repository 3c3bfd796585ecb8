"""The evidence of single replies, laid out for the page: frames, a timeline and the audit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from anchor_av.core.audits import TRIAL_KINDS, Audit, Trial, TrialKind
from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.items import Item
from anchor_av.core.references import MODALITIES, Reference, reference_of
from anchor_av.core.results import Response, Scorecard, Shown, Verdict
from anchor_av.core.spans import Span
from anchor_av.core.traces.parser import parse_trace
from anchor_av.reporting.metrics import METRICS, written
from anchor_av.reporting.results import Entrant, Results, Row
from anchor_av.reporting.stills import Album, Still, evidence_stills, masked_still
from anchor_av.running.conditions import CONDITIONS
from anchor_av.running.sampling import spread
from anchor_av.scoring.evidence import Cited, cited_in

# Keeps the page quick to open however large the run.
_MOST_REPLIES = 400
_FEWEST_ITEMS = 10
_YES_OR_NO = ("phantom_sound", "outside_shown", "relevant", "lenient_relevant", "lenient_correct")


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
    axis: Span | None = None
    lanes: Sequence[Lane] = ()
    stills: Sequence[Still] = ()
    # Why there are no stills, though frames were shown.
    trouble: str = ""
    audit: Audit | None = None
    trials: Sequence[TrialExhibit] = ()
    # A later turn or repeat, of which the page shows only the outcome at first.
    folded: bool = False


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


def reply_label(entrant: Entrant, row: Row) -> str:
    arm = entrant.arm
    if arm.repeats > 1 or arm.circular:
        return f"{entrant.label} · {'turn' if arm.circular else 'repeat'} {row.key.repeat + 1}"
    return entrant.label


def outcome(card: Scorecard) -> str | None:
    """None where correctness does not apply, or no judge decided it."""
    if card.lost:
        return "failed"
    if "correct" not in card.scores:
        return None
    return "right" if card.scores["correct"] else "wrong"


def written_scores(card: Scorecard) -> list[tuple[str, str]]:
    """The title and value of each score that the reply's badges do not already give."""
    found = []
    for name, metric in METRICS.items():
        if name in ("correct", "grounded", "point_hit", "point_near"):
            continue
        if name in card.unscored:
            found.append((metric.title, str(card.unscored[name])))
        elif name in card.scores and name in _YES_OR_NO:
            found.append((metric.title, "yes" if card.scores[name] else "no"))
        elif name in card.scores:
            found.append((metric.title, written(card.scores[name], metric.unit)))
    if card.testimony:
        found.append(("Witness", card.testimony.reason))
    return found


def written_verdict(verdict: Verdict) -> tuple[str, str]:
    """What a judge was asked, and what it found."""
    irrelevant = verdict.irrelevance or verdict.facet == "kind"
    title = "Irrelevant" if irrelevant else METRICS[verdict.facet].title
    if verdict.value is None:
        return title, "no verdict" if verdict.failed else "withheld"
    if verdict.irrelevance:
        return title, verdict.irrelevance
    if verdict.facet == "correct":
        return title, "yes" if verdict.value else "no"
    return title, written(verdict.value, "rating")


def scored_reference(entrant: Entrant, row: Row, shown: Shown) -> Reference:
    """The reference that a reply's citations are measured against; empty if they are not."""
    if not CONDITIONS[entrant.arm.condition].groundable:
        return Reference((), (), entrant.info.rules)
    return reference_of(row.item, shown.window, entrant.info.rules)


def _exhibit(entrant: Entrant, row: Row, album: Album) -> Exhibit:
    response = entrant.response(row)
    label, shown = reply_label(entrant, row), response.shown
    if shown is None or row.card.status == "failed":
        return Exhibit(label, row.card, response)
    reference = scored_reference(entrant, row, shown)
    cited = cited_in(parse_trace(response.reply.text), shown, entrant.info.rules, row.item)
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
        _axis(shown, lanes),
        lanes,
        stills,
        trouble,
        row.audit,
        trials,
        folded=row.key.repeat > 0,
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
