"""Trains a small model on rendered scenes, and scores it on scenes of another seed.

Usage: python benchmarks/driving_experiment.py DIR

It takes about an hour on one core, and the same command resumes. It prints the tables that
docs/driving/training.md quotes, and leaves the page at DIR/run/report.html.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from small_driver import save_small_driver

import anchor_av
from anchor_av import driving
from anchor_av.driving.chain.prompt import build_request
from anchor_av.driving.chain.target import reference_chain, segments
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.data.layout import PICTURE_FILE, find_frames
from anchor_av.driving.records import STYLE_FILE, Style

TRAINING_SCENES, TRAINING_SEED = 12_000, 1
TEST_SCENES, TEST_SEED = 500, 2
TOKENIZER_SCENES = 2000
SCALE = 0.154
STYLE = Style(picture_size=(448, 160), instructions="brief")
# The longest targets have about 110 tokens.
MAX_TOKENS = 150
STAGE_ONE_STEPS, STAGE_TWO_STEPS = 2400, 3600

RECIPE = f"""
backbone.model = "untrained"
style = {{ picture_size = {list(STYLE.picture_size)}, instructions = "{STYLE.instructions}" }}
data = {{ dev_scenes = 96, dev_frames = 96 }}
machine = {{ micro_batch = 8, workers = 0, gradient_checkpointing = false, attention = "eager" }}

[training]
batch = 8
betas = [0.9, 0.98]
score_every = 1200
max_tokens = {MAX_TOKENS}

# The encoder starts from random weights, so it is neither slowed nor frozen.
[stage1]
steps = {STAGE_ONE_STEPS}
rate = 1.5e-3
encoder_rate = 1

[stage2]
steps = {STAGE_TWO_STEPS}
rate = 1.5e-3
encoder_rate = 1
"""
ARMS = {
    "grounded": {},
    "ungrounded": {"style.chain": "ungrounded", "stage2.steps": STAGE_ONE_STEPS + STAGE_TWO_STEPS},
}


class Ledger:
    """CPU seconds by task, with those of child processes and of earlier, interrupted calls.

    A call that is killed outright loses the seconds of the task that it was in.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._booked = 0.0
        self.seconds: dict[str, float] = json.loads(path.read_text()) if path.exists() else {}

    @contextmanager
    def task(self, name: str) -> Iterator[None]:
        print(name, file=sys.stderr)
        try:
            yield
        finally:
            used = sum(os.times()[:4])
            self.seconds[name] = self.seconds.get(name, 0) + used - self._booked
            self._booked = used
            self._path.write_text(json.dumps(self.seconds, indent=2))


@contextmanager
def drafted(folder: Path) -> Iterator[Path]:
    """So that a folder which exists is whole."""
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    yield draft
    draft.rename(folder)


def render(folder: Path, scenes: int, seed: int) -> None:
    driving.synth(folder, scenes, seed=seed, frames=1, scale=SCALE, records=False, workers=1)


def texts(scenes: Path) -> Iterator[str]:
    """What training will tokenise, piece by piece."""
    rng = np.random.default_rng(0)
    for folder in find_frames(scenes)[:TOKENIZER_SCENES]:
        sample = read_sample(folder)
        for ask in ("drive", "perceive"):
            yield build_request(sample, STYLE, ask=ask).parts[-1]
        for segment in segments(reference_chain(sample, rng), STYLE, sample.size):
            yield segment.text


def swap_pictures(scenes: Path, out: Path) -> None:
    """The same frames, each with the picture of the one before."""
    shutil.copytree(scenes, out)
    sources = find_frames(scenes)
    for place, folder in enumerate(find_frames(out)):
        shutil.copyfile(sources[place - 1] / PICTURE_FILE, folder / PICTURE_FILE)


def main(out: Path) -> int:
    torch.set_num_threads(1)
    out.mkdir(parents=True, exist_ok=True)
    # Relative paths make short names in the report.
    os.chdir(out)
    ledger = Ledger(Path("cpu-seconds.json"))
    training, test, swapped, untrained = map(Path, ("training", "test", "swapped", "untrained"))
    with ledger.task("Rendering"):
        render(training, TRAINING_SCENES, TRAINING_SEED)
        render(test, TEST_SCENES, TEST_SEED)
        if not swapped.exists():
            with drafted(swapped) as draft:
                swap_pictures(test, draft)
    with ledger.task("Making the untrained model"):
        if not untrained.exists():
            with drafted(untrained) as draft:
                save_small_driver(draft, texts(training))
                (draft / STYLE_FILE).write_text(STYLE.model_dump_json())
    recipe = Path("recipe.toml")
    recipe.write_text(RECIPE)
    models = []
    for arm, overrides in ARMS.items():
        with ledger.task(f"Training the {arm} chain"):
            trained = driving.train(training, arm, recipe=recipe, overrides=overrides)
        models.append(f"hf/{trained.model}")
    with ledger.task("Scoring"):
        reports = [
            driving.predict(test, [*models, f"hf/{untrained}"], "run", max_tokens=MAX_TOKENS),
            driving.predict(swapped, models[0], "run-swapped", max_tokens=MAX_TOKENS),
        ]
        for run in ("run", "run-swapped"):
            page = anchor_av.report(run, f"{run}.md").path
            print(f"# {run}\n\n{page.read_text(encoding='utf-8')}")
    print("| Task | CPU minutes |\n|---|---|")
    for task, seconds in [*ledger.seconds.items(), ("All", sum(ledger.seconds.values()))]:
        print(f"| {task} | {seconds / 60:.1f} |")
    return 0 if all(report.complete for report in reports) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
