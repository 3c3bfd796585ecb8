"""`anchor demo`: the whole loop on bundled clips, with local models."""

from dataclasses import replace
from pathlib import Path

from anchor_av.api.run import run
from anchor_av.core.settings import Settings
from anchor_av.extras import missing_extra
from anchor_av.reporting.report import Report
from anchor_av.running.progress import log

_ITEMS = Path(__file__).with_name("demo_items") / "items.jsonl"
_MODEL = "hf/HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
_JUDGE = "hf/facebook/bart-large-mnli"
# Each frame costs a small machine seconds.
_SETTINGS = Settings(max_frames=5)
_CAVEAT = "Models this small show the workflow and rank nothing."


def demo(out: str | Path = "anchor-demo") -> Report:
    """Run four clips of our own through a small local model and a small local judge."""
    try:
        from anchor_av.models.local.hub import download_bytes
    except ModuleNotFoundError as error:
        raise missing_extra("The demo", "local") from error
    log.info("The demo runs on this machine and needs no key. %s It uses:", _CAVEAT)
    roles = {"answers": _MODEL, "transcribes": _SETTINGS.transcriber, "judges": _JUDGE}
    for role, name in roles.items():
        log.info("  %s %s (%s)", name, role, _download(download_bytes(name.removeprefix("hf/"))))
    report = run(_ITEMS, _MODEL, out, judges=_JUDGE, settings=_SETTINGS)
    return replace(report, notices=(*report.notices, _CAVEAT))


def _download(size: int | None) -> str:
    if size == 0:
        return "already downloaded"
    return f"{f'{size / 1e9:.1f} GB ' if size else ''}to download from huggingface.co"
