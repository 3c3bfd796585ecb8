from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anchor_av.benchmarks.registry import read_dataset
from anchor_av.formats.subtitles import read_subtitles
from support.benchmarks import mme, write
from support.records import said


def lines_of(content, problems=None):
    Path("a.srt").write_bytes(content)
    lines = read_subtitles(Path("a.srt"), [] if problems is None else problems)
    return [(line.start, line.end, line.text) for line in lines]


def clock(milliseconds):
    seconds, rest = divmod(milliseconds, 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{rest:03}"


cue = st.tuples(
    st.integers(0, 10**7), st.integers(0, 9999), st.sampled_from(["42", "Olé", "a < b"])
)


@settings(max_examples=40)
@given(
    st.lists(cue, max_size=5, unique_by=lambda cue: cue[0]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\n\n"]),
)
def test_cues_read_back_however_the_file_was_saved(cues, newline, encoding, gap):
    text = gap.join(
        f"{number}\n{clock(start)} --> {clock(start + length)}\n{words}"
        for number, (start, length, words) in enumerate(cues, 1)
    )
    wanted = [(a / 1000, (a + length) / 1000, words) for a, length, words in sorted(cues)]
    assert lines_of(text.replace("\n", newline).encode(encoding)) == wanted


@pytest.mark.parametrize(
    "text",
    [
        '1\n00:00:01,000 --> 00:00:02,000\n<font color="white">Salt &amp;</font>\npepper',
        "WEBVTT\n\nfirst\n00:01.000 --> 00:02.000 align:start\n<v Al>Salt & pepper\n\nNOTE x\n",
    ],
)
def test_markup_and_notes_are_not_speech(text):
    assert lines_of(text.encode()) == [(1, 2, "Salt & pepper")]


def test_a_bad_cue_or_file_is_warned_of_and_costs_no_question():
    problems = []
    text = b"1\n00:00:03,000 --> 00:00:02,000\nNo\n\n2\n00:00:04,000 --> 00:00:05,000\nYes\n"
    assert lines_of(text, problems) == [(4, 5, "Yes")]
    assert [problem.line for problem in problems] == [2]
    write("clip.srt", "<html>Not found</html>")
    dataset = read_dataset(write("a.jsonl", [mme()]))
    assert len(dataset.items) == 1
    assert "clip.srt: there is no subtitle in it" in said(dataset, "warning")[0]


def captions(*cues, opening=""):
    blocks = (f"{clock(a)} --> {clock(b)}\n{words}" for a, b, words in cues)
    return (opening + "\n\n".join(blocks)).encode()


@pytest.mark.parametrize(("opening", "blank"), [("WEBVTT\n\n", " "), ("", "")])
def test_rolling_captions_say_each_line_once(opening, blank):
    content = captions(
        (0, 1990, f"{blank}\nthe<00:00:00.500><c> goat</c>"),
        (1990, 2000, f"the goat\n{blank}"),
        (2000, 3990, "the goat\nno no"),
        (3990, 4000, f"no no\n{blank}"),
        (4000, 6000, "no no\nno no"),
        opening=opening,
    )
    assert lines_of(content) == [(0, 1.99, "the goat"), (2, 3.99, "no no"), (4, 6, "no no")]


def test_captions_that_grow_word_by_word_say_each_word_once():
    content = captions((0, 500, "open"), (500, 900, "open the"), (900, 1500, "open the gate"))
    assert [text for _, _, text in lines_of(content)] == ["open", "the", "gate"]


def test_words_that_are_really_said_twice_stay():
    texts = ["No.", "No.", "Who is it?", "The goat.", "Run!", "Run! Now!"]
    content = captions(*((n * 1000, n * 1000 + 1000, text) for n, text in enumerate(texts)))
    assert [text for _, _, text in lines_of(content)] == texts


def test_an_empty_file_is_warned_of():
    problems = []
    assert lines_of(b"", problems) == []
    assert "it is empty" in problems[0].message
