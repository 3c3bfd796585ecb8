"""`anchor demo`: the audit exposes a cheat that every overlap measure takes for honest."""

import json
from dataclasses import replace
from pathlib import Path

from anchor_av.api.ask import ask
from anchor_av.api.audit import audit
from anchor_av.api.data import load
from anchor_av.api.run import run
from anchor_av.building.probes.barred import SETTINGS, write_barred_probes
from anchor_av.core.settings import Settings
from anchor_av.extras import require
from anchor_av.reporting.outputs import write_output
from anchor_av.reporting.report import Report
from anchor_av.running.progress import log
from anchor_av.scoring.metrics import Answer

# Written by benchmarks/grounding_experiment.py.
_NETWORKS = Path(__file__).with_name("demo_models")
_NAMES = ("honest", "cheat")
_CLIPS = 12
# Neither network was trained on clips of this seed.
_SEED = 2
_PRETRAINED = "hf/HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
_STORY = (
    "Both toy networks name a star's colour and cite its shot. The cheat reads the "
    "colour off a bar in other shots, which only the audit shows."
)


def demo(out: str | Path = "anchor-demo") -> Report:
    """Run and audit two small bundled networks on generated clips. Nothing is downloaded."""
    require("The demo", "local", "torch", "transformers")
    items = write_barred_probes(Path(out, "clips"), _CLIPS, seed=_SEED, telling=True)
    lines = (
        f"{name}.model = {json.dumps(f'hf/{_NETWORKS / name}', ensure_ascii=False)}\n"
        for name in _NAMES
    )
    write_output(config := Path(out, "anchor.toml"), ["[models]\n", *lines])
    run(items, _NAMES, out, settings=SETTINGS, config=config)
    report = audit(out, config=config)
    return replace(report, notices=(_STORY, *report.notices))


def pretrained_answer(out: Path) -> Answer:
    """Ask a real pretrained model the first question of the demo in `out`."""
    from anchor_av.models.local.hub import download_bytes

    item = load(out / "clips" / "items.jsonl")[0]
    size = download_bytes(_PRETRAINED.removeprefix("hf/"))
    coming = f" It is a download of {size / 1e9:.1f} GB." if size else ""
    log.info("Now %s is asked: %s (It is %s.)%s", _PRETRAINED, item.question, item.answer, coming)
    answer: Answer = ask(
        item.media, item.question, _PRETRAINED, options=item.options, settings=Settings(frames=4)
    )
    return answer
