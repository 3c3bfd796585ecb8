"""A removed cue must be gone from what a server receives, on every route."""

from pathlib import Path

import numpy as np
import pytest

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.media.sound import SAMPLE_RATE, audible_spans
from support.clips import number_in, tone, write_clip
from support.runs import SEEN, cell, item, reply, rows, write_items
from support.server import Raw

WORDS = {440: "apricot", 880: "walnut", 660: "quince"}
HEARD = {"cue": "audio", "spans": [[1, 2]], "quote": "apricot"}
LABELLED = SEEN | {"boxes": [SEEN["boxes"][0] | {"label": "kestrel"}]}
SUBTITLES = [{"start": 1, "end": 2, "text": "apricot"}, {"start": 3, "end": 3.5, "text": "walnut"}]
JOINT = item(reference=[LABELLED, HEARD], subtitles=SUBTITLES)
OTHER = item("other", media="other.mp4", subtitles=[{"start": 0.5, "end": 1, "text": "quince"}])
ROUTES = ["native", "transcript", "subtitles"]


def words_in(samples):
    """Each tone stands for a word."""
    for start, end in audible_spans(samples):
        piece = samples[int(start * SAMPLE_RATE) : int(end * SAMPLE_RATE)]
        hertz = np.abs(np.fft.rfft(piece)).argmax() / (end - start)
        yield {"start": start, "end": end, "text": WORDS[min(WORDS, key=lambda h: abs(h - hertz))]}


def heard(request):
    """When each word reaches the model, by whatever route."""
    found = (
        {line["text"]: line["start"] for line in words_in(request.sound)}
        if request.sound is not None
        else {}
    )
    for line in request.text.splitlines():
        found |= {
            word: float(line[1:].partition("s")[0]) for word in WORDS.values() if word in line
        }
    return {word: round(start * 2) / 2 for word, start in found.items()}


def blue(pixels):
    return (pixels[..., 2] > 200) & (pixels[..., 0] < 70)


def magenta(pixels):
    return (pixels[..., 0] > 130) & (pixels[..., 2] > 130) & (pixels[..., 1] < 90)


def scene(seconds):
    pixels = np.full((240, 320, 3), (20, 110, 20), np.uint8)
    if 1 <= seconds < 2:
        pixels[28:116, 36:124] = (0, 0, 255)
    return pixels


@pytest.fixture
def show(server):
    """Runs one item under a condition, and returns the requests that were about it."""
    write_clip("clip.mp4", draw=scene, sound=tone(4, [(1, 2)]) + tone(4, [(3, 3.5)], 880))
    write_clip("other.mp4", seconds=3, sound=tone(3, [(0.5, 1)], 660))
    Path("anchor.toml").write_text('[models."openai/m"]\ninputs = ["text", "image", "audio"]')
    server.models["m"] = reply()
    server.models["transcriber"] = lambda r: Raw(
        200, {"text": "", "segments": list(words_in(r.sound))}
    )

    def show(condition, audio="native", items=(JOINT,), **settings):
        settings = Settings(audio=audio, transcriber="openai/whisper-1", **settings)
        before = len(server.to("m"))
        show.report = anchor_av.run(
            write_items(*items), "openai/m", "run", conditions=condition, settings=settings
        )
        return [request for request in server.to("m")[before:] if "(q)" in request.text]

    return show


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("condition", "words", "object_seen", "pictures"),
    [
        ("full", {"apricot": 1, "walnut": 3}, True, 8),
        ("no-audio", {}, True, 8),
        ("boxes-no-audio", {}, True, 8),
        ("audio-only", {"apricot": 1, "walnut": 3}, False, 0),
        ("transcript-only", {"apricot": 1, "walnut": 3}, False, 0),
        ("blind", {}, False, 0),
        ("shifted-audio", {"apricot": 3, "walnut": 1}, True, 8),
        ("evidence-masked", {"walnut": 3}, False, 8),
        ("evidence-only", {"apricot": 1}, True, 8),
    ],
)
def test_what_each_condition_lets_through(show, route, condition, words, object_seen, pictures):
    (request,) = show(condition, route)
    assert heard(request) == words
    assert len(request.pictures) == pictures
    assert any(blue(pixels).any() for pixels in request.pictures) == object_seen
    recorded = route == "native" and bool(words) and condition != "transcript-only"
    assert (request.sound is not None) == recorded
    assert "kestrel" not in request.text


@pytest.mark.parametrize("route", ROUTES)
def test_swapped_sound_is_another_clips_looped_to_fit(show, route):
    (request,) = show("swapped-audio", route, [JOINT, OTHER])
    assert heard(request) == {"quince": 3.5}
    assert request.sound is None or len(request.sound) == 4 * SAMPLE_RATE


def test_sound_is_not_swapped_within_a_group(show):
    show("swapped-audio", items=[JOINT | {"group": "film"}, OTHER | {"group": "film"}])
    assert [row["has_cue"] for row in rows()] == [False, False]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("condition", ["no-audio", "evidence-masked"])
def test_a_removed_cue_is_gone_from_every_chunk_and_from_the_last_call(show, route, condition):
    requests = show(condition, route, chunk_seconds=2)
    assert len(requests) == 3
    assert not any("apricot" in heard(request) for request in requests)


def test_blind_is_one_request_that_does_not_tell_the_clips_length(show):
    (request,) = show("blind", chunk_seconds=2)
    assert "4.0" not in request.text


def test_masks_are_exact_in_a_late_segment(show):
    (request,) = show("evidence-only", items=[JOINT | {"segment": [0.5, 3.6]}], fps=10)
    assert heard(request) == {"apricot": 0.5}
    for label, pixels in request.frames:
        shown = np.abs(pixels.astype(int) - 128).max(axis=2) > 30
        assert shown[32:112, 40:120].all() == (0.5 <= label < 1.5)
        assert not shown[128:].any()


def test_boxes_are_drawn_where_and_when_the_reference_says_and_nothing_else_changes(show):
    (plain,), (boxed,) = show("full"), show("boxes")
    assert boxed.text == plain.text
    for (label, pixels), original in zip(boxed.frames, plain.pictures, strict=True):
        if 1 <= label < 2:
            ys, xs = np.nonzero(magenta(pixels))
            assert np.allclose([xs.min(), ys.min(), xs.max(), ys.max()], [32, 24, 127, 119], atol=2)
            assert blue(pixels)[34:110, 42:118].all()
        else:
            assert np.array_equal(pixels, original)


def test_random_boxes_have_the_same_size_and_frames_at_a_seeded_place(show):
    def outlines(request):
        found = [
            (label, *np.nonzero(magenta(p))) for label, p in request.frames if magenta(p).any()
        ]
        assert [label for label, *_ in found] == [1.2, 1.7]
        assert all(np.allclose([np.ptp(ys), np.ptp(xs)], 96, atol=3) for _, ys, xs in found)
        return found[0][1].min(), found[0][2].min()

    places = [
        outlines(*show(name, seed=seed))
        for name, seed in (("boxes", 0), ("random-boxes", 0), ("random-boxes", 1))
    ]
    assert len(set(places)) == 3


@pytest.mark.parametrize("chunk_seconds", [120, 2])
def test_shuffled_frames_are_all_there_and_their_labels_do_not_give_the_order_away(
    show, chunk_seconds
):
    write_clip("clip.mp4")
    requests = show("shuffled-frames", chunk_seconds=chunk_seconds)
    frames = [
        (label, number_in(pixels)) for request in requests for label, pixels in request.frames
    ]
    labels, numbers = zip(*frames, strict=True)
    assert list(labels) == sorted(labels)
    assert sorted(numbers) == [2, 7, 12, 17, 22, 27, 32, 37]
    assert all(number != int(label * 10) for label, number in frames)
    assert rows()[0]["shown"]["frame_seconds"] == pytest.approx([n / 10 for n in numbers])


def test_items_that_lack_the_cue_are_counted_apart_and_bought_once(show, clips):
    write_clip("bare.mp4")
    bare = item(media="bare.mp4", reference=[])
    assert len(show("cue-removal", items=[bare], repeats=2)) == 2 * 2
    assert {row["condition"] for row in rows() if row["has_cue"]} == {"full"}
    assert cell(show.report, "outcomes", "Lack the cue", "openai/m · no-audio") == 2
    assert cell(show.report, "leaderboard", "Correct", "openai/m · no-audio").attempted == 0
    assert show.report.tables["cue-removal"].rows == []


def test_a_track_of_silence_is_no_cue(show):
    write_clip("clip.mp4", sound=tone(4, []))
    show("no-audio")
    assert not rows()[0]["has_cue"]


def test_a_box_that_falls_between_the_frames_is_no_cue(show):
    show("boxes", max_frames=1)
    assert not rows()[0]["has_cue"]


def test_grounding_applies_only_where_evidence_is_neither_marked_nor_moved(show):
    others = [
        "random-boxes",
        "blind",
        "shuffled-frames",
        "shifted-audio",
        "evidence-masked",
        "evidence-only",
    ]
    show(["cue-removal", *others])
    grounded = {row["condition"] for row in rows() if row["scores"]["visual_iou"] is not None}
    assert grounded == {"full", "no-audio", "audio-only"}
    assert all(row["unscored"] == {} and row["scores"]["correct"] == 1 for row in rows())


@pytest.mark.parametrize(
    ("condition", "audio", "message"),
    [("mute", "auto", "Unknown condition 'mute'"), ("no-audio", "none", "is about sound")],
)
def test_a_condition_that_cannot_be_run_is_refused(show, condition, audio, message):
    with pytest.raises(SetupError, match=message):
        show(condition, audio)


def test_the_preset_prints_the_papers_table_on_the_items_that_have_both_cues(show, server, anchor):
    def needs(request):
        boxed = any(magenta(pixels).any() for pixels in request.pictures)
        has = {
            "box": boxed,
            "sound": request.sound is not None,
            "sight": bool(request.pictures),
            "bare": True,
        }
        need = next(name for name in has if f"({name}" in request.text)
        return "B" if has[need] else "A"

    server.models["m"] = needs
    names = ("box", "sound", "sight", "sight too")
    write_items(*(item(name) for name in names), item("bare", reference=[]))
    done = anchor("run", "items.jsonl", "-m", "openai/m", "-o", "run", "--condition", "cue-removal")
    assert ("Cue removal" in done.out, done.status) == (True, 0)
    assert "█" in anchor("report", "run").out
    tables = anchor_av.report("run").tables
    assert list(tables["cue-removal"].columns[2:]) == [
        "Full cues",
        "No audio",
        "No boxes",
        "No audio, no boxes",
        "Audio only",
    ]
    accuracy, drop = tables["cue-removal"].rows
    assert [figure.value for figure in accuracy[2:]] == [
        "100.0%",
        "75.0%",
        "75.0%",
        "50.0%",
        "25.0%",
    ]
    assert [figure.value for figure in drop[3:]] == ["25.0", "25.0", "50.0", "75.0"]
    assert tables["cue-removal-all"].rows[1][-1].value == "60.0"


def test_a_spoken_question_is_counted_apart_wherever_it_could_be_silenced(show):
    spoken = [JOINT | {"question_in_media": True}]
    show(["full", "audio-only", "no-audio", "blind", "evidence-only"], items=spoken)
    assert [row["has_cue"] for row in rows()] == [True, True, False, False, False]
    with pytest.raises(SetupError, match="is spoken"):
        show("full", "none", spoken)


def test_subtitles_need_no_sound_track(show):
    write_clip("clip.mp4")
    (full,), (masked,) = show("full", "subtitles"), show("evidence-masked", "subtitles")
    assert (heard(full), heard(masked)) == ({"apricot": 1, "walnut": 3}, {"walnut": 3})


def test_evidence_alone_lacks_the_cue_if_no_frame_shows_the_visual_part(show):
    show("evidence-only", max_frames=1)
    assert not rows()[0]["has_cue"]


def test_removing_sound_needs_no_transcriber(show):
    settings = Settings(audio="transcript", transcriber="nobody")
    assert anchor_av.run(
        write_items(JOINT), "openai/m", "run", conditions="no-audio", settings=settings
    ).complete
