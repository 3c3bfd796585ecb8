"""Read a benchmark's own files of predictions, and lmms-eval's sample logs, as replies."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from anchor_av.benchmarks.anchor.replies import ById, Outside
from anchor_av.benchmarks.base import Benchmark
from anchor_av.core.errors import DataError, Problem
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.formats.fields import DefectError
from anchor_av.formats.files.folders import first_records
from anchor_av.formats.files.json_members import members
from anchor_av.formats.files.records import read_records
from anchor_av.formats.files.rows import SourceRecord
from anchor_av.formats.files.text import open_text
from anchor_av.formats.locate import stem
from anchor_av.formats.values import shown
from anchor_av.parsing.choices import lettered_options, option_letter

_HEAD_CHARACTERS = 1 << 16


class Predictions:
    """Joins predictions to `items`. Those for one item and model are put together across files."""

    def __init__(
        self, items: Sequence[Item], benchmarks: Iterable[Benchmark], problems: list[Problem]
    ) -> None:
        self._items, self._problems = items, problems
        self._benchmarks = [one for one in benchmarks if one.predictions]
        self._by_id = {item.id: item for item in items}
        self._by_query: dict[tuple[str, str], list[Item]] = defaultdict(list)
        for item in items:
            self._by_query[stem(item.media), _words(_query(item))].append(item)
        self._found: dict[tuple[str, str], tuple[SourceRecord, dict[str, Any]]] = {}
        self._logged: list[Outside] = []

    def add(self, path: Path, model: str | None) -> bool:
        """Read a file, and return whether it is of one of these formats."""
        if not (path.suffix.lower() in (".json", ".jsonl") and path.is_file()):
            return False
        if any("filtered_resps" in record for record in first_records(path)):
            # lmms-eval keeps each model's logs in a folder of its name.
            self._logged += self._read_log(path, model or path.resolve().parent.name)
            return True
        return any(self._read(path, one, model or path.stem) for one in self._benchmarks)

    def replies(self) -> list[Outside]:
        return self._logged + [
            Outside(
                record.file,
                record.line,
                ById(name),
                model,
                _reply(self._by_id[name], given),
                clock_origin=0.0,
            )
            for (name, model), (record, given) in self._found.items()
        ]

    def _read(self, path: Path, benchmark: Benchmark, model: str) -> bool:
        assert benchmark.predictions is not None
        problems: list[Problem] = []
        recognised, unread = False, []
        for record in _members(path, problems):
            try:
                found = list(benchmark.predictions(record.fields["name"], record.fields["value"]))
            except (DefectError, ValueError, LookupError, TypeError, AttributeError) as error:
                found = []
                record.refuse(
                    f"it is not as {benchmark.title}'s scorer takes it ({error}). Fix it."
                )
            for key, given in found:
                if fault := self._join(benchmark, key, given, model, record):
                    record.refuse(fault)
            recognised |= bool(found)
            unread += [] if found or record.problems else [record]
            problems += record.problems
        if recognised:
            skipped = (
                Problem(r.file, r.line, "it holds no prediction.", "warning") for r in unread
            )
            self._problems += [*problems, *skipped]
        return recognised

    def _join(
        self,
        benchmark: Benchmark,
        key: Any,
        given: dict[str, Any],
        model: str,
        record: SourceRecord,
    ) -> str | None:
        """Add a prediction to its item, or return why that cannot be done."""
        if isinstance(key, tuple):
            items = self._by_query.get((stem(str(key[0])), _words(str(key[1]))), [])
        else:
            items = list(filter(None, [self._by_id.get(f"{benchmark.name}-{key}")]))
        if len(items) != 1:
            many = f"{len(items)} items fit" if items else "no item fits"
            return f"{many} {shown(key)}. Give --data the split that was predicted."
        if fault := _fault(items[0], given):
            return f"{shown(key)} {fault}"
        first, merged = self._found.setdefault((items[0].id, model), (record, {}))
        if any(merged.get(name, value) != value for name, value in given.items()):
            return (
                f"{shown(key)} has another prediction at {first.file} line {first.line}. Keep one."
            )
        merged |= given
        return None

    def _read_log(self, path: Path, model: str) -> Iterator[Outside]:
        questions = _Questions(self._items)
        for record in read_records(path, self._problems):
            said = record.fields.get("filtered_resps")
            while isinstance(said, list) and len(said) == 1:
                said = said[0]
            items = questions.asked_in(record.fields)
            if not isinstance(said, str):
                record.refuse(f"`filtered_resps` is {shown(said)}. Log one generated text.")
            elif len(items) != 1:
                many = f"{len(items)} items have" if items else "no item has"
                record.refuse(f"{many} the question and options of its prompt. Check --data.")
            else:
                # Its multiple-choice tasks ask for a letter and no evidence.
                protocol = "answer" if items[0].options else None
                reply = _answered(said, {} if protocol else None)
                yield Outside(
                    record.file, record.line, ById(items[0].id), model, reply, protocol, 0.0
                )
            self._problems += record.problems


class _Questions:
    """Finds the items that a row of lmms-eval's log is about, by the words of its prompt.

    Newer logs leave out the record, and `doc_id` counts in lmms-eval's own copy of the data.
    """

    def __init__(self, items: Sequence[Item]) -> None:
        words = [_words(_query(item)).split() for item in items]
        counts = Counter(chain.from_iterable(map(set, words)))
        self._by_rarest_word: dict[str, list[Item]] = defaultdict(list)
        for item, own in zip(items, words, strict=True):
            self._by_rarest_word[min(own, key=counts.__getitem__, default="")].append(item)

    def asked_in(self, row: dict[str, Any]) -> list[Item]:
        prompt = _words(
            _text_of([row.get("input"), row.get("arguments")]) or _text_of(row.get("doc"))
        )
        candidates = (i for word in set(prompt.split()) for i in self._by_rarest_word.get(word, ()))
        found = [item for item in candidates if _is_asked(item, prompt)]
        # Where several fit, the row's other fields often name the video, the id or the answer.
        rest = _text_of({key: value for key, value in row.items() if "resps" not in key})

        def fit(item: Item) -> tuple[object, ...]:
            labelled = [str(float(time)) for time in item.extra.get("windows", [[]])[0]]
            letter = (
                option_letter(item.options.index(item.answer))
                if item.answer and item.options
                else None
            )
            return (
                stem(item.media) in rest,
                len(_query(item)) + sum(map(len, item.options)),
                all(time in rest for time in labelled),
                str(row.get("target")) in (item.answer, letter, str(item.extra.get("choice"))),
            )

        best = max(map(fit, found), default=None)
        return [item for item in found if fit(item) == best]


def _is_asked(item: Item, prompt: str) -> bool:
    """Return whether a prompt has an item's question, and then its options in the same order."""
    at = 0
    for part in (_query(item), *item.options):
        words = _words(part)
        if (at := f" {prompt} ".find(f" {words} " if words else "", at)) < 0:
            return False
        at += len(words)
    return True


def _query(item: Item) -> str:
    return str(item.extra.get("query") or item.question)


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _text_of(value: Any) -> str:
    if isinstance(value, dict | list):
        return " ".join(
            filter(None, map(_text_of, chain(*value.items()) if isinstance(value, dict) else value))
        )
    return "" if value is None else str(value)


def _members(path: Path, problems: list[Problem]) -> Iterator[SourceRecord]:
    """Yield the members of a file's one object, or its records, each as a `name` and a `value`."""
    with open_text(path, []) as file:
        head = file.read(_HEAD_CHARACTERS).lstrip()
    first_record = first_records(path)[:1]
    if head.startswith("{") and not (
        first_record and first_record[0].keys() & {"qid", "id", "item"}
    ):
        yield from members(path, problems, None)
        return
    with suppress(DataError):
        for record in read_records(path, problems):
            yield replace(record, fields={"name": None, "value": record.fields})


def _fault(item: Item, given: dict[str, Any]) -> str | None:
    windows, choice = given.get("windows", []), given.get("choice", 0)
    if not (isinstance(windows, list) and all(map(_is_window, windows))):
        return f"has the windows {shown(windows)}. Write [start, end] in seconds."
    if type(choice) is not int or not 0 <= choice < (len(item.options) or math.inf):
        return f"has the prediction {shown(choice)}. Write an option's index, from 0."
    if not isinstance(given.get("text", ""), str):
        return f"has the reply {shown(given['text'])}. Write it as text."
    return None


def _is_window(window: Any) -> bool:
    numbers = isinstance(window, list) and all(type(one) in (int, float) for one in window)
    return numbers and len(window) in (2, 3) and all(map(math.isfinite, window))


def _reply(item: Item, given: dict[str, Any]) -> Reply:
    """Return a prediction in our outline too, so that our own scores can read it."""
    windows = given.get("windows", [])
    # Ranked windows are alternatives, of which only the first is the model's claim.
    cited = windows[:1] if windows and windows[0][2:] else windows
    lines = [f"Visual Cue:\n- Timeframe: {max(0, a):.3f}s - {max(0, b):.3f}s" for a, b, *_ in cited]
    if "choice" in given and item.options:
        lines.append(f"Final Answer: {lettered_options(item.options)[given['choice']]}")
    return _answered(given.get("text", "\n".join(lines)), given)


def _answered(text: str, prediction: dict[str, Any] | None) -> Reply:
    return Reply(status="answered" if text.strip() else "empty", text=text, prediction=prediction)
