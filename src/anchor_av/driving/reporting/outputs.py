"""Writing the report of driving runs."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from anchor_av.driving.evaluation.runs import open_run
from anchor_av.driving.reporting.results import read_results
from anchor_av.driving.reporting.tables import build_report
from anchor_av.reporting.outputs import Output
from anchor_av.reporting.published import published_tables
from anchor_av.reporting.report import Report


def report_driving(folders: Sequence[Path], output: Output, *, published: bool = False) -> Report:
    with ExitStack() as stack:
        results = read_results([stack.enter_context(open_run(folder)) for folder in folders])

        def page(built: Report) -> str:
            # These load matplotlib.
            from anchor_av.driving.reporting.exhibits import frame_exhibits
            from anchor_av.reporting.views.html import render_tables

            return render_tables(
                built,
                ", ".join(results.runs),
                "driving.html",
                data=list(dict.fromkeys(system.info.data for system in results.systems)),
                total=len(results.frames),
                scenes=len({facts.scene for facts in results.frames.values()}),
                exhibits=frame_exhibits(results, output.items, output.max_items),
            )

        theirs = published_tables([Path(__file__).with_name("published.toml")] if published else [])
        return output.write(build_report(results), theirs, page, folders)
