import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchor_av.parsing.times import Timeframe, cited_times, read_timeframe


@pytest.mark.parametrize(
    ("value", "spans"),
    [
        ("2.4s - 3.0s", [(2.4, 3)]),
        ("00:00:01-00:00:10", [(1, 10)]),
        ("01:02:03–01:02:04.5.", [(3723, 3724.5)]),
        ("00:01 - 00:01 ", [(1, 1)]),
        ("75:00-76:30", [(4500, 4590)]),
        ("00:00:01,500 --> 00:00:02,250", [(1.5, 2.25)]),
        ("00:01-00:02, 00:05-00:07", [(1, 2), (5, 7)]),
        ("00:01-00:02,00:05-00:07", [(1, 2), (5, 7)]),
        ("1-2,4-5", [(1, 2), (4, 5)]),
        ("1s-2s and 4s-5s; 1s-2s", [(1, 2), (4, 5)]),
        ("4.5 sec", [(4.5, 4.5)]),
        ("1m30s—1 min 45 s", [(90, 105)]),
        ("1 minute and 5 seconds", [(65, 65)]),
        ("1h2m3s", [(3723, 3723)]),
        ("2-3 minutes", [(120, 180)]),
        ("500ms to 1500 ms", [(0.5, 1.5)]),
        ("4.7-8.5 s", [(4.7, 8.5)]),
        ("4.7s-8.5", [(4.7, 8.5)]),
        ("4.7 ~ 8.5", [(4.7, 8.5)]),
        ("~2s - ~4s", [(2, 4)]),
        ("2...4", [(2, 4)]),
        ("2..4", [(2, 4)]),
        (".5-1", [(0.5, 1)]),
        ("0 - 0:05", [(0, 5)]),
        ("[4.7, 8.5]", [(4.7, 8.5)]),
        ("[[1, 2], [4, 5]]", [(1, 2), (4, 5)]),
        ("[2.4s - 3.0s]", [(2.4, 3)]),
        ("[2.4s] - [3.0s]", [(2.4, 3)]),
        ("<2.4 seconds> - <3.0 seconds>", [(2.4, 3)]),
        ("from 2 until 4", [(2, 4)]),
        ("Between 2 and 4 seconds", [(2, 4)]),
        ("start: 2s, end: 4s", [(2, 4)]),
        ("7", [(7, 7)]),
        ("2s, 4s", [(2, 2), (4, 4)]),
        ("0:02-0:04 (2 seconds)", [(2, 4)]),
        ("2s-4s (frames 3, 4, 5)", [(2, 4)]),
        ("2s - 4s, lasting 2 s", [(2, 4)]),
        ("0:03 when the 2 dogs meet", [(3, 3)]),
        ("throughout 2s-4s", [(2, 4)]),
        ("Entire clip (0s-10s)", [(0, 10)]),
        ("2s-4s (visible throughout)", [(2, 4)]),
    ],
)
def test_timeframe_spellings(value, spans):
    assert read_timeframe(value) == Timeframe(tuple(spans))


@pytest.mark.parametrize(
    "value",
    [
        "",
        "-",
        "N/A",
        "[n/a].",
        "Not Applicable",
        "None",
        "N/A (silent from 0s to 10s)",
        "No audio throughout the clip.",
        "There is no sound in this 10-second clip",
        "When the dog jumps",
        "There is no relevant audio between 00:00 and 00:05.",
    ],
)
def test_no_time_is_not_unreadable(value):
    assert read_timeframe(value) == Timeframe()


@pytest.mark.parametrize(
    "value",
    [
        "5.0s - 2.0s",
        "00:75",
        "00:10-00:75",
        "00:61:00",
        "1:2:3:4",
        "1.2.3",
        "1 - 2:30",
        "4,5 - 6,5 s",
        "-1s - 3s",
        "2.4s -",
        "2s - ?",
        "1s-2s-3s",
        "5s - end",
        "5s onwards",
        "start to 3s",
        "after 5s",
        "the last 2 seconds",
        "frames 3-5",
        "Frame 3, 4",
        "1e3",
        "9" * 400,
        "MM:SS - MM:SS",
        "<start>s - <end>s",
        "STARTs - ENDs",
        "[time]",
        "X.Xs - Y.Ys",
        "...",
    ],
)
def test_failed_attempt_at_a_time_is_unreadable(value):
    timeframe = read_timeframe(value)
    assert timeframe.unreadable
    assert not timeframe.spans
    assert not timeframe.throughout


def test_one_bad_range_keeps_the_others():
    assert read_timeframe("1s-2s, 9s-4s") == Timeframe(((1, 2),), ("9s-4s",))


@pytest.mark.parametrize(
    "value",
    [
        "Throughout",
        "throughout the video.",
        "Entire clip",
        "[whole video]",
        "All 8 frames",
        "from start to finish",
        "the entire 10-second clip",
    ],
)
def test_throughout_cites_everything(value):
    assert read_timeframe(value) == Timeframe(throughout=True)


def test_throughout_survives_a_highlighted_moment():
    assert read_timeframe("Throughout, especially at 3s") == Timeframe(((3, 3),), (), True)


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("At 0:03 it turns", [(3, 3)]),
        ("from 4.7 to 8.5 seconds", [(4.7, 8.5)]),
        ("at about 3 seconds", [(3, 3)]),
        ("at the 30-second mark", [(30, 30)]),
        ("3 seconds into the clip", [(3, 3)]),
        ("at 2, 4 and 6 seconds", [(2, 2), (4, 4), (6, 6)]),
        ("it barks at 2s for 3 seconds", [(2, 2)]),
        ("0:03 - 2 dogs run", [(3, 3)]),
        ("0:02-0:04 (2 s)", [(2, 4)]),
        ("the scoreboard is shown at 0:12", [(12, 12)]),
        ("it barks [4.7, 8.5]", [(4.7, 8.5)]),
        ("at 30s", [(30, 30)]),
        ("from 5s to the end", [None]),
        ("in the first 3 seconds", [None]),
        ("at 00:75", [None]),
        ("from 8 to 4 seconds", [None]),
    ],
)
def test_prose_citations(text, spans):
    assert [time.span for time in cited_times(text)] == spans


@pytest.mark.parametrize(
    "text",
    [
        "it barks for 3 seconds",
        "it barks for about 2-3 s",
        "a 10-second clip",
        "this 10s video",
        "the clip is 10 seconds long",
        "the video lasts 0:10",
        "2 seconds later",
        "every 2s",
        "5 seconds of silence",
        "the score is 21:15",
        "they win 3:1",
        "in 16:9",
        "at 10:30 am",
        "the clock on the wall shows 10:15",
        "music of the 1990s",
        "a man in his 30s",
        "80s music",
        "at 5 m from the wall",
        "2-3 dogs",
        "at 2 dogs",
        "the point (120, 340)",
        "an mp4 at 720p",
    ],
)
def test_prose_numbers_that_cite_nothing(text):
    assert cited_times(text) == []


SPELLINGS = [
    lambda tenths: f"{tenths / 10}s",
    lambda tenths: f"{tenths / 10} seconds",
    lambda tenths: f"{tenths // 600:02}:{tenths % 600 / 10:04.1f}",
    lambda tenths: f"{tenths // 36000}:{tenths // 600 % 60:02}:{tenths % 600 / 10:04.1f}",
    lambda tenths: f"{tenths // 600}m{tenths % 600 / 10}s",
    lambda tenths: f"{tenths // 600} min {tenths % 600 / 10} s",
]


@given(
    st.integers(0, 90_000),
    st.integers(0, 90_000),
    st.sampled_from(SPELLINGS),
    st.sampled_from(SPELLINGS),
    st.sampled_from(["-", " - ", "–", " — ", " to ", " until ", "~"]),
)
def test_any_spelling_of_a_range_reads_the_same_or_is_refused_if_reversed(a, b, one, two, through):
    written = one(a) + through + two(b)
    span = (a / 10, b / 10) if a <= b else None
    assert read_timeframe(written) == (Timeframe((span,)) if span else Timeframe((), (written,)))
    assert [time.span for time in cited_times(f"It moves from {written}.")] == [span]
