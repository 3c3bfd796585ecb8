"""The runner under every command that calls a model.

It holds the command's configuration, prompts, models, store and budget. So `--dry-run`,
`--max-cost`, `--batch` and resuming work in the same way everywhere.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from anchor_av.core.protocol import Protocol
from anchor_av.media.reader import MediaReader
from anchor_av.models.base import Model
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.database import Access
from anchor_av.running.estimates import CostEstimator
from anchor_av.running.models import ModelPool
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import Store, open_store
from anchor_av.running.versions import ModelVersions

Result = TypeVar("Result")


class Runner(ExitStack):
    """One command. Open its `models` and its store, and then call through `caller`.

    A dry run works on a temporary copy of the store, and its requests go to `estimator`.
    Leaving the block closes everything.
    """

    store: Store

    def __init__(
        self,
        *,
        concurrency: int = 8,
        batch: bool = False,
        max_cost: float | None = None,
        dry_run: bool = False,
        ray: str | None = None,
        gpus_per_worker: float | None = None,
        prompts: str | Path | None = None,
        config: str | Path | None = None,
    ) -> None:
        super().__init__()
        self.options, self.dry_run = CallOptions(concurrency, batch, max_cost), dry_run
        self.config, self.prompts = read_config(config), Prompts(prompts)
        self.estimator = CostEstimator(batch=batch)
        self._prompt_folder, self._cluster = prompts, (ray, gpus_per_worker)

    @cached_property
    def models(self) -> ModelPool:
        return self.enter_context(ModelPool(self.config, *self._cluster, dry_run=self.dry_run))

    @property
    def media(self) -> MediaReader:
        return self.models.media_reader

    @cached_property
    def versions(self) -> ModelVersions:
        return ModelVersions(self.store, dry_run=self.dry_run)

    @cached_property
    def caller(self) -> Caller:
        """Calls the models that are open when it is first used."""
        estimator = self.estimator if self.dry_run else None
        caller = Caller(self.store, self.models.models, self.options, self.versions, estimator)
        if self.models.models and not self.dry_run:
            self.push(lambda error, *_: None if error else caller.log_tally())
        return caller

    def use(self, protocol: Protocol) -> None:
        """Add a protocol's own template to the prompts."""
        self.prompts = Prompts(self._prompt_folder, [protocol])

    def open(
        self, folder: str | Path | None, access: Access = "create", build: str | None = None
    ) -> Store:
        """Open the command's store. The arguments are those of `open_store`."""
        self.store = self.enter_context(open_store(folder, access, build, copy=self.dry_run))
        return self.store


class Evaluation(ABC, Generic[Result]):
    """Asking models about some kind of item, and scoring their replies: questions, or driving."""

    def __init__(self, runner: Runner, scorers: Sequence[Model]) -> None:
        # `scorers` are the models that will judge the replies.
        self.runner = runner
        self._scorers = scorers

    def run(self) -> Result:
        """Go through the steps. Each skips what the store already holds, so a run resumes."""
        caller, versions = self.runner.caller, self.runner.versions
        wanted = self.plan()
        if self.runner.dry_run:
            return self.estimate()
        caller.try_out(self._scorers, wanted)
        if self.ask():
            versions.finish()
        if not wanted:
            versions.log_ages()
        self.score()
        return self.report()

    @abstractmethod
    def plan(self) -> int:
        """Store the run's items and rows, and return how many replies are still to be asked."""

    @abstractmethod
    def estimate(self) -> Result:
        """Return what asking and scoring would cost."""

    @abstractmethod
    def ask(self) -> bool:
        """Ask for the missing replies, and return whether none is left."""

    @abstractmethod
    def score(self) -> None:
        """Ask the judges what is missing, and store the scores of every row."""

    @abstractmethod
    def report(self) -> Result:
        """Write the run's report, and return it."""
