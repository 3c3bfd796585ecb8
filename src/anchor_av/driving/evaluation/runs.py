"""A driving run: frames and their scores in the shared store's tables, a page at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import TypeAdapter

from anchor_av.core.errors import SetupError, StoreError
from anchor_av.core.results import Response
from anchor_av.driving.evaluation.cards import Card, DrivingInfo, Judged
from anchor_av.driving.evaluation.folder import is_driving_run
from anchor_av.driving.motion import upsample
from anchor_av.driving.records import Sample
from anchor_av.running.database import FILE_NAME, Access
from anchor_av.running.store import Plan, Planned, RowKey, Store, open_store
from anchor_av.scoring.judges.trials import unless_untried

if TYPE_CHECKING:
    from anchor_av.scoring.intervals import Floats

_SAMPLE = TypeAdapter(Sample)


class FrameRow(NamedTuple):
    """One model on one frame. `response_key` is the key of its response."""

    frame: str
    model: str
    response_key: str

    @property
    def key(self) -> RowKey:
        return RowKey(self.frame, self.model, "full", 0)


def require_run_folder(folder: str | Path, access: Access) -> None:
    """Raise an error unless this is a driving run, or a place where one may be created."""
    if is_driving_run(folder):
        return
    if access != "create":
        raise StoreError(
            f"{folder} is not a driving run. Give one that `anchor drive predict` made."
        )
    if any(Path(folder, name).exists() for name in (FILE_NAME, "report.html")):
        raise SetupError(f"{folder} holds other work. Give -o a folder of its own.")


@contextmanager
def open_run(folder: str | Path) -> Iterator["DrivingRun"]:
    require_run_folder(folder, "read")
    with open_store(folder) as store:
        yield DrivingRun(store)


class DrivingRun:
    """Reads and writes a store's items as frames, and its scorecards as driving's cards."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def find_info(self) -> DrivingInfo | None:
        return self.store.find_info_as(DrivingInfo)

    def info(self) -> DrivingInfo:
        if info := self.find_info():
            return info
        raise StoreError(f"{self.store.folder} is empty. Fill it with `anchor drive predict`.")

    @cached_property
    def keys(self) -> dict[str, str]:
        """The key of what each frame shows, by name and in order, when they were first read."""
        digests = self.store.digests()
        return {name: digests[name] for name in self.store.positions()}

    def sample(self, name: str) -> Sample:
        return _SAMPLE.validate_json(self.store.item_json(name))

    def response(self, row: FrameRow) -> Response:
        return self.store.response(row.response_key)

    def fail(self, row: FrameRow, reason: str) -> None:
        self.store.add_responses({row.response_key: self.store.failure(row.response_key, reason)})

    def rows(self) -> Iterator[FrameRow]:
        return (
            FrameRow(*key[:2], response_key)
            for key, response_key, _ in self.store.scorecards_json()
        )

    def cards(self) -> Iterator[tuple[FrameRow, Card]]:
        self.store.require_scored("anchor drive predict", "anchor drive score")
        for key, response_key, record in self.store.scorecards_json():
            yield FrameRow(*key[:2], response_key), _card(record)

    def card(self, frame: str, model: str) -> tuple[FrameRow, Card]:
        response_key, record = self.store.scorecard_json(FrameRow(frame, model, "").key)
        return FrameRow(frame, model, response_key), _card(record)

    def set_cards(self, info: DrivingInfo, cards: Iterable[tuple[FrameRow, Card]]) -> None:
        records = ((row.key, card.model_dump_json(exclude_defaults=True)) for row, card in cards)
        self.store.set_scores(info, records)


def add_frame(plan: Plan, sample: Sample, key: str, rows: Iterable[FrameRow]) -> None:
    plan.add_item(sample.frame.name, _SAMPLE.dump_json(sample, exclude_defaults=True).decode(), key)
    plan.add_rows({row.key: Planned(row.response_key) for row in rows})


def _card(record: str) -> Card:
    card = Card.model_validate_json(record)
    return card.model_copy(update={"judged": tuple(map(_unless_untried, card.judged))})


def read_trajectories(run: str | Path, model: str | None = None) -> dict[str, "Floats | None"]:
    """Return one model's 20 points by frame: None where the call failed or the reply has none."""
    with open_run(run) as opened:
        models = [arm.model for arm in opened.info().arms]
        if model is None and len(models) == 1:
            model = models[0]
        if model not in models:
            raise SetupError(f"Name one model of {run} with -m: {', '.join(models)}.")
        return {
            row.frame: upsample(waypoints, opened.sample(row.frame).frame)
            if (waypoints := card.chain and card.chain.waypoints)
            else None
            for row, card in opened.cards()
            if row.model == model
        }


def _unless_untried(text: Judged) -> Judged:
    # A run that was scored before judges were tried has an untried judge's marks stored.
    verdicts = tuple(map(unless_untried, text.verdicts))
    if verdicts == text.verdicts:
        return text
    return text.model_copy(
        update={"verdicts": verdicts, "cause": None, "effect": None, "both": None}
    )
