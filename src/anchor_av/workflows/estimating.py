from pathlib import Path

from anchor_av.reporting.report import Report
from anchor_av.running.calls import Pace
from anchor_av.workflows.jobs import Job


def estimate(job: Job, out: Path, pace: Pace) -> Report:
    raise NotImplementedError
