"""What a `run` command comes to: its items, its models and how each is asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import SCORING_VERSION, RunInfo
from anchor_av.core.settings import Settings
from anchor_av.formats.dataset import Dataset
from anchor_av.models.base import Model
from anchor_av.running.asking import refuse_unanswerable
from anchor_av.running.planning import Task, Unplayable, plan
from anchor_av.running.prompts import Prompts
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library, Source
from anchor_av.running.store import RowKey
from anchor_av.scoring.witness.asking import witness_of
from anchor_av.workflows.casting import Cast, refuse_written_questions


@dataclass(frozen=True)
class Job:
    info: RunInfo
    # Those to ask, and all of the data set: swapped sound and examples can come from any.
    items: Sequence[Item]
    all_items: Sequence[Item]
    library: Library
    models: dict[str, Model]
    transcribers: dict[str, Model]
    judges: Sequence[Model]
    witness: Model | None
    protocol: Protocol
    prompts: Prompts

    @classmethod
    def of(
        cls,
        cast: Cast,
        *,
        data: str,
        whole: Dataset,
        scope: Sequence[Item],
        shard: tuple[int, int] | None = None,
        asked: Dataset,
        models: dict[str, Model],
        judges: Sequence[Model],
        witness: Model | None = None,
        conditions: Sequence[str],
        protocol: Protocol,
        settings: Settings,
        prompts: Prompts,
    ) -> Self:
        """Of the `whole` data set, `scope` is for all shards, and `asked` for this one."""
        if not models:
            raise SetupError("Name at least one model.")
        # Before any answer is bought, so that a witness that cannot serve is refused in time.
        record = witness and witness_of(witness, protocol, prompts)
        library = Library(whole.items, asked.unavailable, cast.footage)
        sounding = any(source.info.has_sound for _, source in library.playable(scope))
        transcribers = cast.transcribers(models.values(), conditions if sounding else (), settings)
        info = RunInfo(
            toolkit_version=version("anchor-av"),
            data=data,
            protocol=protocol.name,
            prompts=prompts.asking_key(protocol),
            replaced_prompts=prompts.replaced,
            arms=tuple(
                make_arm(model, condition, settings, protocol, transcribers.get(name))
                for name, model in models.items()
                for condition in conditions
            ),
            families={name: model.family for name, model in models.items()},
            set_aside=tuple(str(p) for p in asked.problems if p.severity == "error"),
            shard=shard,
            scope=digest([(one.id, one.question, one.options) for one in scope]) if shard else "",
            witness=record,
        )
        everyone = (models, transcribers, judges, witness)
        return cls(info, asked.items, whole.items, library, *everyone, protocol, prompts)

    def rows(self) -> dict[RowKey, Task | Unplayable]:
        rows = dict(plan(self.info, self.info.arms, self.items, self.library))
        tasks = [row for row in rows.values() if isinstance(row, Task)]
        refuse_unanswerable(tasks, self.models)
        if self.protocol.marking != "outline":
            refuse_written_questions(tasks)
        return rows

    def key(self, *others: object) -> str:
        """Of all that the run's report depends on, short of the replies."""
        sources = (self.library.source(item) for item in self.items)
        everyone = (*self.models.values(), *self.transcribers.values(), *self.judges)
        return digest(
            SCORING_VERSION,
            self.info,
            [item.model_dump_json() for item in self.all_items],
            [(s.digest, s.info) if isinstance(s, Source) else str(s) for s in sources],
            [(m.name, m.family, m.profile.identity, m.config.prices) for m in everyone],
            self.prompts.judging_key(),
            [judge.config.trial for judge in self.judges],
            others,
        )
