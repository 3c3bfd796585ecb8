"""All that is needed to add a model, a metric or a benchmark, in a file or in a package."""

from anchor_av.benchmarks.base import Benchmark, Breakdown, Source, TableSpec
from anchor_av.benchmarks.plugins import FormatPlugin, ProtocolPlugin
from anchor_av.core.protocol import Protocol, Scorer
from anchor_av.core.requests import Picture, Reply, Request, Sound, Usage, Video
from anchor_av.core.results import Scorecard, ScoreLabel
from anchor_av.models.base import CallError
from anchor_av.models.plugins import ModelPlugin
from anchor_av.reporting.results import score_figures
from anchor_av.reporting.tables import Table
from anchor_av.scoring.metrics import Metric

__all__ = [
    "Benchmark",
    "Breakdown",
    "CallError",
    "FormatPlugin",
    "Metric",
    "ModelPlugin",
    "Picture",
    "Protocol",
    "ProtocolPlugin",
    "Reply",
    "Request",
    "ScoreLabel",
    "Scorecard",
    "Scorer",
    "Sound",
    "Source",
    "Table",
    "TableSpec",
    "Usage",
    "Video",
    "score_figures",
]
