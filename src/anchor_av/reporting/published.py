"""The papers' own rows. They are text in tables of their own, so no statistic can use them."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from anchor_av.reporting.tables import Table

_CAUTION = (
    "Published figures, not measured by this toolkit. Prompts, sampling and judges differ, so they "
    "cannot be ranked, pooled or tested against the other tables."
)


def published_tables(files: Iterable[Path]) -> list[Table]:
    return [
        Table(
            f"published:{table['name']}",
            f"Published, not ours: {table['title']}",
            table["columns"],
            table["rows"],
            notes=[_CAUTION, *table["notes"], f"Source: {table['source']}"],
        )
        for file in files
        for table in tomllib.loads(file.read_text(encoding="utf-8"))["tables"]
    ]
