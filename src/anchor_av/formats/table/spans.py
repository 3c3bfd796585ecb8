"""The part that each row shows, and where its evidence lies."""

from collections.abc import Iterator

from anchor_av.formats.table import times
from anchor_av.formats.table.cells import is_empty
from anchor_av.formats.table.contents import Row, Table, cells_of
from anchor_av.formats.values import shown

_CUES = {"visual": "visual", "video": "visual", "audio": "audio", "sound": "audio"}


def fill_segments(table: Table) -> None:
    for row, spans in _spans(table, "segment", "start", "end"):
        row.fields["segment"] = spans[0]
        if len(spans) > 1:
            cause = "has several spans. Give the one part that is shown."
            table.refuse(row, table.layout.columns["segment"], cause)


def fill_evidence(table: Table) -> None:
    column = table.layout.columns.get("cue", "")
    for row, spans in _spans(table, "evidence", "evidence_start", "evidence_end"):
        stated = row.source.fields.get(column) if column else None
        cue = "visual" if is_empty(stated) else _CUES.get(str(stated).strip().lower())
        steps = row.fields.setdefault("reference", [])
        if cue is None:
            table.refuse(row, column, f'is {shown(stated)}. Write "visual" or "audio".')
        elif isinstance(steps, list):
            steps.append({"cue": cue, "spans": spans})


def _spans(
    table: Table, whole: str, start: str, end: str
) -> Iterator[tuple[Row, list[list[float]]]]:
    """The rows that have spans, in one column or in two."""
    columns, how = table.layout.columns, table.layout.how
    if not (present := [name for name in (whole, start, end) if name in columns]):
        return
    cells = [cell for name in present for cell in cells_of(table.rows, columns[name])]
    stated = next(filter(None, (how[name] for name in present)), "")
    way = times.survey(cells, stated, present[0], table.layout.source_of(present[0]))
    if whole in columns:
        yield from (pair for pair in table.each(columns[whole], way.spans) if pair[1])
        return
    starts, ends = (
        dict(table.each(columns[name], way.stating(how[name]).moment)) for name in (start, end)
    )
    for row in table.rows:
        if row not in starts or row not in ends:
            continue
        span = [starts[row], ends[row]]
        if None not in span:
            yield row, [span]
        elif span != [None, None]:
            empty = columns[start if span[0] is None else end]
            table.refuse(row, empty, "is empty. Give both a start and an end, or neither.")
