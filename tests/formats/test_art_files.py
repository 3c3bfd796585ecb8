import json
import shutil
import tempfile
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import anchor_av
from anchor_av.benchmarks.art.reader import READER
from anchor_av.benchmarks.art.tasks import TASKS, UNWRITTEN
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.core.errors import DataError
from anchor_av.formats.files.records import read_records
from support.art import art_rows, wav, write_folder, write_parquet
from support.records import said


@pytest.fixture(autouse=True)
def kept(isolated, monkeypatch, tmp_path):
    monkeypatch.setenv("ANCHOR_DATA", str(tmp_path / "kept"))
    return tmp_path / "kept"


def meaning(dataset):
    assert dataset.format == dataset.protocol == "art"
    return [
        (Path(i.media).read_bytes(), i.question, i.answer, i.group, i.tags, i.question_in_media)
        for i in dataset.items
    ]


def expected(rows):
    tags = ({"task": row["task"], "template": row["template"]} for row in rows)
    return [
        (wav(number), row["question"], row["answer"], row["template"], next(tags), True)
        for number, row in enumerate(rows)
    ]


def in_shards(rows):
    write_parquet("art/test-00000-of-00002.parquet", rows[:3])
    return write_parquet("art/test-00001-of-00002.parquet", rows[3:], first=3).parent


def by_task(write, name=""):
    def lay_out(rows):
        bare = [{**row, "template": row["template"][-1]} for row in rows]
        for row in bare:
            del row["task"]
        write(f"art/AA/{name}", bare[:4])
        write(f"art/sound_reasoning/{name}", bare[4:], first=4)
        return "art"

    return lay_out


@pytest.mark.parametrize(
    "lay_out",
    [
        lambda rows: write_parquet("any.parquet", rows),
        in_shards,
        lambda rows: in_shards(rows) / "test-*.parquet",
        by_task(write_parquet, "test-00000-of-00001.parquet"),
        lambda rows: write_folder("art", rows),
        lambda rows: write_folder("art", rows) / "metadata.csv",
        lambda rows: write_folder("art", rows, table="any.csv") / "any.csv",
        lambda rows: write_folder("art/test", rows, table="metadata.jsonl").parent,
        by_task(write_folder),
    ],
)
def test_every_layout_gives_the_same_items(lay_out):
    dataset = read_dataset(lay_out(art_rows()))
    assert meaning(dataset) == expected(art_rows())
    assert not dataset.problems
    assert not any("zebra" in item.id for item in dataset.items)


def spellings(*names):
    return st.builds(
        lambda name, case, gap: case(name).replace(" ", gap),
        st.sampled_from(names),
        st.sampled_from([str.lower, str.upper, str.title]),
        st.sampled_from(" _-"),
    )


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_names_case_and_order_of_columns_change_nothing(data):
    codes = data.draw(st.lists(st.sampled_from(list(TASKS)), min_size=1, max_size=3))
    rows = art_rows([f"{code}_{data.draw(st.integers(0, 14))}" for code in codes])
    names = {
        "task": data.draw(spellings("task", "task name", "category")),
        "template": data.draw(spellings("template", "template id")),
        "question": data.draw(spellings("question", "question text", "text")),
        "answer": data.draw(spellings("answer", "label", "expected answer", "ground truth")),
    }
    order, written = data.draw(st.permutations(list(names))), []
    for row in rows:
        loose = row | {
            "task": data.draw(spellings(row["task"], TASKS[row["task"]])),
            "template": data.draw(spellings(row["template"].replace("_", " "))),
            "answer": data.draw(spellings(row["answer"], row["answer"] + ".")),
        }
        written.append({names[field]: loose[field] for field in order})
    folder = Path(tempfile.mkdtemp(dir="."))
    if data.draw(st.booleans()):
        path = write_parquet(
            folder / "a.parquet", written, audio=data.draw(spellings("a b", "wav"))
        )
    else:
        path = write_folder(folder, written)
    assert meaning(read_dataset(path)) == expected(rows)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["file_name", "task", "template", "question", "answer", "other"]),
    st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3),
)
def test_any_value_in_one_row_is_read_or_named_and_costs_no_other(column, value):
    table = write_folder("art", art_rows(), table="metadata.jsonl") / "metadata.jsonl"
    rows = [json.loads(line) for line in table.read_text().splitlines()]
    rows[2][column] = value
    table.write_text("".join(json.dumps(row) + "\n" for row in rows))
    dataset = read_dataset("art")
    assert {problem.line for problem in dataset.problems} <= {3}
    assert len(dataset.items) == 6 - bool(said(dataset, "error"))


def test_embedded_audio_is_written_once_and_outlives_the_cache_and_the_data(kept, anchor):
    write_parquet("art/a.parquet", art_rows())
    assert anchor("import", "art", "-o", "out/items.jsonl").status == 0
    written = {file: file.stat().st_mtime_ns for file in kept.rglob("*.*")}
    anchor_av.load(shutil.copy("art/a.parquet", "copy.parquet"))
    assert {file: file.stat().st_mtime_ns for file in kept.rglob("*.*")} == written
    assert len(written) == 6
    assert [file.name for file in Path("art").iterdir()] == ["a.parquet"]
    shutil.rmtree("art")
    items = anchor_av.load("out/items.jsonl")
    assert [Path(item.media).read_bytes() for item in items] == [wav(n) for n in range(6)]
    assert all(item.question_in_media for item in items)


def test_audio_that_was_cut_short_is_written_again():
    path = write_parquet("a.parquet", art_rows())
    Path(anchor_av.load(path)[0].media).write_bytes(b"RIFF")
    assert Path(anchor_av.load(path)[0].media).read_bytes() == wav(0)


def test_a_place_that_cannot_be_written_names_the_variable(kept):
    kept.write_text("a file")
    with pytest.raises(DataError, match="Set ANCHOR_DATA"):
        read_dataset(write_parquet("a.parquet", art_rows()))


def test_the_published_folder_gives_each_item_once():
    rows = art_rows([f"{code}_0" for code in TASKS], each=1)
    write_parquet("ART/all/test-00000-of-00001.parquet", rows)
    for number, code in enumerate(TASKS):
        write_parquet(f"ART/{code}/test-00000-of-00001.parquet", [rows[number]], first=number)
    dataset = read_dataset("ART")
    assert meaning(dataset) == expected(rows)
    assert "all/test-00000-of-00001.parquet was left out" in said(dataset, "warning")[0]
    shutil.rmtree("ART/SR")
    with pytest.raises(DataError, match="several splits or configurations"):
        read_dataset("ART")


def test_the_downloaded_folder_is_art_even_if_no_column_names_a_task():
    rows = [{"question": "Is it a zebra?", "answer": "Yes"}]
    for folder, spoken in (("ART", True), ("paintings/art", False)):
        write_parquet(f"{folder}/all/test-00000-of-00001.parquet", rows)
        assert anchor_av.load(folder)[0].question_in_media is spoken


def test_class_numbers_are_read_by_their_names_and_never_guessed():
    rows = [{"task": "ATD", "label": number} for number in (0, 1)]
    features = {"label": {"_type": "ClassLabel", "names": ["Yes", "No"]}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    named = anchor_av.load(write_parquet("a.parquet", rows, metadata=metadata))
    assert [(item.answer, item.question) for item in named] == [
        ("Yes", UNWRITTEN),
        ("No", UNWRITTEN),
    ]
    bare = read_dataset(write_parquet("b.parquet", rows))
    assert not bare.items
    assert '"label" is 0. Write Yes or No' in said(bare, "error")[0]


def test_unknown_columns_are_asked_for_and_can_be_mapped():
    rows = [
        {"kind": TASKS[r["task"]], "form": r["template"], "said": r["question"], "y": r["answer"]}
        for r in art_rows()
    ]
    path = write_parquet("a.parquet", rows, audio="x")
    with pytest.raises(DataError, match=r'"said", "y". Name it with --map answer=COLUMN'):
        read_dataset(path)
    columns = {"answer": "y", "question": "said", "template": "form"}
    assert meaning(read_dataset(path, columns=columns)) == expected(art_rows())


def test_a_bad_row_is_named_and_the_rest_are_read():
    rows = art_rows()
    rows[1]["answer"], rows[2]["task"] = "Maybe", "SFC"
    dataset = read_dataset(write_parquet("a.parquet", rows))
    assert [(p.line, p.message[:27]) for p in dataset.problems] == [
        (2, '"answer" is "Maybe". Write '),
        (3, 'the template "AA_1" is not '),
    ]
    assert len(dataset.items) == 4


def test_a_missing_file_is_not_answered_with_another_tasks_of_the_same_name():
    folder = by_task(write_folder)(art_rows())
    Path("art/AA/zebra-0.wav").unlink()
    dataset = read_dataset(folder)
    assert list(dataset.unavailable) == [dataset.items[0].id]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Is it raining?", "answer": "Yes"},
        {"question": "Is it raining?", "answer": "Yes", "task": "SR", "speaker": "AA"},
        {"question": "Is it raining?", "answer": "Yes", "template": "rain_1"},
        {"question": "What barks?", "answer": "a dog", "task": "Sound Reasoning"},
        {"question": "Rain?", "answer": "Yes", "task": "AA", "options": "Yes|No|Snow"},
    ],
)
def test_other_peoples_tables_are_not_claimed(row):
    for path in (write_parquet("own.parquet", [row]), write_folder("own", [row]) / "metadata.csv"):
        assert not READER.owns(path)
        assert not READER.recognises(next(read_records(path, [])).fields)


def test_bytes_alone_are_audio_and_other_columns_are_kept():
    table = {"clip": [wav(0)], "task": ["CRSI"], "answer": [True], "id": [7], "x": [float("nan")]}
    pyarrow.parquet.write_table(pyarrow.table(table), "a.parquet")
    (item,) = anchor_av.load("a.parquet")
    assert (Path(item.media).read_bytes(), item.answer, item.extra) == (wav(0), "Yes", {"id": 7})
