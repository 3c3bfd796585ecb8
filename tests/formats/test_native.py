import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.api.data import load
from anchor_av.core.errors import DataError
from anchor_av.core.items import Box, Item, Line, PixelBox, Step
from anchor_av.formats.native import write_items
from support.records import native, said

ANIMALS = ["a dog", "a bird", "a fish"]


def step(**fields):
    return {"reference": [{"cue": "visual", **fields}]}


@pytest.mark.parametrize(
    ("written", "proper"),
    [
        ({"segment": ["0:08", "00:01:01.1"]}, {"segment": [8, 61.1]}),
        ({"segment": ["8", "14.5 s"]}, {"segment": [8, 14.5]}),
        ({"segment": "90:00-1:30:05"}, {"segment": [5400, 5405]}),
        ({"segment": {"start": 1, "end": 2}}, {"segment": [1, 2]}),
        (step(spans=[1, 2], cue="Visual"), step(spans=[[1, 2]])),
        (step(spans=["1-2", "0:03-0:04"], quote=None), step(spans=[[1, 2], [3, 4]])),
        ({"Labelled By": "Human", "ANSWER": "x"}, {"labelled_by": "human", "answer": "x"}),
        ({"id": None, "options": None, "answer": "", "tags": {"a": None}, "version": "1"}, {}),
        ({"id": 7, "answer": True}, {"id": "7", "answer": "true"}),
        ({"options": [1, 2.5], "answer": "2.50"}, {"options": ["1", "2.5"], "answer": "2.5"}),
        ({"options": {"B": "y", "A": "x"}}, {"options": ["x", "y"]}),
        ({"options": ["A. x", "B. y"], "answer": "B. y"}, {"options": ["x", "y"], "answer": "y"}),
        *(
            ({"options": ANIMALS, "answer": answer}, {"options": ANIMALS, "answer": "a bird"})
            for answer in ("B", "b", "(B)", "B.", "B) a bird", "A Bird", " a bird. ")
        ),
    ],
)
def test_other_spellings_give_the_same_item_and_id(written, proper, save):
    assert load(save(native(**written))) == load(save(native(**proper)))


def test_an_option_s_exact_text_wins_over_a_letter(save):
    assert load(save(native(options=["B", "A"], answer="A")))[0].answer == "A"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"question": None}, "`question` is missing"),
        ({"question": " "}, "`question` is empty"),
        ({"media": 5}, "`media` is 5. Write text"),
        ({"version": 2, "hologram": 1}, "Upgrade anchor-av"),
        ({"version": 0}, "`version` is 0. Write 1"),
        ({"anwser": "x"}, '"anwser" looks like a slip for `answer`'),
        (step(span=[[1, 2]]), '"span" in `reference[0]` looks like a slip for `spans`'),
        ({"options": ANIMALS, "answer": "D"}, "not one of the options"),
        ({"options": ANIMALS, "answer": 1}, "not one of the options"),
        ({"options": ANIMALS, "answer": "A. a bird"}, "not one of the options"),
        ({"options": ["B", "A"], "answer": "a"}, 'could mean "A" or "B"'),
        ({"options": "a, b"}, "Write a list"),
        ({"answer": float("nan")}, "`answer` is NaN"),
        ({"segment": [1]}, "`segment` is [1]. Write [start, end]"),
        ({"segment": [1, 2, 3]}, "Write [start, end]"),
        ({"segment": [0, "1,5"]}, '`segment[1]` is "1,5". Write seconds'),
        ({"segment": [0, "1:75"]}, "Write seconds"),
        ({"segment": [0, float("nan")]}, "finite"),
        (step(spans=[[-1, 2]]), "`reference[0].spans[0][0]` is -1, which is negative"),
        (step(spans=[[5, 2]]), "before it starts"),
        (step(cue="smell"), 'Write "visual", "audio" or "logic"'),
        (step(boxes=[{"seconds": 1, "xyxy": [9, 9, 99, 99]}]), "looks like pixels"),
        (step(boxes=[{"seconds": 1, "xyxy": [0, 0]}]), "four numbers"),
        ({"boxes": [{"seconds": 1, "xyxy": [0, 0, 1, 1], "track": [1]}]}, "`boxes[0].track`"),
        ({"tags": {"a": {"b": 1}}}, "`tags.a` is an object"),
        ({"source": 1, "extra": {"source": 2}}, "both in the record and in `extra`"),
    ],
)
def test_a_defective_record_is_set_aside_with_one_plain_message(fields, message, read):
    dataset = read(native(id="good"), native(**fields))
    [error] = [problem for problem in dataset.problems if problem.severity == "error"]
    assert [item.id for item in dataset.items] == ["good"]
    assert "items.jsonl line 2: " in str(error)
    assert message in error.message


def test_every_problem_of_a_line_is_reported(read):
    bad = native(id="x", segment=[5, 1], options=ANIMALS, answer="a cat", tgas={}, **step(cue="?"))
    assert len(said(read(native(id="x"), bad), "error")) == 5


def test_no_value_in_any_field_crashes_the_reader(read):
    keys = st.sampled_from([*Item.model_fields, *Step.model_fields, *Box.model_fields, "start"])
    leaves = st.none() | st.booleans() | st.floats() | st.text("aB1:-. ") | st.integers()
    values = st.recursive(
        leaves | st.just(10**400),
        lambda inner: st.lists(inner) | st.dictionaries(keys, inner),
        max_leaves=8,
    )

    @given(st.dictionaries(keys, values, max_size=3))
    def check(fields):
        dataset = read(native(**fields))
        errors = said(dataset, "error")
        assert len(dataset.items) == (0 if errors else 1)
        assert not any("Input should" in error or "documented kind" in error for error in errors)

    check()


def test_unknown_keys_move_to_extra_with_a_warning(read):
    dataset = read(native(question_id=4, choices=["x"], **step(confidence=0.5)))
    kept = {"question_id": 4, "choices": ["x"], "reference[0].confidence": 0.5}
    assert dataset.items[0].extra == kept
    assert len(said(dataset, "warning")) == 3
    assert "meant as `options`" in said(dataset, "warning")[1]


def test_derived_ids_ignore_place_order_and_presence_of_media(save, touch):
    records = [native(), native(answer="x"), native(tags={"a": 1, "b": 2}), native(media="b/a.mp4")]
    first = [item.id for item in load(save(*records))]
    touch("moved/a.mp4")
    records[2] = native(tags={"b": 2, "a": 1})
    second = [item.id for item in load(save(*records[::-1], name="moved/other.jsonl"))]
    assert first == second[::-1]
    assert len(set(first)) == 4


def test_derived_ids_do_not_change_between_releases(save):
    assert load(save(native()))[0].id == "a-2905e4ba9700"


def test_identical_records_get_distinct_ids_that_avoid_stated_ones(save):
    base = load(save(native()))[0].id
    items = load(save(native(), native(), native(id=base)))
    assert [item.id for item in items] == [f"{base}-2", f"{base}-3", base]


def test_a_repeated_id_names_both_lines(save):
    with pytest.raises(DataError, match=r"line 3: .*already used on line 1"):
        load(save(native(id=1), native(id=2), native(id="1")))


def test_reading_native_items_does_not_load_the_decoder(save, touch):
    touch("a.mp4")
    script = (
        "import sys; from anchor_av import load; print(len(load(sys.argv[1])), 'av' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, save(native())], text=True)
    assert printed.split() == ["1", "False"]


def test_written_paths_are_relative_only_where_the_file_exists(save, touch, tmp_path):
    touch("clips/é.mp4")
    items = load(save(native(id="a", media="clips/é.mp4"), native(id="b", media="C:\\x\\b.mp4")))
    output = tmp_path / "new" / "out.jsonl"
    write_items(items, output)
    assert [json.loads(line) for line in output.read_bytes().splitlines()] == [
        {"version": 1, "id": "a", "media": "../clips/é.mp4", "question": "Who?"},
        {"version": 1, "id": "b", "media": "C:\\x\\b.mp4", "question": "Who?"},
    ]
    assert load(output) == items


def test_a_failed_write_leaves_the_old_file_and_nothing_else(save, tmp_path):
    path = save(native())
    before = path.read_bytes()
    with pytest.raises(DataError, match="two items have the id"):
        write_items(load(path) * 2, path)
    with pytest.raises(DataError, match="JSON cannot store"):
        write_items([Item(id="a", media="a", question="q", extra={"x": object()})], path)
    with pytest.raises(DataError, match="cannot be written"):
        write_items([], path / "below.jsonl")
    with pytest.raises(DataError, match="is a folder"):
        write_items([], tmp_path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


words = st.text(min_size=1).filter(str.strip)
seconds = st.floats(0, 1e5)
corners = st.tuples(*[st.floats(0, 0.4)] * 2, *[st.floats(0.5, 1)] * 2)
boxes = st.builds(Box, seconds=seconds, xyxy=corners, label=st.text(), track=st.none() | words)
spans = st.tuples(seconds, seconds).map(sorted)
steps = st.builds(
    Step, spans=st.lists(spans, max_size=2), boxes=st.lists(boxes, max_size=2), quote=st.text()
)
items = st.builds(
    Item,
    id=words,
    media=st.just("absent.mp4"),
    question=words,
    options=st.sampled_from([(), ("x", "X"), ("A. Smith", "B. Jones"), ("B", "A")]),
    reference=st.lists(steps, max_size=2),
    pixel_boxes=st.lists(st.builds(PixelBox, seconds, corners), max_size=2),
    subtitles=st.lists(st.builds(Line, start=st.just(0), end=seconds), max_size=2),
    trace=st.none() | st.text(),
    tags=st.dictionaries(st.text(), st.booleans() | st.integers() | st.lists(words, max_size=2)),
    extra=st.dictionaries(st.text(), st.none() | seconds),
)


def test_what_is_written_reads_back_equal(tmp_path):
    @given(items)
    def check(item):
        item = item.model_copy(update={"answer": item.options[-1] if item.options else None})
        write_items([item], tmp_path / "out.jsonl")
        assert len((tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()) == 1
        assert load(tmp_path / "out.jsonl") == [item]

    check()
