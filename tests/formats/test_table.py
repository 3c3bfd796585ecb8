import json
from pathlib import Path

import pytest

from anchor_av import DataError, extract_choice, load
from anchor_av.benchmarks.registry import read_dataset
from support.records import native, said
from support.tables import write_csv, write_jsonl, write_parquet

COLOURS = ("red", "green", "blue")


def read(header, *rows, write=write_csv, **columns):
    """A table of these columns, after one for the media and one for the question."""
    body = ([f"{n}.mp4", f"Question {n}?", *row] for n, row in enumerate(rows))
    return read_dataset(write([["video", "question", *header], *body]), columns=columns)


def answers(*cells, options="red|green|blue", **columns):
    dataset = read(["options", "answer"], *([options, cell] for cell in cells), **columns)
    return [item.answer for item in dataset.items]


def test_a_table_gives_the_items_of_the_native_file_with_their_ids(save):
    record = native(
        options=COLOURS,
        answer="green",
        segment=[60, 90.5],
        reference=[{"cue": "audio", "spans": [[62, 64], [70, 70]]}],
    )
    header = ["Video Path", " QUESTION", "Choice A", "Choice B", "Choice C", "Correct Answer"]
    header += ["Start (s)", "End time", "evidence", "cue"]
    row = ["a.mp4", "Who?", *COLOURS, "b", 60, "1:30,5", "1:02-1:04; 70", "Audio"]
    dataset = read_dataset(write_csv([header, row]))
    assert (dataset.format, said(dataset, "warning")) == ("table", [])
    assert list(dataset.items) == load(save(record))


@pytest.mark.parametrize(
    "cell",
    [
        '["red", "it\'s, green", "1.50"]',
        '["red", "it\'s, green", 1.50]',
        "['red', \"it's, green\", '1.50']",
        "('red', 'it\\'s, green', '1.50',)",
        "['red' \"it's, green\"\n '1.50']",
        "array(['red', \"it's, green\", '1.50'], dtype='<U11')",
        "[np.str_('red'), np.str_(\"it's, green\"), np.str_('1.50')]",
        "{'B': \"it's, green\", 'A': 'red', 'C': '1.50'}",
        '{"label": ["A", "B", "C"], "text": ["red", "it\'s, green", "1.50"]}',
        '["A. red", "B. it\'s, green", "C. 1.50"]',
        "A. red B. it's, green C. 1.50",
        "(a) red; (b) it's, green; (c) 1.50",
        "A) red\nB) it's, green\nC) 1.50",
        "A: red|B: it's, green|C: 1.50",
        "1. red\n2. it's, green\n\n3. 1.50",
        "- red\n- it's, green\n- 1.50",
        "red | it's, green | 1.50",
        "red; it's, green; 1.50;",
    ],
)
def test_options_in_one_cell(cell):
    assert read(["options"], [cell]).items[0].options == ("red", "it's, green", "1.50")


@pytest.mark.parametrize(
    "header",
    ["A B C", "option_1 option_2 option_3", "a0 a1 a2", "choiceA choiceB choiceC", "opa opb opc"],
)
def test_options_in_columns_in_any_order_and_with_the_last_left_empty(header):
    dataset = read(header.split()[::-1], COLOURS[::-1], ["", "no", "yes"])
    assert [item.options for item in dataset.items] == [COLOURS, ("yes", "no")]


def test_options_inside_the_question_are_taken_out():
    rows = [["video", "question", "answer"], ["a.mp4", "Which?\nA. red\nB. green", "B"]]
    [item] = load(write_csv(rows))
    assert (item.question, item.options, item.answer) == ("Which?", ("red", "green"), "green")


def test_a_comma_separates_options_only_if_it_cannot_be_inside_one():
    rows = ["red, green, blue"], ["black, white, grey"]
    assert read(["options"], *rows).items[0].options == COLOURS
    for doubtful in ("red, white and blue, green, black", "1,5, 2", "1,000,2"):
        with pytest.raises(DataError, match="--map options:comma=options"):
            read(["options"], *rows, [doubtful])
    stated = read(["options"], *rows, ["yes, no"], **{"options:comma": "options"})
    assert stated.items[2].options == ("yes", "no")


@pytest.mark.parametrize(
    "cells",
    [
        ("red", "Blue."),
        ("A", "c"),
        ("(A)", "C. blue"),
        ("0", "2"),
        ("1", "3"),
        ("1.0", "3.0"),
        ("Option 1", "Option 3"),
        ("A", "blue"),
        ("['red']", "['blue']"),
    ],
)
def test_the_column_decides_how_answers_are_read(cells):
    assert answers(*cells) == ["red", "blue"]


@pytest.mark.parametrize(
    ("options", "cells", "meanings"),
    [
        ("red|green|blue", ["1", "2"], {"index0": "green", "index1": "red"}),
        ("red|green|blue", ["1", "0", "3"], {"index0": "green", "index1": "red"}),
        ("red|green|blue", ["1"] * 99 + ["0"], {"index0": "green", "index1": "red"}),
        ("3|2|1", ["1", "3"], {"text": "1", "index1": "3"}),
        ("C|A|B", ["A", "B"], {"text": "A", "letter": "C"}),
    ],
)
def test_answers_that_could_be_read_in_two_ways_are_refused_until_told(options, cells, meanings):
    with pytest.raises(DataError) as refusal:
        answers(*cells, options=options)
    for way, first in meanings.items():
        assert f"--map answer:{way}=answer" in str(refusal.value)
        assert answers(*cells, options=options, **{f"answer:{way}": "answer"})[0] == first


def test_other_rows_settle_one_whose_options_are_letters_or_numbers():
    for rows, first in [
        ([["C|A|B", "A"], ["x|y|z", "B"]], "C"),
        ([["C|A|B", "A"], ["x|y|z", "y"]], "A"),
        ([["3|2|1", "1"], ["x|y|z", "0"]], "2"),
        ([["3|2|1", "1"], ["7|8|9", "8"]], "1"),
    ]:
        assert read(["options", "answer"], *rows).items[0].answer == first


def test_a_repeated_option_is_right_under_either_letter():
    [item] = read(["options", "answer"], ["red|green|red", "C"]).items
    replies = ["A", "C", "red", "C. red", "The answer is red.", "It is plainly red here."]
    assert {item.options[extract_choice(reply, item.options)] for reply in replies} == {item.answer}


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *(("12.5", 12.5), ("12,5", 12.5), ("12,5 s", 12.5), ("0,125", 0.125), ("1.125", 1.125)),
        *(("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1:30", 90), ("00:01:30,250", 90.25)),
        *(("1\xa0250,5", 1250.5), ("１．５", 1.5)),
        *(("1:30:00", 5400), ("1m30s", 90), ("2 min", 120)),
    ],
)
def test_times(cell, seconds):
    dataset = read(["start", "end"], [0, cell], [0, "1:20:05"])
    assert dataset.items[0].segment == (0, seconds)


def test_a_unit_in_the_name_or_in_the_mapping():
    assert read(["Start (ms)", "end_ms"], [1500, 2500]).items[0].segment == (1.5, 2.5)
    stated = {"start:minutes": "von", "end": "bis"}
    assert read(["von", "bis"], [1, 1.5], **stated).items[0].segment == (60, 90)


def test_other_cells_tell_a_decimal_comma():
    assert read(["start", "end"], ["0,5", "1,125"]).items[0].segment == (0.5, 1.125)


@pytest.mark.parametrize(
    "cell", ["8-14.5", "0:08 – 0:14,5", "[8, 14.5]", "(8, 14.5)", "[ 8.  14.5]", "8s to 14.5s"]
)
def test_a_span_in_one_cell_is_a_segment_or_evidence_by_its_column(cell):
    [item] = read(["segment", "Evidence span"], [cell, cell]).items
    assert (item.segment, item.reference[0].spans) == ((8, 14.5), ((8, 14.5),))


@pytest.mark.parametrize(
    ("header", "good", "bad", "cause"),
    [
        ("options answer", ["x|y", "A"], ["x|y", "C"], "names no single one of the 2 options"),
        ("options answer", ["x|y", "A"], ["x|y", "A, B"], "names no single one"),
        ("options answer", ["x|y", "A"], ["", "B"], "the row has no options"),
        ("options answer", ["x|y", "0"], ["", "1"], "the row has no options"),
        ("options", ["x|y"], ["x or y"], "options are read as"),
        ("options", ["x|y"], ["['x', 'y' 'z']"], "broken or cut short"),
        ("options", ["x|y"], ["['x' 'y' ... 'z']"], "broken or cut short"),
        ("options", ["x|y"], ["[" * 100_000], "broken or cut short"),
        ("A B C", ["x", "y", "z"], ["x", "", "z"], "option B is empty"),
        ("A B", ["x", "y"], ["x", "#NAME?"], "spreadsheet error"),
        ("id", ["a"], ["1.23457E+17"], "has rounded"),
        ("id", ["a"], ["a"], "already used on line 2"),
        ("start end", [0, 5], [0, "1,234"], "about 1 or exactly 1234"),
        ("start end", [0, "5,5"], [0, "1.234"], "about 1 or exactly 1234"),
        ("start end", [0, 5], [0, "25:30:00"], "what a spreadsheet makes of 25:30"),
        ("start end", [0, 5], [0, "soon"], "Write seconds"),
        ("start end", [0, 5], [3, ""], "both a start and an end"),
        ("start end", [0, 5], [5, 3], "before it starts"),
        ("segment", ["0-5"], ["1-2 min"], "both of its ends in the same way"),
        ("evidence", ["0-5"], ["8, 14"], "one stretch or two moments"),
        ("answer", ["x"], ["x", "y"], "more cells than the header"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(header, good, bad, cause):
    dataset = read(header.split(), good, bad)
    [error] = [problem for problem in dataset.problems if problem.severity == "error"]
    assert (len(dataset.items), error.line) == (1, 3)
    assert cause in error.message


@pytest.mark.parametrize(
    ("header", "columns", "cause"),
    [
        ("answer ground_truth", {}, "--map answer=answer or --map answer=ground_truth"),
        ("audio_path x", {}, "--map media=audio_path or --map media=video"),
        ("option_a option_c", {}, 'before "option_c" is missing'),
        ("start x", {}, "has no `end`"),
        ("answer Answer", {}, "appears twice"),
        ("x y", {"answer": "z"}, 'no column "z" to map. It has "video", "question", "x", "y"'),
        ("x y", {"anwser": "x"}, "no field"),
        ("x y", {"answer:index": "x"}, "answer:index0 or answer:index1"),
        ("x y", {"extra.film": "video"}, "--map media=COLUMN"),
    ],
)
def test_columns_in_doubt_stop_the_whole_table(header, columns, cause):
    with pytest.raises(DataError, match=cause):
        read(header.split(), [1, 2], **columns)


@pytest.mark.parametrize(
    ("header", "advice"),
    [
        ("anwser x", "--map answer=anwser"),
        ("timestamp x", "--map segment=timestamp for the part to show, or --map evidence="),
        ("Antwort1 Antwort2", "--map option_a=Antwort1"),
        ("Lösung x", "no column gives the answer"),
        ("A B", "no column gives the answer"),
    ],
)
def test_an_unused_column_that_may_matter_is_warned_of(header, advice):
    assert advice in said(read(header.split(), [1, 2]), "warning")[0]


def test_a_short_row_and_an_empty_answer_are_warned_of():
    warnings = said(read(["answer"], ["x"], []), "warning")
    assert ["fewer cells" in warnings[0], "not scored" in warnings[1]] == [True, True]


def test_letters_without_options_are_not_taken_for_open_answers():
    assert "has no options" in said(read(["answer"], ["A"], ["C"]), "error")[0]
    assert len(read(["answer"], ["A"], ["C"], **{"answer:text": "answer"}).items) == 2


def test_a_mapped_column_displaces_the_one_that_had_its_name():
    [item] = read(
        ["Answer", "Lösung"], ["guess", "truth"], answer="lösung", group="video", media="video"
    ).items
    assert (item.answer, item.group, item.media) == ("truth", "0.mp4", "0.mp4")
    assert item.extra == {"answer_(unmapped)": "guess"}


def test_other_columns_are_tags_if_they_sort_rows_and_leave_ids_alone():
    header = ["Task type", "scenes", "evidence", "subtitles", "x"]
    rows = [[f"t{n}", "2.0", f"seen {n}", f"{n}.srt", n] for n in range(2)]
    first = read(header, *rows, **{"tags.take": "x"}).items[0]
    assert first.tags == {"task_type": "t0", "scenes": 2, "take": 0}
    assert first.extra == {"evidence": "seen 0", "subtitles": "0.srt"}
    assert first.id == read([], []).items[0].id


def test_a_class_spelled_in_two_ways_is_warned_of_unless_only_its_accent_is_stored_apart():
    dataset = read(["category"], ["café"], ["cafe\u0301"], ["Dogs"], ["dogs."])
    assert dataset.items[0].tags == dataset.items[1].tags
    assert '"Dogs" and "dogs."' in said(dataset, "warning")[0]


def test_a_first_row_that_holds_the_names_of_columns_is_not_a_header():
    assert read(["A", "B"], ["video", "question"]).items[0].options == ("video", "question")


def test_the_markup_of_a_table_pasted_from_a_chat_is_no_row():
    Path("table.md").write_text("```md\n| video | question |\n|:---|---|\n| a.mp4 | Who? |\n```")
    assert [item.question for item in load("table.md")] == ["Who?"]


def test_native_fields_may_be_json_in_a_cell():
    steps = [{"cue": "audio", "quote": "hello"}]
    [item] = read(["reference", "tags"], [json.dumps(steps), "{'kind': 'x'}"]).items
    assert (item.reference[0].quote, item.tags) == ("hello", {"kind": "x"})


@pytest.mark.parametrize("write", [write_jsonl, write_parquet])
def test_typed_cells_and_the_nan_of_pandas(write):
    header, nan = ["choices", "label", "start", "end", "id"], float("nan")
    dataset = read(header, [[1, 5], 0.0, nan, nan, 7.0], [[2, 6], 1.0, 0.0, 2.0, 8.0], write=write)
    found = [(item.id, item.answer, item.segment) for item in dataset.items]
    assert found == [("7", "1", None), ("8", "6", (0, 2))]


@pytest.mark.parametrize(
    ("records", "format"),
    [
        ([native(), native(anwser="x")], "native"),
        ([{"video": "a.mp4", "question": "Who?"}, native()], "native"),
        ([{"medai": "a.mp4", "question": "Who?"}], "native"),
        ([native(choices=["x", "y"])], "table"),
        ([{"video": "a.mp4", "question": "Who?", "options": ["x", "y"]}], "table"),
    ],
)
def test_native_json_stays_native_in_spite_of_a_slip(records, format, save):
    assert read_dataset(save(*records)).format == format


def test_a_table_in_another_language_runs_to_a_report(anchor, server, clip):
    rows = [["Datei", "Frage", "A", "B", "Lösung", "Category"]]
    rows += [[f".\\{clip}", f"Größe {n}?", "groß", "klein", 1 + n % 2, "size"] for n in range(4)]
    table = write_csv(rows, delimiter=";", encoding="cp1252", above="Meine Fragen\r\n\r\n")
    server.models["m"] = "Final Answer: A"
    command = ["run", table, "-m", "openai/m", "-o", "run", "--protocol", "answer"]
    refused = anchor(*command)
    assert (refused.status, '"Frage"' in refused.err) == (2, True)
    mapping = ["--map", "media=Datei", "--map", "question=Frage", "--map", "answer=Lösung"]
    assert anchor(*command, *mapping).status == 0
    exported = [json.loads(line) for line in anchor("export", "run").out.splitlines()]
    assert sorted(row["scores"]["correct"] for row in exported) == [0, 0, 1, 1]
    assert "Größe 3?" in Path("run/report.html").read_text()


def test_the_command_refuses_a_malformed_mapping_and_never_overwrites_the_table(anchor):
    table = write_csv([["video", "question"], ["a.mp4", "Who?"]])
    assert "FIELD=COLUMN" in anchor("check", table, "--map", "question").err
    assert "file being read" in anchor("import", "tab*.csv", "-o", table).err
