import json
import random
import re
import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from anchor_av import DataError, check, load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.formats.files import workbook
from anchor_av.formats.files.records import read_records
from support.records import said
from support.tables import write_csv, write_parquet, write_xlsx

HEADER = ["video", "question"]
ROW = ["a.mp4", "Who?"]


def rewrite(path, part, pattern, replacement):
    """Change a workbook's markup to what another program would have written."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[part], count = re.subn(pattern, replacement, parts[part])
    assert count
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("stored", "number_format", "seconds"),
    [
        (time(1, 30), "h:mm", 90),
        (time(0, 1, 30), "h:mm:ss", 90),
        (time(0, 1, 30, 500_000), "mm:ss.0", 90.5),
        (timedelta(minutes=75, seconds=1), "[mm]:ss", 4501),
        (1.1 + 2.2, "General", 3.3),
    ],
)
def test_a_time_cell_is_read_as_it_is_shown(stored, number_format, seconds):
    book = write_xlsx([[*HEADER, "start", "end"], [*ROW, 0, stored]], formats={"D2": number_format})
    assert load(book)[0].segment == (0, seconds)


def test_whole_minutes_shown_with_seconds_may_have_been_typed_without():
    book = write_xlsx([[*HEADER, "start", "end"], [*ROW, time(0, 5), time(1, 30)]])
    with pytest.raises(DataError, match=r"--map start:mm:ss=start .* --map start:hh:mm:ss=start"):
        load(book)
    assert load(book, columns={"start:mm:ss": "start"})[0].segment == (5, 90)
    assert load(book, columns={"start:hh:mm:ss": "start"})[0].segment == (300, 5400)


def test_what_a_spreadsheet_stores_as_a_number_is_text_again():
    rows = [[*HEADER, "id", *"ABCD", "answer"], [*ROW, 7, 0.07, 3.0, True, 5, "a"]]
    [item] = load(write_xlsx(rows, formats={"C2": "000", "D2": "0%", "G2": '"$"#,##0'}))
    assert (item.id, item.options) == ("007", ("7%", "3", "TRUE", "$5"))


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (datetime(2026, 3, 4), "is the date 2026-03-04"),
        ("=1+1", "cell C3 holds a formula whose value was never saved"),
        ("#DIV/0!", "cell C3 shows the error"),
    ],
)
def test_a_cell_whose_text_is_lost_refuses_its_row(cell, cause):
    dataset = read_dataset(write_xlsx([[*HEADER, "answer"], [*ROW, "x"], [*ROW, cell]]))
    assert len(dataset.items) == 1
    assert cause in said(dataset, "error")[0]


@pytest.mark.parametrize(("saved", "found"), [(b"2", ["2"]), (b"0", [])])
def test_a_formula_gives_its_saved_value_but_not_the_zero_that_stands_in_for_one(saved, found):
    book = write_xlsx([[*HEADER, "answer"], [*ROW, "=1+1"]])
    rewrite(book, "xl/worksheets/sheet1.xml", rb"<v ?/>|<v></v>", b"<v>%b</v>" % saved)
    assert [item.answer for item in read_dataset(book).items] == found


def test_merged_cells_under_a_title_and_a_header_of_two_rows():
    rows = [["My questions"], [*HEADER, "Options"], [None, None, "A", "B"]]
    rows += [[*ROW, "x", "y"], [None, "Why?", "v", "w"]]
    book = write_xlsx(rows, merged=["A1:D1", "A2:A3", "B2:B3", "C2:D2", "A4:A5"])
    assert [(item.media, item.options) for item in load(book)] == [
        ("a.mp4", ("x", "y")),
        ("a.mp4", ("v", "w")),
    ]


def test_rows_past_a_wrongly_stated_size_are_read():
    book = write_xlsx([HEADER, ROW, ["b.mp4", "Why?"]])
    rewrite(book, "xl/worksheets/sheet1.xml", rb'ref="A1:B3"', b'ref="A1:B2"')
    assert len(load(book)) == 2


def test_the_sheet_is_found_or_asked_for():
    assert (
        len(load(write_xlsx([HEADER, ROW], sheets={"Notes": [["by", "whom"]], "Empty": []}))) == 1
    )
    book = write_xlsx([HEADER, ROW], sheets={"Old ones": [HEADER, ["b.mp4", "Why?"]]})
    with pytest.raises(DataError, match=r'"Old ones", "Questions".*table\.xlsx#Old ones'):
        load(book)
    assert load(f"{book}#old ones")[0].question == "Why?"
    with pytest.raises(DataError, match='no sheet "New"'):
        load(f"{book}#New")


def test_a_workbook_past_the_limits_is_refused(monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_CELLS", 10_000)
    with pytest.raises(DataError, match="10,000 cells"):
        load(write_xlsx([HEADER, {"XFD": "far out"}]))
    book = write_xlsx([HEADER, ROW])
    rewrite(book, "xl/worksheets/sheet1.xml", rb'<row r="2"', b'<row r="2000000000"')
    monkeypatch.setattr(workbook, "_MAX_ROWS", 1000)
    with pytest.raises(DataError, match="more than 1,000 rows"):
        load(book)
    rewrite(book, "xl/worksheets/sheet1.xml", rb"<sheetData>", b" " * 2_000_000 + b"<sheetData>")
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 1_000_000)
    with pytest.raises(DataError, match="unpacks to more than the limit"):
        load(book)


@pytest.mark.parametrize(
    "row",
    [b'<row><c r="XFD2"/></row>', b"<row>" + b"<c/>" * 16_384 + b"</row>"],
    ids=["gaps", "cells"],
)
def test_a_workbook_past_the_cell_limit_is_refused_before_it_is_parsed(row, monkeypatch):
    monkeypatch.setattr(workbook, "_MAX_CELLS", 100_000)
    book = write_xlsx([HEADER, ROW])
    # Parsing would stop at the broken markup, with another message.
    rewrite(book, "xl/worksheets/sheet1.xml", rb"<sheetData>", b"<sheetData><<" + row * 7)
    with pytest.raises(DataError, match="100,000 cells"):
        load(book)


@pytest.mark.parametrize(("write", "cause"), [(write_xlsx, "workbook"), (write_parquet, "Parquet")])
def test_a_file_cut_short_is_named(write, cause):
    path = write([HEADER, ROW])
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(DataError, match=f"cannot be read as (a )?{cause}"):
        load(path)


def test_the_index_column_of_pandas_and_a_stated_separator():
    table = write_csv([["", *HEADER], [0, *ROW]], delimiter="^", above="sep=^\n")
    assert [(item.question, item.extra) for item in load(table)] == [("Who?", {})]


def test_shards_are_one_table_and_splits_are_asked_for(touch):
    clip = touch("set/clips/a.mp4")
    for number in range(2):
        rows = [HEADER, ["clips/a.mp4", f"{number}?"]]
        write_parquet(rows, f"set/data/test-0000{number}-of-00002.parquet")
    assert [(item.question, item.media) for item in load("set")] == [("0?", clip), ("1?", clip)]
    write_parquet([HEADER, ROW], "set/data/train-00000-of-00001.parquet")
    with pytest.raises(DataError, match=r"set/data/test-\*\.parquet\n  set/data/train-00000"):
        load("set")
    assert len(load("set/data/test-*.parquet")) == 2


def test_embedded_media_becomes_a_file_whose_place_is_not_in_the_id(clip, monkeypatch, tmp_path):
    cell = {"bytes": Path(clip).read_bytes(), "path": "x.mp4"}
    table = write_parquet([[*HEADER, "thumbnail"], [cell, "Who?", b"\x89PNG"]])
    items = []
    for home in ("one", "other"):
        monkeypatch.setenv("ANCHOR_DATA", str(tmp_path / home))
        checked = check(table)
        assert checked.problems == ()
        items += checked.items
    assert Path(items[0].media).read_bytes() == cell["bytes"]
    assert (items[0].id == items[1].id, items[0].media == items[1].media) == (True, False)


def test_a_column_of_recordings_is_not_held_all_at_once():
    chance, size = random.Random(0), 200_000
    recordings = pyarrow.table({"audio": [chance.randbytes(size) for _ in range(100)]})
    pyarrow.parquet.write_table(recordings, "big.parquet", use_dictionary=False, write_batch_size=1)
    del recordings
    before = pyarrow.total_allocated_bytes()
    held = [pyarrow.total_allocated_bytes() - before for _ in read_records(Path("big.parquet"), [])]
    assert (len(held), max(held) < 50 * size) == (100, True)


def test_class_labels_are_read_by_their_names():
    features = {"label": {"_type": "ClassLabel", "names": ["cat", "dog"]}}
    described = {"huggingface": json.dumps({"info": {"features": features}})}
    table = write_parquet([[*HEADER, "label"], [*ROW, 1], [*ROW, -1]], metadata=described)
    assert [item.answer for item in load(table)] == ["dog", None]


def test_an_option_that_became_a_date_before_the_export_refuses_its_row():
    Path("export.csv").write_text(
        "video,question,A,B\na.mp4,How many?,1-2,4-Mar\na.mp4,When?,x,4 Mar"
    )
    checked = check("export.csv")
    assert [item.options for item in checked.items] == [("x", "4 Mar")]
    assert "is 4-Mar, which a spreadsheet makes" in str(checked.problems)
