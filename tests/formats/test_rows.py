from pathlib import Path

import pytest

from anchor_av import DataError
from anchor_av.formats.files.csv import csv_lines
from anchor_av.formats.files.records import read_rows

ROWS = [{"item": "a", "text": "Café, then\ntea"}, {"item": "b", "text": 'say "no"; go'}]
TABLE = 'Item, Text \na,"Café, then\ntea"\nb,"say ""no""; go"\n'
SEMICOLONS = 'item;text\na;"Café, then\ntea"\nb;"say ""no""; go"\n'


def read(content, encoding="utf-8", expected=()):
    Path("rows.txt").write_bytes(
        content if isinstance(content, bytes) else content.encode(encoding)
    )
    return list(read_rows(Path("rows.txt"), expected))


@pytest.mark.parametrize(
    ("content", "encoding", "lines"),
    [
        (TABLE, "utf-8", [2, 4]),
        (TABLE, "utf-8-sig", [2, 4]),
        (TABLE, "utf-16", [2, 4]),
        (TABLE.replace("\n", "\r\n"), "cp1252", [2, 4]),
        (SEMICOLONS, "utf-8", [2, 4]),
        ("sep=;\n" + SEMICOLONS, "utf-8", [3, 5]),
        ("Replies, second try\n;\n" + SEMICOLONS + ";\n\n", "utf-8", [4, 6]),
        ("Replies,\n\n" + TABLE + "\ufeffItem,Text\n", "utf-8", [4, 6]),
        ('item\ttext\t\na\t"Café, then\ntea"\t\nb\tsay "no"; go\n', "utf-8", [2, 4]),
    ],
)
def test_a_table_reads_alike_however_it_was_saved(content, encoding, lines):
    assert read(content, encoding) == list(zip(lines, ROWS, strict=True))


@pytest.mark.parametrize("content", ['{" Item": 1}\n{"ITEM": 2}', '[{"item": 1},\n{"Item ": 2}]'])
def test_json_keeps_its_types(content):
    assert read(content) == [(1, {"item": 1}), (2, {"item": 2})]


def test_expected_names_tell_the_header_from_a_title_as_wide():
    assert read("Replies, May\nitem,text\na,b\n", expected=["item"]) == [
        (3, {"item": "a", "text": "b"})
    ]


def test_a_huge_cell_and_a_short_row():
    huge = "word\n" * 100_000
    assert read(f'item,text\na,"{huge}"\nb\n') == [
        (2, {"item": "a", "text": huge}),
        (100_003, {"item": "b", "text": ""}),
    ]


@pytest.mark.parametrize("content", ["", "\n", "item,text\n", "[]"])
def test_no_rows(content):
    assert read(content) == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,text\na,b\nc,one, two\n", "line 3: the row has more cells"),
        ('item,text\na,b\nc,"open\nd,e\n', "line 3: a quoted cell is not closed"),
        ("item,Item\na,b\n", 'line 1: the column "item" appears twice'),
        ('{"item": 1, "Item": 2}', 'line 1: the name "item" appears twice'),
        ('{"item": 1}\n{"item": \n', "line 2: the record is not valid JSON"),
        ("item,text\na,привет\n".encode("cp1251"), "line 2: the text is damaged"),
    ],
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(DataError, match=f"rows.txt {message}"):
        read(content)


def test_a_workbook_of_the_old_kind_is_named_as_one():
    with pytest.raises(DataError, match="Save it as xlsx or CSV"):
        read(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")


@pytest.mark.parametrize("control", ["\0", "\x01", "\x08", "\x0e", "\x1a", "\x1b"])
def test_control_characters_in_a_cell_are_text(control):
    text = f"one{control * 5}two"
    content = "".join(csv_lines([["item", "text"], ["a", text], ["b", "é"]]))
    assert [row["text"] for _, row in read(content)] == [text, "é"]
