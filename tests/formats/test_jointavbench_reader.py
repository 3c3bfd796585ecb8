import json
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import anchor_av
from anchor_av.benchmarks.registry import read_dataset
from support.jointavbench import (
    FILM,
    NUMBERS,
    OPTIONS,
    cut,
    question,
    write_questions,
    write_scenes,
    write_subtitles,
)
from support.records import said

QUICK = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


def read(*records):
    return read_dataset(write_questions(*records))


def lines_of(item):
    return [(line.start, line.end, line.text) for line in item.subtitles]


def test_the_published_record_is_read(data):
    dataset = read_dataset(data / "jointavbench" / "jointavbench.json")
    (item,) = dataset.items
    assert (dataset.format, dataset.protocol) == ("jointavbench", "jointavbench")
    assert (item.id, item.group) == ("-CEDoGn0w1s_task1_0", "-CEDoGn0w1s")
    assert (item.segment, item.clock, item.tags) == ((653.444, 699.657), "segment", {"task": "STL"})
    assert item.answer == item.options[3]
    assert (item.reference, item.trace, "explanation" in item.extra) == ((), None, True)


def test_the_papers_questions_keep_their_options_and_its_replies_read_as_wrong(data):
    examples = json.loads((data / "jointavbench" / "paper_examples.json").read_text())
    items = read(*(question(example["task"], **example) for example in examples)).items
    assert [list(item.options) for item in items] == [example["options"] for example in examples]
    replied = [item for item in items if "model_reply" in item.extra]
    chosen = [anchor_av.extract_choice(i.extra["model_reply"], i.options) for i in replied]
    assert chosen == [0, 1, 0]
    assert [item.options.index(item.answer) for item in replied] == [3, 0, 3]


def test_the_downloaded_folder_stands_for_its_questions(touch):
    clip = touch(f"release/videos/{FILM}_task1_0.mp4")
    write_questions(cut(question())).rename("release/jointavbench.json")
    assert [item.media for item in anchor_av.load("release")] == [clip]


def test_a_film_is_found_by_its_id_and_a_clip_is_not_cut_again(touch):
    film, clip = touch(f"films/{FILM}.webm"), touch(f"videos/{FILM}_task1_1.mp4")
    path = write_questions(question(), cut(question(index=1)))
    whole, part = anchor_av.load(path, media="films")
    assert (whole.media, whole.segment, whole.group) == (film, (10, 14), FILM)
    assert (part.media, part.segment, part.group) == (clip, None, FILM)


@pytest.mark.parametrize(
    "fields",
    [
        {"task": "task10"},
        {"task": 10},
        {"task": " mpo "},
        {"task": "Multi-plot Ordering"},
        {"task": None, "video_name": None},
        {"options": json.dumps(OPTIONS)},
        {"options": repr(OPTIONS)},
        {"options": [f"{letter}. {text}" for letter, text in zip("ABCD", OPTIONS, strict=True)]},
        {"segment_timestamp": "[10, 14]"},
        {"segment_timestamp": ["00:00:10.000", "14"]},
        {"answer_label": "d"},
        {"answer_label": "D", "correct_answer": None},
        {"answer_label": "", "clip_path": ""},
        {"question": None, "Question": question("MPO")["question"]},
    ],
)
def test_other_spellings_give_the_same_item(fields):
    assert read(question("MPO", **fields)).items == read(question("MPO")).items


def test_a_parquet_copy_gives_the_same_items():
    write_subtitles((11, 12, "Hello."))
    records = [question(), question("PTG")]
    pq.write_table(pa.Table.from_pylist(records), "test.parquet")
    assert read_dataset("test.parquet").items == read(*records).items


def test_orders_of_events_are_not_taken_for_lettered_options():
    orders = ["(a) (b) (c) (d)", "(b) (a) (c) (d)", "(c) (a) (b) (d)", "(d) (c) (b) (a)"]
    items = read(question("VSSR", options=orders, correct_answer=orders[2])).items
    assert (list(items[0].options), items[0].answer) == (orders, orders[2])
    anchor_av.import_items("jointavbench.json", "items.jsonl")
    assert read_dataset("items.jsonl").items == items


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"correct_answer": "A rake"}, "not one of the options"),
        ({"correct_answer": None}, "`correct_answer` is missing"),
        ({"answer_label": "A"}, 'which is "A hat", but `correct_answer` is "A broom"'),
        ({"answer_label": "E"}, "letter of one of the options"),
        ({"answer_label": 3}, "letter of one of the options"),
        ({"task": "task3"}, "Write one of STL"),
        ({"task": "CRI"}, "`qid` has task1, STL"),
        ({"video_name": "#NAME?"}, f'`qid` has "{FILM}"'),
        ({"options": "A hat, A broom"}, "Write a list"),
        ({"options": ["A broom", None]}, "Write a list"),
        ({"options": ["A broom", "A broom"]}, "at least two"),
        ({"segment_timestamp": [14, 10]}, "the end after the start"),
        ({"segment_timestamp": None}, "`segment_timestamp` is missing"),
        ({"question": " "}, "`question` is missing"),
        ({"qid": f"{FILM}_task1_0"}, "already used on line 2"),
    ],
)
def test_a_defective_record_is_named_and_the_rest_are_read(fields, cause):
    dataset = read(question(), question(**{"index": 1, **fields}), question(index=2))
    (error,) = [problem for problem in dataset.problems if problem.severity == "error"]
    assert cause in error.message
    assert error.line == 21
    assert [item.id[-1] for item in dataset.items] == ["0", "2"]


def test_options_with_one_text_are_offered_once():
    dataset = read(question(options=["A broom", "A key", "A hat", "A broom"], answer_label="D"))
    assert dataset.items[0].options == ("A broom", "A key", "A hat")
    assert "only 3 are offered" in said(dataset, "warning")[0]


def test_a_full_span_question_without_times_is_about_the_whole_film():
    write_subtitles((900, 901, "The end."))
    (item,) = read(question("CRI", segment_timestamp=None)).items
    assert (item.segment, lines_of(item)) == (None, [(900, 901, "The end.")])


def test_a_deprecated_question_is_kept_tagged_and_told():
    dataset = read(question(film="TKGeXyYiLBo"), question(index=1, film="TKGeXyYiLBo"))
    assert [item.tags.get("deprecated") for item in dataset.items] == [True, None]
    (warning,) = said(dataset, "warning")
    assert "TKGeXyYiLBo_task1_0 is reported to be deprecated" in warning


def test_other_files_with_some_of_these_keys_are_not_taken():
    record = {"qid": "7", "video_name": "a.mp4", "task": "count", "question": "How many?"}
    assert read({**record, "correct_answer": "3"}).format != "jointavbench"


@pytest.mark.parametrize("zipped", [True, False])
def test_loops_are_dropped_and_accents_are_kept(zipped):
    texts = ["No.", "No.", "La.", " La.", "La.", "Un café’s here.", "No."]
    write_subtitles(*((10 + n / 2, 10.5 + n / 2, t) for n, t in enumerate(texts)), zipped=zipped)
    dataset = read(question(), question(film="another"))
    assert [line.text for line in dataset.items[0].subtitles] == ["No.", "No.", texts[5], "No."]
    assert (dataset.items[1].subtitles, said(dataset, "warning")) == ((), [])


def test_a_task_gets_the_captions_of_its_own_sounds_and_scenes():
    captions = {"speech_emotion": "Calm", "sound_event": "A bang", "music": "A harp"}
    write_scenes((0, 0, 10.02, {"music": "Drums"}), (1, "00:00:10.020", "00:00:14.000", captions))
    write_subtitles((11, 12, "Hello."))
    items = read(*(question(code) for code in ("STL", "SPER", "AFA"))).items
    assert [[line.text for line in item.subtitles] for item in items] == [
        ["Hello."],
        ["(vocal traits: Calm)", "Hello."],
        ["(sound event: A bang)", "(music: A harp)", "Hello."],
    ]


def test_scenes_are_counted_from_the_data_only_where_they_fit_the_segment():
    write_scenes((3, 10, 11, {}), (4, 11, 12, {}), (7, 13, 14, {}), (8, 14, 20, {}))
    items = read(
        question("PTG"),
        cut(question("PTG", 1)),
        question("PTG", 2, segment_timestamp=[10, 17]),
        question("PTG", 3, segment_id=[20, 42]),
    ).items
    assert [item.tags.get("scenes") for item in items] == [5, 5, None, 23]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("subtitle.zip", "version https://git-lfs.github.com/spec/v1", "not a whole zip file"),
        (f"subtitle/{FILM}.json", '{"segments": [', "cannot be read"),
        (f"subtitle/{FILM}.json", '{"text": "Hello."}', "has no `segments`"),
        (f"subtitle/{FILM}.json", '[{"start": 2, "end": 1, "text": ""}]', "1 of the 1 lines"),
        ("video_annotations.json", '{"film": {"scenes": []}}', "records that are not scenes"),
    ],
)
def test_a_broken_side_file_is_told_and_costs_no_question(name, content, cause):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content)
    dataset = read(question())
    (warning,) = said(dataset, "warning")
    assert (len(dataset.items), name in warning, cause in warning) == (1, True, True)


def test_a_subtitle_file_past_the_limit_is_not_unpacked():
    with zipfile.ZipFile("subtitle.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(f"{FILM}.json", b" " * (33 << 20))
    assert "limit of 32 MB" in said(read(question()), "warning")[0]


WORDS = st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8)
SPANS = st.lists(st.integers(0, 80), min_size=2, max_size=2, unique=True).map(
    lambda ends: [end / 4 for end in sorted(ends)]
)


@QUICK
@given(
    film=st.text("-_abT019", min_size=11, max_size=11),
    code=st.sampled_from(list(NUMBERS)),
    options=st.lists(WORDS, min_size=4, max_size=4, unique=True),
    right=st.integers(0, 3),
    serialise=st.sampled_from([list, json.dumps, repr]),
)
def test_any_question_keeps_its_answer_through_reading_and_import(
    film, code, options, right, serialise
):
    answer = {"correct_answer": options[right], "answer_label": "ABCD"[right]}
    items = read(question(code, 0, film, task=None, options=serialise(options), **answer)).items
    (item,) = items
    assert (list(item.options), item.answer) == (options, options[right])
    assert (item.group, item.tags) == (film, {"task": code})
    anchor_av.import_items("jointavbench.json", "items.jsonl")
    assert read_dataset("items.jsonl").items == items


@QUICK
@given(segment=SPANS, spans=st.lists(SPANS, max_size=6))
def test_a_clips_subtitles_are_the_films_on_the_clips_clock(segment, spans):
    write_subtitles(*((*span, str(number)) for number, span in enumerate(spans)))
    film, clip = read(
        question(segment_timestamp=segment), cut(question(index=1, segment_timestamp=segment))
    ).items
    start, end = segment
    for moment in (tick / 4 + 0.1 for tick in range(80)):
        shown = start < moment < end
        spoken = {str(n) for n, (a, b) in enumerate(spans) if shown and a < moment < b}
        assert {text for a, b, text in lines_of(film) if a < moment < b} == spoken
        assert {text for a, b, text in lines_of(clip) if a < moment - start < b} == spoken


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)


@settings(QUICK, max_examples=100)
@given(key=st.sampled_from([*cut(question()), "segment_id"]), value=JUNK)
def test_any_value_in_any_field_is_read_or_named_and_costs_no_other_record(key, value):
    dataset = read(question(), {**question("PTG"), key: value})
    assert dataset.items[0].id == question()["qid"]
    assert len(dataset.items) + bool(said(dataset, "error")) == 2
