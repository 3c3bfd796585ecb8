"""A driving run: frames and their scores in the shared store's tables, a page at a time."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import TypeAdapter

from anchor_av.core.errors import SetupError, StoreError
from anchor_av.core.results import Response
from anchor_av.driving.evaluation.cards import Card, DrivingInfo, Judged
from anchor_av.driving.evaluation.folder import OWNER, is_driving_run
from anchor_av.driving.motion import upsample
from anchor_av.driving.records import Sample
from anchor_av.running.database import FILE_NAME, Access
from anchor_av.running.store import Store, open_store
from anchor_av.scoring.judges.trials import unless_untried

if TYPE_CHECKING:
    from anchor_av.driving.evaluation.selecting import SelectedFrame
    from anchor_av.scoring.intervals import Floats

_PAGE_ROWS = 500
_SAMPLE = TypeAdapter(Sample)


class FrameRow(NamedTuple):
    """One model on one frame. `recipe` is the key of its response."""

    frame: str
    model: str
    recipe: str


@contextmanager
def open_run(folder: str | Path, access: Access = "read") -> Iterator["DrivingRun"]:
    if not is_driving_run(folder):
        if access != "create":
            raise StoreError(
                f"{folder} is not a driving run. Give one that `anchor drive predict` made."
            )
        if any(Path(folder, name).exists() for name in (FILE_NAME, "report.html")):
            raise SetupError(f"{folder} holds other work. Give -o a folder of its own.")
    with open_store(folder, access, build=OWNER) as store:
        yield DrivingRun(store)


class DrivingRun:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._read, self._writing = store.database.read, store.database.writing

    def find_info(self) -> DrivingInfo | None:
        found = self._read("SELECT record FROM info")
        return DrivingInfo.model_validate_json(found[0][0]) if found else None

    def info(self) -> DrivingInfo:
        if info := self.find_info():
            return info
        raise StoreError(f"{self.store.folder} is empty. Fill it with `anchor drive predict`.")

    def names(self) -> list[str]:
        return [name for (name,) in self._read("SELECT id FROM items ORDER BY position")]

    def sample(self, name: str) -> Sample:
        [(record,)] = self._read("SELECT record FROM items WHERE id = ?", name)
        return _SAMPLE.validate_json(record)

    def key(self, name: str) -> str:
        return str(self._read("SELECT digest FROM items WHERE id = ?", name)[0][0])

    def response(self, row: FrameRow) -> Response:
        return self.store.response(row.recipe)

    def fail(self, row: FrameRow, reason: str) -> None:
        self.store.add_responses({row.recipe: self.store.failure(row.recipe, reason)})

    def rows(self) -> Iterator[FrameRow]:
        """Frame by frame."""
        return (FrameRow(*row[:3]) for row in self._pages())

    def cards(self) -> Iterator[tuple[FrameRow, Card]]:
        for *row, record in self._pages():
            yield FrameRow(*row), self._card(record)

    def card(self, frame: str, model: str) -> tuple[FrameRow, Card]:
        query = "SELECT recipe, scorecard FROM rows WHERE item = ? AND model = ?"
        [(recipe, record)] = self._read(query, frame, model)
        return FrameRow(frame, model, recipe), self._card(record)

    @contextmanager
    def replanning(self) -> Iterator["_Plan"]:
        """Replace the frames and rows in one step. The run cannot be read meanwhile."""
        with self._writing() as db:
            db.execute("DELETE FROM items")
            db.execute("DELETE FROM rows")
            yield _Plan(db)

    def set_cards(self, info: DrivingInfo, cards: Iterable[tuple[FrameRow, Card]]) -> None:
        """All are void until they are written again, so a table never mixes two panels."""
        with self._writing() as db:
            _Plan(db).set_info(info)
            db.execute("UPDATE rows SET scorecard = NULL")
        page = []
        for row, card in cards:
            page.append((card.model_dump_json(exclude_defaults=True), row.frame, row.model))
            if len(page) == _PAGE_ROWS:
                self._set_page(page)
                page.clear()
        self._set_page(page)

    def _set_page(self, page: Sequence[tuple[str, str, str]]) -> None:
        with self._writing() as db:
            db.executemany("UPDATE rows SET scorecard = ? WHERE item = ? AND model = ?", page)

    def _pages(self) -> Iterator[Sequence[Any]]:
        query = "SELECT rowid, item, model, recipe, scorecard FROM rows "
        query += "WHERE rowid > ? ORDER BY rowid LIMIT ?"
        last = 0
        while page := self._read(query, last, _PAGE_ROWS):
            yield from (row[1:] for row in page)
            last = page[-1][0]

    def _card(self, record: str | None) -> Card:
        if record is None:
            raise StoreError(
                f"{self.store.folder} is not scored yet. Let `anchor drive predict` finish, or "
                "score what it has with `anchor drive score`."
            )
        card = Card.model_validate_json(record)
        return card.model_copy(update={"judged": tuple(map(_unless_untried, card.judged))})


class _Plan:
    def __init__(self, db: Any) -> None:
        self._db = db

    def add(self, entry: "SelectedFrame", rows: Iterable[FrameRow]) -> None:
        record = _SAMPLE.dump_json(entry.sample, exclude_defaults=True).decode()
        frame = (entry.sample.frame.name, record, entry.key)
        self._db.execute("INSERT INTO items VALUES (NULL, ?, ?, ?)", frame)
        self._db.executemany("INSERT INTO rows VALUES (?, ?, 'full', 0, ?, 1, NULL)", rows)

    def set_info(self, info: DrivingInfo) -> None:
        self._db.execute("REPLACE INTO info VALUES (1, ?)", (info.model_dump_json(),))


def read_trajectories(run: str | Path, model: str | None = None) -> dict[str, "Floats | None"]:
    """One model's 20 points by frame name: None where the call failed or the reply has none."""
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
    """A run that was scored before judges were tried has an untried judge's marks stored."""
    verdicts = tuple(map(unless_untried, text.verdicts))
    if verdicts == text.verdicts:
        return text
    return text.model_copy(
        update={"verdicts": verdicts, "cause": None, "effect": None, "both": None}
    )
