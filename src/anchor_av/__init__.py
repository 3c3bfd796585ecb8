"""Find out whether a multimodal model really saw and heard what it claims.

The names in `__all__` are the public interface. Each is imported on first use, which keeps the
command line quick to start.
"""

from typing import TYPE_CHECKING

from anchor_av.core.exports import lazy_exports

if TYPE_CHECKING:
    from anchor_av.building.art.generate import synth_art
    from anchor_av.building.probes.generate import synth_probe
    from anchor_av.core.choices.extracting import extract_choice
    from anchor_av.core.errors import AnchorError, DataError, MediaError, SetupError, StoreError
    from anchor_av.core.items import Item
    from anchor_av.core.settings import Settings
    from anchor_av.core.traces.parser import parse_trace
    from anchor_av.formats.dataset import load
    from anchor_av.media.frames import sample_frames
    from anchor_av.outputs import export, export_lines, export_refined, report
    from anchor_av.reporting.report import Report
    from anchor_av.reporting.views.documents import render_report
    from anchor_av.studio.serving import Studio, serve_studio
    from anchor_av.workflows.auditing import audit
    from anchor_av.workflows.caching import cache_usage, clear_cache
    from anchor_av.workflows.curating import build_curate
    from anchor_av.workflows.data import check, import_items
    from anchor_av.workflows.demonstration import demo
    from anchor_av.workflows.evaluation import run, score
    from anchor_av.workflows.grounding import build_ground
    from anchor_av.workflows.item_exports import export_items
    from anchor_av.workflows.judge_checks import check_judges
    from anchor_av.workflows.merging import merge
    from anchor_av.workflows.question import Answer, ask
    from anchor_av.workflows.questioning import build_questions
    from anchor_av.workflows.replies import import_replies
    from anchor_av.workflows.reports import export_anchor

__all__ = [
    "AnchorError",
    "Answer",
    "DataError",
    "Item",
    "MediaError",
    "Report",
    "Settings",
    "SetupError",
    "StoreError",
    "Studio",
    "ask",
    "audit",
    "build_curate",
    "build_ground",
    "build_questions",
    "cache_usage",
    "check",
    "check_judges",
    "clear_cache",
    "demo",
    "export",
    "export_anchor",
    "export_items",
    "export_lines",
    "export_refined",
    "extract_choice",
    "import_items",
    "import_replies",
    "load",
    "merge",
    "parse_trace",
    "render_report",
    "report",
    "run",
    "sample_frames",
    "score",
    "serve_studio",
    "synth_art",
    "synth_probe",
]

_HOMES = {
    "building.art.generate": ["synth_art"],
    "building.probes.generate": ["synth_probe"],
    "core.choices.extracting": ["extract_choice"],
    "core.errors": ["AnchorError", "DataError", "MediaError", "SetupError", "StoreError"],
    "core.items": ["Item"],
    "core.settings": ["Settings"],
    "core.traces.parser": ["parse_trace"],
    "outputs": ["export", "export_lines", "export_refined", "report"],
    "formats.dataset": ["load"],
    "media.frames": ["sample_frames"],
    "reporting.views.documents": ["render_report"],
    "reporting.report": ["Report"],
    "studio.serving": ["Studio", "serve_studio"],
    "workflows.auditing": ["audit"],
    "workflows.caching": ["cache_usage", "clear_cache"],
    "workflows.curating": ["build_curate"],
    "workflows.data": ["check", "import_items"],
    "workflows.demonstration": ["demo"],
    "workflows.evaluation": ["run", "score"],
    "workflows.grounding": ["build_ground"],
    "workflows.item_exports": ["export_items"],
    "workflows.merging": ["merge"],
    "workflows.question": ["Answer", "ask"],
    "workflows.questioning": ["build_questions"],
    "workflows.reports": ["export_anchor"],
    "workflows.replies": ["import_replies"],
    "workflows.judge_checks": ["check_judges"],
}

__getattr__, __dir__ = lazy_exports(__name__, _HOMES)
