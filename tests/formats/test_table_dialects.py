"""Random items, written in random dialects, come back as they were."""

import csv
import json
import random
from datetime import timedelta
from string import ascii_uppercase

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchor_av import DataError, load
from anchor_av.benchmarks.registry import read_dataset
from support.tables import write_csv, write_json, write_jsonl, write_parquet, write_xlsx

WORDS = [
    "red",
    "café",
    "it's",
    'say "hi"',
    "one, two",
    "x;y",
    "None",
    "größer",
    "50%",
    "a\\b",
    "€5",
]
NAMES = {
    "media": ["media", "video", "video_path", "file_name"],
    "question": ["question", "question_text", "query"],
    "options": ["options", "choices", "candidates"],
    "answer": ["answer", "correct_answer", "ground_truth", "label"],
}
CASES = [str, str.upper, str.title, lambda name: f" {name.replace('_', ' ')}"]
IN_ONE_CELL = [
    json.dumps,
    repr,
    lambda options: str(numpy.array(options)),
    " | ".join,
    "\n".join,
    lambda options: " ".join(f"({a}) {b}" for a, b in zip(ascii_uppercase, options, strict=False)),
]
ANSWERS = [
    lambda index, text: text,
    lambda index, text: ascii_uppercase[index],
    lambda index, text: f"{ascii_uppercase[index]}. {text}",
    lambda index, text: index,
    lambda index, text: index + 1.0,
]
TIMES = [
    float,
    lambda seconds: str(seconds).replace(".", ","),
    lambda seconds: f"{seconds // 60:.0f}:{seconds % 60:05.2f}",
    lambda seconds: str(timedelta(seconds=seconds)),
]


def random_items(chance):
    def words():
        return " ".join(chance.sample(WORDS, chance.randint(1, 3)))

    items = []
    for number in range(chance.randint(2, 8)):
        options = [f"{words()} {n}" for n in range(chance.randint(2, 5))]
        start = chance.randrange(40_000) / 4
        items.append(
            {
                "media": f"clips/{number}.mp4",
                "question": f"{words()}?",
                "options": options,
                # The first and the last both occur, which tells where counting starts.
                "answer": options[[0, -1][number % 2]],
                "segment": [start, start + chance.randint(1, 400) / 4],
            }
        )
    return items


def random_rows(items, chance):
    name = {field: chance.choice(names) for field, names in NAMES.items()}
    answer, time, join = map(chance.choice, (ANSWERS, TIMES, [*IN_ONE_CELL, None, None]))
    slash, family = chance.choice("/\\"), chance.choice(["{letter}", "option_{n}", "a{n}"])
    columns = {
        name["media"]: [item["media"].replace("/", slash) for item in items],
        name["question"]: [item["question"] for item in items],
        name["answer"]: [answer(i["options"].index(i["answer"]), i["answer"]) for i in items],
        "clip_start_time": [time(item["segment"][0]) for item in items],
        "clip_end_time": [time(item["segment"][1]) for item in items],
    }
    if join:
        columns["choices" if name["media"] == "media" else name["options"]] = [
            join(item["options"]) for item in items
        ]
    else:
        for n, letter in enumerate("ABCDE"):
            cells = [[*item["options"], "", "", ""][n] for item in items]
            columns[family.format(n=n, letter=letter)] = cells
    order, case = chance.sample(list(columns), len(columns)), chance.choice(CASES)
    return [list(map(case, order)), *map(list, zip(*map(columns.get, order), strict=True))]


def random_file(rows, chance):
    write = chance.choice([write_csv] * 4 + [write_xlsx, write_parquet, write_json, write_jsonl])
    if write in (write_csv, write_xlsx):
        rows.insert(chance.randint(1, len(rows)), [""] * len(rows[0]))
        rows = chance.choice([[], [["Questions, draft 2"], []]]) + rows
    if write is not write_csv:
        return write(rows)
    delimiter = chance.choice(",;\t|")
    return write_csv(
        rows,
        delimiter=delimiter,
        encoding=chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        above=chance.choice(["", f"sep={delimiter}\r\n"]),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=chance.choice(["\n", "\r\n"]),
    )


@pytest.mark.parametrize("seeds", [range(n, n + 100) for n in (0, 100)], ids=str)
def test_items_survive_any_dialect(seeds, save):
    for seed in seeds:
        chance = random.Random(seed)
        items = random_items(chance)
        read = load(random_file(random_rows(items, chance), chance))
        found = [item.model_copy(update={"media": item.media.replace("\\", "/")}) for item in read]
        assert found == load(save(*items)), seed


def test_an_answer_is_read_as_it_was_meant_or_not_at_all():
    pool = ["0", "1", "2", "3", "A", "B", "C", "red"]
    ways = [ANSWERS[n] for n in (0, 1, 3, 4)]
    outcomes = set()
    for seed in range(400):
        chance = random.Random(seed)
        way, rows = chance.choice(ways), [["video", "question", "options", "answer"]]
        asked = [(chance.sample(pool, 3), chance.randrange(3)) for _ in range(chance.randint(1, 6))]
        rows += [["a.mp4", "Who?", "|".join(options), way(n, options[n])] for options, n in asked]
        try:
            found = [item.answer for item in load(write_csv(rows))]
        except DataError as error:
            found = "--map answer:" in str(error)
        assert found in (True, [options[n] for options, n in asked]), seed
        outcomes.add(found is True)
    assert outcomes == {True, False}


def test_no_cell_ends_in_a_traceback_or_loses_its_row_without_a_word():
    header = [
        "video",
        "question",
        "options",
        "answer",
        "start",
        "end",
        "evidence",
        "reference",
        "x",
    ]
    good = ["a.mp4", "Who?", "x|y", "A", 0, 5, "1-2", '[{"cue": "logic"}]', 1]
    scalars = st.none() | st.booleans() | st.floats() | st.integers()
    scalars |= st.text("[]{}()'\",;|:.-\\ \n019ABms", max_size=12)
    cells = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=4)

    @settings(max_examples=300)
    @given(st.integers(0, len(header) - 1), cells)
    def check(place, cell):
        odd = [*good[:place], cell, *good[place + 1 :]]
        try:
            dataset = read_dataset(write_jsonl([header, good, odd]))
        except DataError as error:
            problems, lines = error.problems, []
        else:
            problems, lines = dataset.problems, dataset.lines.values()
        assert 2 in lines or any(one.severity == "error" and one.line != 1 for one in problems)

    check()
