"""Times that a spreadsheet has changed, and columns that hold times under other names.

`libreoffice/typed.xlsx` was typed into LibreOffice Calc 7.4 and saved by it, and the CSV files
beside it are its exports of single sheets. A sheet is named for how the times were typed (`short`
as 0:20, `full` as 0:00:20) and for the format that their cells had.
"""

import json
import os
import subprocess
import sys
from datetime import time
from pathlib import Path

import pytest

from anchor_av import DataError, check, load
from anchor_av.benchmarks.anchor.replies import read_replies
from anchor_av.benchmarks.registry import read_dataset
from support.records import native, said
from support.tables import write_csv, write_jsonl, write_xlsx

SAVED = Path(__file__).parent / "libreoffice"
TYPED = [(20, 35), (65, 1530)]


def spans(dataset):
    return [item.reference[0].spans[0] for item in dataset.items]


def table(header, *rows, write=write_csv):
    body = ([f"{n}.mp4", f"Question {n}?", "yes", *row] for n, row in enumerate(rows))
    return write([["video", "question", "answer", *header], *body])


@pytest.mark.parametrize(
    "name",
    [
        *(f"typed.xlsx#short {cells}" for cells in ("minutes", "elapsed", "as shown", "text")),
        *("typed.xlsx#full hours", "typed.xlsx#full minutes", "full-hours.csv"),
    ],
)
def test_times_that_are_stored_as_meant_are_read(name):
    assert spans(read_dataset(SAVED / name)) == TYPED


@pytest.mark.parametrize("name", ["typed.xlsx#short general", "typed.xlsx#short hours"])
def test_minutes_that_became_hours_are_read_once_that_is_said(name):
    with pytest.raises(DataError, match=r"such as 0:20:00, .* makes of 0:20. Give --map"):
        load(SAVED / name)
    stated = {"evidence_start:mm:ss": "evidence_start"}
    assert spans(read_dataset(SAVED / name, columns=stated)) == TYPED


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("short-hours.csv", "all whole minutes"),
        ("short-general.csv", "a time of day"),
        ("short-lost.csv", "lost its time format"),
        ("typed.xlsx#short lost", "lost its time format"),
        ("typed.xlsx#full lost", "lost its time format"),
        ("typed.xlsx#short lost long", "stores the time 0:20:00"),
    ],
)
def test_times_that_a_spreadsheet_changed_are_refused_with_the_cause(name, cause):
    with pytest.raises(DataError, match=cause):
        load(SAVED / name)


def test_one_row_typed_in_the_short_way_is_refused_and_costs_no_other():
    dataset = read_dataset(SAVED / "typed.xlsx#mixed hours")
    assert spans(dataset) == [(65, 120)]
    assert "Write 0:00:20 if that was typed" in said(dataset, "error")[0]


def test_the_other_cells_of_a_saved_workbook():
    dataset = read_dataset(SAVED / "typed.xlsx#cells")
    [item] = dataset.items
    assert (item.question, item.options) == ("one\x01two", ("50%", "$5", "2", "TRUE"))
    date, error = said(dataset, "error")
    assert ("is the date" in date, "#DIV/0!" in error) == (True, True)


def test_twenty_minutes_in_a_cell_that_hides_its_hours_may_be_a_typed_twenty_seconds():
    """Unlike LibreOffice, Excel takes 0:20 for hours and minutes whatever the cell's format."""
    rows = [["video", "question", "evidence"], ["a.mp4", "Who?", time(0, 20)]]
    book = write_xlsx(rows, formats={"C2": "mm:ss"})
    with pytest.raises(DataError, match="makes of 0:20"):
        load(book)
    assert spans(read_dataset(book, columns={"evidence:mm:ss": "evidence"})) == [(20, 20)]
    exported = table(["evidence_start", "evidence_end"], ["20:00", "35:00"])
    with pytest.raises(DataError, match="exports a typed 0:35"):
        load(exported)
    stated = {"evidence_start:mm:ss": "evidence_start"}
    assert spans(read_dataset(exported, columns=stated)) == [(1200, 2100)]


def test_a_lost_format_is_noticed_when_rounded_and_among_good_times():
    header = ["evidence_start", "evidence_end"]
    with pytest.raises(DataError, match="--map evidence_start:seconds=evidence_start"):
        load(rounded := table(header, [0.01, 0.02]))
    stated = {"evidence_start:seconds": "evidence_start"}
    assert spans(read_dataset(rounded, columns=stated)) == [(0.01, 0.02)]
    dataset = read_dataset(table(header, [0.013888889, "0:35"], [0.00625, 0.0125], [3, 8]))
    assert spans(dataset) == [(3, 8)]


@pytest.mark.parametrize(
    "rows",
    [
        [(1 / 30, 2 / 3), (0.5, 12)],
        [(100 / 48_000, 5), (1000 / 44_100, 6)],
        [("0:00:45", "0:01:00"), ("0:20:00", "0:25:30")],
        [("00:00", "01:00")],
        [("10:00", "12:00"), ("00:05", "00:09")],
    ],
)
def test_true_times_that_look_a_little_like_those_are_kept(rows):
    assert len(load(table(["evidence_start", "evidence_end"], *rows))) == len(rows)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["Evidence from", "Evidence to"], ["0:08", "0:14"]),
        (["evidence_begin", "evidence_until"], [8, 14]),
        (["glue"], [[[8, 14]]]),
        (["ts"], [[8, 14]]),
        (["ts"], ["8.0-14.0"]),
        (["clue_intervals"], [[[8, 14]]]),
        (["relevant_windows"], [[[8, 14]]]),
    ],
)
@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_evidence_under_its_other_names(header, cells, write):
    [item] = load(table([*header, "cue"], [*cells, "audio"], write=write))
    assert (item.reference[0].cue, item.reference[0].spans) == ("audio", ((8, 14),))
    assert (item.segment, item.tags) == (None, {})


def test_a_start_time_does_not_cut_the_clip_unasked():
    path = table(["start_time", "end_time"], [8, 14])
    with pytest.raises(
        DataError, match=r"--map evidence_start=start_time .* --map start=start_time"
    ):
        load(path)
    [item] = load(path, columns={"evidence_start": "start_time", "evidence_end": "end_time"})
    assert (item.segment, item.reference[0].spans) == (None, ((8, 14),))
    [item] = load(path, columns={"start": "start_time", "end": "end_time"})
    assert (item.segment, item.reference) == ((8, 14), ())


@pytest.mark.parametrize(
    ("header", "warnings"),
    [("start end x", 1), ("clip_start clip_end x", 0), ("start_time end_time evidence", 0)],
)
def test_a_cut_is_pointed_out_unless_the_table_shows_that_it_is_meant(header, warnings):
    dataset = read_dataset(table(header.split(), [8, 14, "9-10" if "evidence" in header else ""]))
    assert (dataset.items[0].segment, len(said(dataset, "warning"))) == ((8, 14), warnings)


@pytest.mark.parametrize(
    ("header", "cells", "advice"),
    [
        (["Zeitraum"], ["0:08-0:14"], "--map evidence=Zeitraum"),
        (["wo"], ["[[8, 14], [20, 22]]"], "--map evidence=wo"),
        (["wann"], ["1:05"], "--map evidence=wann"),
        (["ts"], [12.5], "--map evidence=ts"),
        (["seen from", "seen to"], [8, 14], "--map 'evidence_start=seen from'"),
        (["von", "bis"], ["8,5", 14], "--map evidence_start=von --map evidence_end=bis"),
        (["bbox"], [json.dumps({"204": [{"top": 24}]})], "--map pixel_boxes=bbox"),
        (["wo"], ["[10, 20, 110, 90]"], "--map boxes=wo"),
    ],
)
def test_times_and_boxes_are_told_by_their_values(header, cells, advice):
    assert advice in said(read_dataset(table(header, cells, cells)), "warning")[0]


def test_other_numbers_are_not_taken_for_times():
    header = ["duration", "height", "width", "resolution", "photo", "glue", "from whom"]
    row = ["1:30", 480, 640, "[480, 640]", 3, "strong", "Alice"]
    assert said(read_dataset(table(header, row, row)), "warning") == []


def test_check_and_import_say_how_each_column_was_read(anchor):
    header = ["Datei", "question", "A", "B", "answer", "Evidence from", "Evidence to", "type", "x"]
    rows = [["a.mp4", "Who?", "x", "y", "B", 8, 14, "t", ""], ["b.mp4", "Why?", "x", "y", "A"]]
    path = write_csv([header, *rows])
    assert check(path, columns={"media": "Datei"}).columns == {
        "Datei": "media",
        "question": "question",
        "A": "option A",
        "B": "option B",
        "answer": "answer:letter",
        "Evidence from": "evidence_start (where the answer is)",
        "Evidence to": "evidence_end (where the answer is)",
        "type": "tags.type",
        "x": "empty",
    }
    given = [path, "--map", "media=Datei"]
    for printed in (anchor("check", *given).out, anchor("import", *given, "-o", "o.jsonl").err):
        assert "Evidence to    evidence_end (where the answer is)" in printed
        assert "Items with evidence: 1 of 2." in printed


@pytest.mark.parametrize(
    ("record", "fix"),
    [
        ({"vid": "a", "question": "Who?", "ans": "x"}, "--map media=COLUMN"),
        ({"media": "a.mp4", "frage": "Who?"}, "--map question=COLUMN"),
        ({"vid": "a", "frage": "Who?"}, "--map media=KEY"),
        ({"video_id": "a", "question_content": "Who?"}, "--map media=KEY"),
        ({"clip_name": "a", "question_content": "Who?", "annotation": "x"}, "--map media=KEY"),
    ],
)
def test_foreign_keys_get_the_fix_and_no_message_for_each_record(record, fix, save):
    with pytest.raises(DataError, match=fix) as refusal:
        read_dataset(save(*[record] * 30))
    assert len(refusal.value.problems) <= 6


def test_an_unknown_key_of_native_records_is_named_once(read):
    [warning] = said(read(*[native(glue=[[8, 14]])] * 30), "warning")
    assert ("--map FIELD=glue" in warning, "this key: 30." in warning) == (True, True)


def test_the_times_of_replies_that_went_through_a_spreadsheet():
    rows = [["item", "text", "clock_origin"]]
    rows += [["a", "x", origin] for origin in ("20,5", "0:00:20", "0:20:00", "1,250")]
    problems = []
    replies = read_replies(write_csv(rows), problems)
    assert [reply.clock_origin for reply in replies] == [20.5, 20]
    assert [problem.line for problem in problems] == [4, 5]


def test_a_name_that_the_terminal_cannot_show_is_printed_as_an_escape():
    program = "from anchor_av.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "check", table(["类别"], ["x"])],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert (rb"\u7c7b\u522b" in done.stdout, done.stderr) == (True, b"")
