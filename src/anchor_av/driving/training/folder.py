"""A training run's folder. Whatever moment a kill comes at, what is in it can be resumed."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock, Timeout
from pydantic import ValidationError

from anchor_av.core.errors import SetupError, StoreError
from anchor_av.core.items import Record
from anchor_av.files import replacing

R = TypeVar("R", bound=Record)

_PROGRESS = "progress.json"


class Identity(Record):
    """A record of everything that a run's weights depend on."""

    version: Literal[1] = 1
    # By table, without [machine].
    recipe: dict[str, dict[str, Any]]
    data: str
    # The commit, or a fingerprint of the folder.
    backbone: str


class Progress(Record):
    """A record of how far a stage had come at a checkpoint."""

    version: Literal[1] = 1
    step: int = 0
    best_step: int | None = None
    best_score: float | None = None


class RunFolder:
    """A training run's files. Every process reads them, and only the first changes them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._checkpoints = path / "checkpoints"
        self._log = path / "log.jsonl"
        self.draft = self._checkpoints / "draft"

    def model(self, stage: int) -> Path:
        """Return astage's best model. It is there once the stage is finished."""
        return self.path / f"stage{stage}"

    def state(self, stage: int, step: int) -> Path:
        return self._checkpoints / f"stage{stage}-state-{step}"

    def candidate(self, stage: int, step: int) -> Path:
        return self._checkpoints / f"stage{stage}-model-{step}"

    @contextmanager
    def claimed(self, identity: Identity) -> Iterator[None]:
        """Start a run here, or check that the one here is the same, and keep others out."""
        record = self.path / "training.json"
        with ExitStack() as stack:
            self.path.mkdir(parents=True, exist_ok=True)
            if not record.exists() and any(self.path.glob("[!.]*")):
                raise SetupError(f"{self.path} holds other files. Name a new or empty folder.")
            try:
                stack.enter_context(FileLock(self.path / ".lock", timeout=0))
            except Timeout:
                raise StoreError(f"Another job is training in {self.path}. Wait for it.") from None
            # A run that has nothing to lose, such as one that ran out of memory, may be changed.
            if any(self.path.glob("stage?")) or any(self._checkpoints.glob("*-state-*")):
                self._refuse_changes(_read(record, Identity), identity)
            else:
                with replacing(record) as file:
                    file.write(identity.model_dump_json(indent=2).encode())
            yield

    def progress(self, stage: int) -> Progress:
        states = self._checkpoints.glob(f"stage{stage}-state-*")
        saved = [_read(state / _PROGRESS, Progress) for state in states]
        return max(saved, key=lambda progress: progress.step, default=Progress())

    def rewind(self, stage: int, progress: Progress) -> None:
        """Forget what was done after the checkpoint, as it will be done again."""
        self._prune(stage, progress)
        lines = self._log.read_bytes().splitlines(keepends=True) if self._log.exists() else []
        with replacing(self._log) as file:
            file.writelines(line for line in lines if _is_logged_by(line, stage, progress.step))

    def log(self, stage: int, step: int, entry: Mapping[str, Any]) -> None:
        with self._log.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"version": 1, "stage": stage, "step": step, **entry}) + "\n")

    def keep_candidate(self, stage: int, step: int) -> None:
        self._publish(self.candidate(stage, step))

    def discard_draft(self) -> None:
        shutil.rmtree(self.draft)

    def keep_state(self, stage: int, progress: Progress) -> None:
        (self.draft / _PROGRESS).write_text(progress.model_dump_json(), encoding="utf-8")
        self._publish(self.state(stage, progress.step))
        self._prune(stage, progress)

    def finish(self, stage: int, best_step: int) -> None:
        self.candidate(stage, best_step).rename(self.model(stage))
        shutil.rmtree(self._checkpoints)

    def _publish(self, name: Path) -> None:
        # Otherwise a power cut could leave the new name over files that were never written.
        for path in self.draft.rglob("*"):
            if path.is_file():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        self.draft.rename(name)

    def _prune(self, stage: int, progress: Progress) -> None:
        kept = (self.state(stage, progress.step), self.candidate(stage, progress.best_step or 0))
        self._checkpoints.mkdir(exist_ok=True)
        if self.draft.exists():
            self.discard_draft()
        for path in sorted(self._checkpoints.glob("stage*")):
            if path not in kept:
                # Renamed first, so that no half-removed checkpoint is ever found.
                path.rename(self.draft)
                self.discard_draft()

    def _refuse_changes(self, old: Identity, new: Identity) -> None:
        changes = [
            f"{table}.{key} was {json.dumps(before)}"
            for table, settings in old.recipe.items()
            for key, before in settings.items()
            if new.recipe.get(table, {}).get(key) != before
        ]
        if not changes and old.data != new.data:
            changes.append("the frames or their annotations have changed")
        if not changes and old.backbone != new.backbone:
            changes.append(f"the backbone has changed from {old.backbone}")
        if changes:
            raise SetupError(
                f"{self.path} holds another training run: {'; '.join(changes)}. "
                "Undo the change to resume it, or name a new folder."
            )


def _read(path: Path, kind: type[R]) -> R:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        raise StoreError(
            f"{path} is damaged, or was written by a later version. "
            "Restore it or upgrade, or name a new folder."
        ) from None


def _is_logged_by(line: bytes, stage: int, step: int) -> bool:
    try:
        entry = json.loads(line)
        return (entry["stage"], entry["step"]) <= (stage, step)
    except (ValueError, KeyError, TypeError):
        # A line that a kill cut short.
        return False
