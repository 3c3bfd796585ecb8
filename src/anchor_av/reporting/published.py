"""The papers' own rows. They are text in tables of their own, so no statistic can use them."""

import tomllib
from pathlib import Path

from anchor_av.reporting.tables import Table

_CAUTION = (
    "Published figures, not measured by this toolkit. Prompts, sampling and judges differ, so they "
    "cannot be ranked, pooled or tested against the other tables."
)


def published_tables(*files: Path) -> list[Table]:
    """By default, those of the papers on questions about media."""
    papers = files or sorted(Path(__file__).with_name("papers").glob("*.toml"))
    return [
        Table(
            f"published:{table['name']}",
            f"Published, not ours: {table['title']}",
            table["columns"],
            table["rows"],
            notes=[_CAUTION, *table["notes"], f"Source: {table['source']}"],
        )
        for file in papers
        for table in tomllib.loads(file.read_text(encoding="utf-8"))["tables"]
    ]
