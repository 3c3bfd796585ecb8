import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.api.data import load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.core.errors import DataError, SetupError
from anchor_av.formats.files import text
from support.records import native, said

RECORDS = [
    native(id=name, question=f"Où est le café “{name}”?", reference=[{"cue": "logic"}])
    for name in "abc"
]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
CLEAN = "\n".join(LINES) + "\n"
PRETTY = "\n".join(json.dumps(record, indent=2) for record in RECORDS)
ARRAY = json.dumps(RECORDS, indent=2)


@pytest.fixture(autouse=True, params=[7, 1 << 16], ids=["small blocks", "one block"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK_CHARACTERS", request.param)


def errors_at(dataset):
    return [problem.line for problem in dataset.problems if problem.severity == "error"]


def ids(dataset):
    return "".join(item.id for item in dataset.items)


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")),
        "\ufeff".encode("utf-16-be") + CLEAN.encode("utf-16-be"),
        *(CLEAN.replace("\n", end).encode() for end in ("\r\n", "\r", "\n\n \n", ",\n", "")),
        b"".join(f"{line}\n".encode("utf-8-sig") for line in LINES),
        f"# questions\n{CLEAN}// end\n\x1a".encode(),
        f"```json\n{CLEAN}```".encode(),
        PRETTY.encode(),
        ARRAY.encode(),
        json.dumps(RECORDS).encode(),
    ],
    ids=range(15),
)
def test_a_file_however_saved_reads_like_the_clean_one(content, save, tmp_path):
    (tmp_path / "saved.json").write_bytes(content)
    assert load(tmp_path / "saved.json") == load(save(CLEAN))


def test_windows_1252_is_warned_of_once(tmp_path):
    (tmp_path / "old.jsonl").write_bytes(CLEAN.encode("cp1252"))
    [warning] = said(read_dataset(tmp_path / "old.jsonl"), "warning")
    assert "Windows-1252" in warning
    assert "Où" in warning


@pytest.mark.parametrize(
    ("content", "kept", "refused"),
    [
        (f"{LINES[0]}\n".encode("cp1252") + "\n".join(LINES[1:]).encode(), RECORDS[1:], 1),
        (CLEAN.encode()[: CLEAN.encode().rindex("é".encode()) + 1], RECORDS[:2], 3),
    ],
    ids=["joined", "cut inside a letter"],
)
def test_bytes_that_are_not_utf8_cost_their_record_and_garble_no_other(
    content, kept, refused, tmp_path
):
    (tmp_path / "damaged.jsonl").write_bytes(content)
    dataset = read_dataset(tmp_path / "damaged.jsonl")
    assert [item.question for item in dataset.items] == [record["question"] for record in kept]
    assert errors_at(dataset) == [refused]


def test_utf8_is_itself_however_odd_and_wherever_the_sample_ends(tmp_path, monkeypatch):
    written = '{"q": "5°C ±2 → 视频\n'
    (path := tmp_path / "odd.txt").write_bytes(written.encode())
    for size in range(4, 32, 4):
        monkeypatch.setattr(text, "_SAMPLE_BYTES", size)
        assert text.read_whole(path, []) == written


def test_another_legacy_encoding_is_refused_and_not_garbled(tmp_path):
    line = json.dumps(native(question="视频里是什么动物"), ensure_ascii=False)
    (tmp_path / "gbk.jsonl").write_bytes(line.encode("gbk"))
    with pytest.raises(DataError, match=r"line 1: .*Save it as UTF-8"):
        load(tmp_path / "gbk.jsonl")


def test_a_unicode_line_separator_does_not_end_a_line(read):
    dataset = read('{"media": "a.mp4", "question": "one\u2028two\x85three"}', native(id="next"))
    assert dataset.items[0].question == "one\u2028two\x85three"
    assert dataset.lines["next"] == 2


def test_a_lone_surrogate_is_replaced_and_a_pair_is_kept(read):
    dataset = read(native(question="cut \ud83d"), native(question="whole \U0001f600"))
    assert [item.question for item in dataset.items] == ["cut \ufffd", "whole \U0001f600"]
    assert len(said(dataset, "warning")) == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"media": "a.mp4", "question": "Wh', "stops short"),
        ('{"media": "a.mp4", "options": [', "stops short"),
        ('{"media": "a.mp4", "question": "Who?",}', "column"),
        ("{'media': 'a.mp4'}", "double quotes"),
        ('{"media": "C:\\Users\\a.mp4", "question": "Who?"}', "backslash"),
        ("not a record", "not valid JSON"),
        ("[1, 2]", "in place of a record"),
        ("null", "in place of a record"),
        ('{"media": "a.mp4", "question": "Who?", "answer": "x", "answer": "y"}', "twice"),
        ('{"media": "a.mp4", "question": "Who?", "answer": "x", "Answer": "y"}', "twice"),
        pytest.param('{"extra": ' + "[" * 70 + "]" * 70 + "}", "64 levels", id="deep"),
        pytest.param('{"extra": ' + "[" * 100_000, "64 levels", id="bottomless"),
        pytest.param('{"id": ' + "9" * 5000 + "}", "digits", id="long number"),
    ],
)
def test_a_broken_line_is_named_and_costs_no_other(line, cause, read):
    dataset = read(LINES[0], line, *LINES[1:])
    assert (ids(dataset), errors_at(dataset)) == ("abc", [2])
    assert cause in said(dataset, "error")[0]
    assert dataset.lines == {"a": 1, "b": 3, "c": 4}


@pytest.mark.parametrize(("content", "line"), [(PRETTY, 11), (ARRAY, 12)], ids=["objects", "array"])
def test_a_broken_pretty_printed_record_costs_no_other(content, line, read):
    dataset = read(content.replace('"id": "b",', '"id": "b"'))
    assert (ids(dataset), errors_at(dataset)) == ("ac", [line])


def test_a_fault_in_an_array_on_one_line_says_that_the_rest_is_unread(read):
    dataset = read(json.dumps(RECORDS).replace('"id": "b",', '"id": "b"'))
    [error] = said(dataset, "error")
    assert ids(dataset) == "a"
    assert "rest of this line was not read" in error


@pytest.mark.parametrize("content", [CLEAN, ARRAY], ids=["lines", "array"])
def test_a_file_cut_anywhere_inside_never_passes_for_whole(content, save):
    for length in range(1, len(content) - 1):
        cut = content[:length]
        if cut.strip().split("\n")[-1] not in LINES:
            with pytest.raises(DataError):
                load(save(cut))


@pytest.mark.parametrize(
    "line",
    [json.dumps(native(trace="x" * 100_000)), '{\n"a": [\n' + "1,\n" * 80_000],
    ids=["line", "record"],
)
def test_a_record_past_the_size_limit_is_refused(line, read, monkeypatch):
    monkeypatch.setattr(text, "MAX_RECORD_CHARACTERS", 1000)
    with pytest.raises(DataError, match=r"line 2: .*limit of 1,000 characters"):
        read(native(), line)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n\n", "empty"),
        (b"[]", "empty"),
        (gzip.compress(CLEAN.encode(), mtime=0), "binary"),
        (b"name,age\na,3\n", "known format"),
        (b'{"data": [{"media": "a.mp4"}]}', 'keys "data"'),
    ],
)
def test_an_unusable_file_is_refused_whole(content, cause, tmp_path):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(DataError, match=f"data: .*{cause}"):
        read_dataset(tmp_path / "data")


def test_wrong_arguments_say_what_to_give(tmp_path, save):
    with pytest.raises(DataError, match="no such file"):
        read_dataset(tmp_path / "absent.jsonl")
    with pytest.raises(DataError, match="is a folder"):
        read_dataset(tmp_path)
    with pytest.raises(DataError, match="not a folder"):
        read_dataset(save(native()), media=tmp_path / "absent")
    with pytest.raises(SetupError, match="anchor, native"):
        read_dataset(save(native()), format="csv")


def test_a_named_format_is_not_second_guessed(read):
    assert "not ANCHOR's" in said(read(native(), format="anchor"), "error")[0]


def test_no_damage_to_one_line_loses_another(read):
    @given(
        st.integers(0, len(LINES[1])), st.integers(0, 20), st.text('{}[]",:\\ 1e\0é', max_size=3)
    )
    def damage(at, length, put):
        damaged = LINES[1][:at] + put + LINES[1][at + length :]
        dataset = read(native(id="first"), damaged, native(id="last"))
        assert (dataset.lines["first"], dataset.lines["last"]) == (1, 3)
        assert len(dataset.items) == 3 or 2 in errors_at(dataset)

    damage()
