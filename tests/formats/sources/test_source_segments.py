"""The readers of the benchmarks that come with labelled segments."""

import copy
import json
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchor_av.api.data import load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.core.errors import DataError
from anchor_av.formats.files import json_members
from anchor_av.formats.native import write_items
from support import benchmarks
from support.benchmarks import coin, ego4d, ego4d_file, moments, nlq, query, write
from support.records import said

LABELS = ["boil water", "add leaves", "pour milk", "stir well", "cut lemon", "wash cup", "sip"]


def spans(item):
    return list(item.reference[0].spans)


def test_thumos_gathers_a_label_s_instances_and_ambiguous_is_no_class(data):
    items = load(data / "thumos14")
    assert {item.answer for item in items} == {"Baseball pitch"}
    assert spans(items[2]) == [(1.5, 5.4), (79.3, 83.9)]
    assert "aseball" not in items[2].question
    classes = (data / "thumos14" / "detclasslist.txt").read_text().split()[1::2]
    for name in classes:
        write(f"all/{name}_test.txt", f"video_{name}  1 2\r\n")
    dataset = read_dataset("all")
    assert (len(dataset.items), said(dataset, "warning")) == (20, [])
    with pytest.raises(DataError, match="no class of THUMOS-14"):
        load(data / "thumos14" / "Ambiguous_val.txt")


def test_thumos_never_offers_a_class_that_may_be_true_even_from_one_file():
    lines = "".join(f"video_test_{number}  1.0 2.0\n" for number in range(200))
    write("Diving_test.txt", lines), write("Billiards_test.txt", lines)
    write("Ambiguous_test.txt", "video_test_0  5 6\n")
    items = load("Diving_test.txt")
    offered = {option for item in items for option in item.options}
    assert len(offered) == 18
    assert not offered & {"Cliff diving", "Billiards", "Ambiguous"}
    assert items[0].extra == {"ambiguous": [[5, 6]]}
    places = Counter(item.options.index(item.answer) for item in items)
    assert all(30 < places[place] < 70 for place in range(4))


def test_a_bad_thumos_line_is_named_and_the_rest_stand():
    dataset = read_dataset(write("Diving_val.txt", "a 3 2\na\t4 5\n\nb 1\n"))
    assert [spans(item) for item in dataset.items] == [[(4, 5)]]
    assert [p.line for p in dataset.problems if p.severity == "error"] == [1, 4]


whole = st.integers(0, 20)
step = st.tuples(st.sampled_from(LABELS), st.tuples(whole, whole).map(sorted))


@settings(max_examples=40)
@given(st.lists(st.lists(step, min_size=1, max_size=5), min_size=1, max_size=5))
def test_every_coin_label_is_asked_once_with_all_its_time_and_no_true_distractor(videos):
    database = {f"v{number}": coin(*steps) for number, steps in enumerate(videos)}
    items = load(write("COIN.json", {"database": database}))
    assert len(items) == sum(len(dict(steps)) for steps in videos)
    for item in items:
        steps, label = videos[int(item.media[1:])], item.reference[0].description
        assert set(item.options) & set(dict(steps)) == ({label} if item.options else set())
        assert (label in item.question) == (not item.options)
        for time in (half / 2 for half in range(41)):
            labelled = any(name == label and a <= time <= b for name, (a, b) in steps)
            assert any(a <= time <= b for a, b in spans(item)) == labelled
    backwards = load(write("COIN.json", {"database": dict(reversed(database.items()))}))
    assert {item.id: item for item in backwards} == {item.id: item for item in items}


def test_coin_prefers_the_task_s_own_steps_and_names_a_bad_one():
    database = {
        "a": coin(("boil water", (1, 6)), ("add leaves", (3, 1))),
        "b": coin(*((label, (1, 2)) for label in [*LABELS[:5], "boil the water"])),
        "c": coin(*((label, (1, 2)) for label in LABELS[5:]), task="Other"),
    }
    dataset = read_dataset(write("COIN.json", {"database": database}, indent=1))
    first = dataset.items[0]
    assert set(first.options) == {"boil water", "pour milk", "stir well", "cut lemon"}
    assert first.segment == (0, 6)
    [fault] = [problem for problem in dataset.problems if problem.severity == "error"]
    assert (fault.line, fault.message[:17]) == (3, "video a, step 2: ")


@pytest.mark.parametrize(
    ("present", "segment", "evidence"),
    [("clip", None, [[(1, 2)], [(2, 3)]]), ("full", (100, 104), [[(101, 102)], [(102, 103)]])],
)
def test_ego4d_uses_the_clock_of_the_file_that_is_there(present, segment, evidence, touch):
    late = {"query": "Who waved?", "video_start_sec": 102, "video_end_sec": 103}
    write("set/v2/annotations/nlq_val.json", ego4d_file(ego4d(nlq(query(), query(None), late))))
    path = touch(f"set/v2/videos/{present}.mp4")
    dataset = read_dataset("set")
    assert [(i.id, i.media, i.segment, i.group) for i in dataset.items] == [
        (f"ego4d-u-{index}", path, segment, "full") for index in (0, 2)
    ]
    assert [spans(item) for item in dataset.items] == evidence
    assert (len(said(dataset, "warning")), said(dataset, "error")) == (1, [])


def test_ego4d_moments_join_annotators_and_ask_only_primary_labels():
    ours = ego4d(
        moments(("boil_water", 0, 2, True), ("add_leaves", 0, 1, False)),
        moments(("boil_water", 1, 3, True)),
    )
    others = ego4d(moments(*((label, 0, 1, True) for label in LABELS[1:5])), uid="b", clip_uid="c")
    item, *rest = load(write("moments_val.json", ego4d_file(ours, others)))
    assert (item.answer, spans(item), len(rest)) == ("boil water", [(0, 3)], 4)
    assert set(item.options) == {"boil water", "pour milk", "stir well", "cut lemon"}


def test_ego4d_speech_is_audio_evidence_and_a_summary_is_an_answer():
    keys = ("transcription", "start_time_sec", "end_time_sec")
    lines = [("Pass me the salt.", 0, 1), ("Yeah", 1, 2), ("pass me the salt", 3, 4)]
    video = ego4d(transcriptions=[dict(zip(keys, line, strict=True)) for line in lines])
    [spoken] = load(write("av_val.json", ego4d_file(video)))
    assert (spoken.reference[0].cue, spans(spoken)) == ("audio", [(0, 1), (3, 4)])
    narration = {
        "narrations": [{"timestamp_sec": t, "narration_text": "#C C stirs"} for t in (5, 400)],
        "summaries": [{"start_sec": 0, "end_sec": 300, "summary_text": "#Summary C cooked."}],
    }
    videos = {"a": {"status": "redacted"}, "b": {"narration_pass_1": narration}}
    [summary] = load(write("narration.json", videos))
    assert (summary.segment, summary.answer) == ((0, 300), "The camera wearer cooked.")
    assert summary.trace.splitlines()[:-1] == ["5.0s: The camera wearer stirs"]


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=90),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.lists(values, max_size=5), st.integers(1, 50), st.sampled_from(["utf-8-sig", "utf-16"]))
def test_streamed_members_are_what_json_parses_wherever_blocks_end(members, block, encoding):
    text = json.dumps({"a": members, "videos": members, "z": 1}, indent=block % 2 or None)
    Path("big.json").write_text(text, encoding)
    problems = []
    with patch.object(json_members, "_BLOCK_CHARACTERS", block):
        found = list(json_members.members(Path("big.json"), problems, "videos"))
    assert ([source.fields["value"] for source in found], problems) == (members, [])


def test_a_download_that_stopped_short_keeps_its_whole_videos():
    text = json.dumps({"database": {name: coin(("sip", (1, 2))) for name in "ab"}})
    dataset = read_dataset(write("COIN.json", text[:-20]))
    assert [item.media for item in dataset.items] == ["a"]
    assert "Check that it is complete" in said(dataset, "error")[0]


WHOLE_FILES = {
    "avqa": [benchmarks.avqa()],
    "animal-bench": [benchmarks.animal(start=1, end=3, accurate_start=1, accurate_end=2)],
    "video-mme": [benchmarks.mme()],
    "lvbench": {"key": "v", "type": "tv", "qa": [benchmarks.lvbench()]},
    "moviechat": {
        "info": {"video_path": "v", "fps": 25},
        "breakpoint": [{"time": 1, "question": "Who?", "answer": "A man."}],
    },
    "coin": {"database": {"v": coin(("sip", (1, 2)))}},
    "ego4d": ego4d_file(ego4d(nlq(query()), moments(("sip", 0, 1, True)))),
}


def places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("format", WHOLE_FILES)
def test_any_one_wrong_value_gives_valid_items_or_a_message(format):
    content, refusals = copy.deepcopy(WHOLE_FILES[format]), 0
    for holder, key in list(places(content)):
        kept = holder[key]
        for wrong in (None, "", "x", -1, 1e308, float("nan"), True, [], [[1]], {"a": 1}):
            holder[key] = wrong
            try:
                dataset = read_dataset(write("file.json", content), format=format)
            except DataError:
                continue
            refusals += bool(said(dataset, "error"))
            if dataset.items:
                write_items(dataset.items, Path("items.jsonl"))
                assert tuple(load("items.jsonl")) == dataset.items
        holder[key] = kept
    assert refusals > 20
