"""What reaches a model, checked on the requests that a server receives."""

import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.media.sound import audible_spans, encode_wav
from support.clips import number_in, tone, write_clip
from support.runs import item, reply, rows, write_items
from support.server import Raw, completion

HOSTED = {"transcriber": "openai/whisper-1"}
HEARING = '[models.ears]\nmodel = "openai/m"\ninputs = ["text", "image", "audio"]\n'


def ask(server, *items, model="openai/m", **settings):
    server.models.setdefault("m", reply())
    anchor_av.run(write_items(*items), model, "run", settings=Settings(**settings))
    return server.to("m")


def test_each_frame_is_the_one_that_its_label_names_and_is_recorded(server, clip):
    (request,) = ask(server, item())
    assert len(request.frames) == 8
    assert all(number_in(pixels) == round(label * 10) for label, pixels in request.frames)
    assert rows()[0]["shown"]["frame_seconds"] == pytest.approx([t for t, _ in request.frames])
    assert request.parts[-1]["type"] == "text"


def test_a_segment_shows_nothing_from_outside_it(server):
    write_clip("clip.mp4", seconds=8, sound=tone(8, [(1, 2.9), (4, 5), (6.1, 8)]))
    Path("anchor.toml").write_text(HEARING)
    (request,) = ask(server, item(segment=[3, 6]), model="ears", fps=10)
    assert [number_in(pixels) for pixels in request.pictures] == list(range(30, 60))
    assert len(request.sound) == 3 * 16_000
    assert np.allclose(audible_spans(request.sound), [(1, 2)], atol=0.1)


@pytest.mark.parametrize(
    ("clock", "first_label", "cited", "box_time"),
    [("media", 2.2, "3s - 4s", 3.5), ("segment", 0.2, "1s - 2s", 1.5)],
)
def test_citations_in_a_late_segment_land_on_the_files_clock(
    server, clock, first_label, cited, box_time
):
    write_clip("clip.mp4", seconds=8)
    server.models["m"] = reply(seen=cited, box=f"[100, 100, 400, 500] at {box_time}s")
    seen = {
        "cue": "visual",
        "spans": [[3, 4]],
        "boxes": [{"seconds": 3.5, "xyxy": [0.1, 0.1, 0.4, 0.5]}],
    }
    (request,) = ask(server, item(segment=[2, 7], reference=[seen]), clock=clock)
    assert request.frames[0][0] == first_label
    (row,) = rows()
    assert row["shown"]["frame_seconds"][0] == pytest.approx(2.2)
    assert row["scores"]["visual_iou"] == row["scores"]["box_iou"] == pytest.approx(1)


def test_the_answer_and_its_evidence_never_reach_the_model(server, clip):
    secret = item(options=[], answer="kestrel", trace="Final Answer: kestrel", tags={"x": "hawk"})
    (request,) = ask(server, secret)
    assert not any(word in request.text for word in ("kestrel", "hawk", "lands", "clip.mp4"))


def test_a_spoken_question_is_not_sent_as_text(server, clip):
    (request,) = ask(server, item(question="Is it raining?", question_in_media=True))
    assert "raining" not in request.text


def test_a_question_is_never_read_as_a_template(server, clip):
    (request,) = ask(server, item(question="Is {{ 7 * 7 }} {% raw %} shown?"))
    assert "Is {{ 7 * 7 }} {% raw %} shown?" in request.text


def test_a_transcript_is_of_the_segment_and_on_the_frames_clock(server):
    write_clip("clip.mp4", seconds=8, sound=tone(8, [(4, 5)]))
    segments = [{"start": 1, "end": 2, "text": " Look up."}]
    server.models["transcriber"] = Raw(200, {"text": "Look up.", "segments": segments})
    (request,) = ask(server, item(segment=[3, 6]), **HOSTED)
    assert "[4.0s - 5.0s] Look up." in request.text
    assert request.sound is None
    assert len(server.to("transcriber")[0].sound) == 3 * 16_000
    assert rows()[0]["shown"]["sound"] == "transcript"


def test_silence_is_never_sent_to_a_transcriber(server, clips):
    (request,) = ask(server, item(media=str(clips / "cockatoo.mp4")), max_frames=1, **HOSTED)
    assert server.to("transcriber") == []
    assert "No speech" in request.text


def test_a_failed_transcript_fails_the_item_and_is_not_passed_off_as_silence(server):
    write_clip("clip.mp4", sound=tone(4))
    server.models["transcriber"] = Raw(400, {"error": {"message": "Bad audio."}})
    assert ask(server, item(), **HOSTED) == []
    (row,) = rows()
    assert row["status"] == "failed"
    assert "gave no transcript" in row["reason"]


def test_without_a_transcriber_the_run_stops_unless_sound_is_left_out(server, monkeypatch):
    write_clip("clip.mp4", sound=tone(4))
    monkeypatch.setitem(sys.modules, "anchor_av.models.local.whisper", None)
    with pytest.raises(SetupError, match=r"(?s)no transcriber.*\[local\].*--audio none"):
        ask(server, item())
    assert server.requests == []
    (request,) = ask(server, item(), audio="none")
    assert "without sound" in request.text


def test_sound_is_refused_for_a_model_that_would_drop_it(server, clip):
    with pytest.raises(SetupError, match="does not take sound"):
        ask(server, item(), audio="native")


def test_pictures_are_refused_for_a_model_that_cannot_see(server, clip):
    Path("anchor.toml").write_text('[models."openai/m"]\ninputs = ["text"]\n')
    with pytest.raises(SetupError, match="does not take pictures"):
        ask(server, item())


def test_subtitles_are_cut_to_the_segment(server):
    write_clip("clip.mp4", sound=tone(4))
    lines = [{"start": 0, "end": 1, "text": "Early."}, {"start": 1.5, "end": 3, "text": "Late."}]
    (request,) = ask(server, item(segment=[2, 4], subtitles=lines), audio="subtitles")
    assert "[2.0s - 3.0s] Late." in request.text
    assert "Early" not in request.text


def test_a_models_image_limit_thins_the_frames_on_the_record(server, clip):
    Path("anchor.toml").write_text('[models."openai/m"]\nmax_images = 3\n')
    (request,) = ask(server, item())
    assert (len(request.pictures), rows()[0]["shown"]["frames_wanted"]) == (3, 8)


def test_an_image_is_grounded_by_its_box_alone(server):
    Image.new("RGB", (64, 48), "teal").save("still.png")
    server.models["m"] = "1. Visual Cue:\n- Box: [100, 100, 400, 500]\nFinal Answer: B"
    boxes = [{"seconds": 0, "xyxy": [0.1, 0.1, 0.4, 0.5]}]
    (request,) = ask(server, item(media="still.png", reference=[{"cue": "visual", "boxes": boxes}]))
    assert len(request.pictures) == 1
    assert "Timeframe" not in request.text
    assert rows()[0]["finding"] == "grounded"


def test_an_audio_file_is_asked_without_pictures_or_boxes(server):
    Path("tone.wav").write_bytes(encode_wav(tone(4, [(1, 2)])))
    Path("anchor.toml").write_text(HEARING)
    server.models["m"] = reply(seen=None, heard="1s - 2s")
    heard = item(media="tone.wav", reference=[{"cue": "audio", "spans": [[1, 2]]}])
    (request,) = ask(server, heard, model="ears")
    assert (request.pictures, len(request.sound)) == ([], 4 * 16_000)
    assert "Box" not in request.text
    assert rows()[0]["finding"] == "grounded"


def test_a_long_clip_is_read_in_chunks_on_one_clock(server):
    write_clip("clip.mp4", seconds=12, sound=tone(12, [(6.5, 7.5)]))
    segments = [{"start": 0.5, "end": 1.5, "text": "Now."}]
    server.models["transcriber"] = Raw(200, {"text": "Now.", "segments": segments})
    server.models["m"] = ["notes one", "notes two", "notes three", reply()]
    *parts, last = ask(server, item(segment=[2, 12]), chunk_seconds=4, **HOSTED)
    assert [(part.frames[0][0], part.frames[-1][0]) for part in parts] == [
        (2.2, 5.7),
        (6.2, 9.7),
        (10.2, 11.7),
    ]
    assert all(number_in(p) == round(t * 10) for part in parts for t, p in part.frames)
    assert "notes two" in parts[2].text
    assert "notes one" not in parts[2].text
    assert "Final Answer" not in parts[0].text
    assert all("[6.5s - 7.5s] Now." in request.text for request in (parts[1], last))
    assert last.pictures == []
    assert all(f"notes {number}" in last.text for number in ("one", "two", "three"))
    (row,) = rows()
    assert [chunk["reply"]["text"] for chunk in row["chunks"]] == [
        "notes one",
        "notes two",
        "notes three",
    ]
    assert (row["text"], len(row["shown"]["frame_seconds"])) == (reply(), 20)


def test_the_published_threshold_costs_two_calls_for_one_chunk(server, clip):
    assert len(ask(server, item(), chunk_from=4)) == 2


def test_a_failed_chunk_fails_the_item_and_earlier_chunks_are_not_bought_again(server, clip):
    server.models["m"] = ["first", Raw(400), "second", reply()]
    ask(server, item(), chunk_seconds=2)
    assert (rows()[0]["status"], rows()[0]["reason"][:12]) == ("failed", "Part 2 of 2:")
    assert len(ask(server, item(), chunk_seconds=2)) == 4
    assert rows()[0]["status"] == "answered"


def test_notes_on_a_blocked_chunk_are_never_graded_as_the_answer(server, clip):
    server.models["m"] = completion("Final Answer: B", "content_filter")
    ask(server, item(), chunk_seconds=2)
    (row,) = rows()
    assert (row["status"], row["text"], row["scores"]["correct"]) == ("blocked", "", None)


def test_a_user_can_replace_one_prompt(server, clip, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/question.txt").write_text("\ufeffFrage: {{ question }}\r\n")
    server.models["m"] = reply()
    report = anchor_av.run(write_items(item()), "openai/m", "run", prompts="mine")
    assert "\nFrage: What is it?" in server.requests[0].text
    assert "Prompts replaced by the user: question." in report.tables["setup"].notes


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("qestion", "", "qestion.txt replaces no prompt"),
        ("question", "\n{% if %}", "question.txt line 2"),
        ("grounded", "{{ answer }}", "'answer' is undefined. This prompt can use question"),
    ],
)
def test_a_bad_prompt_is_named_before_anything_is_bought(
    server, clip, tmp_path, name, text, message
):
    (tmp_path / f"{name}.txt").write_text(text)
    with pytest.raises(SetupError, match=message):
        anchor_av.run(write_items(item()), "openai/m", "run", prompts=tmp_path)
    assert server.requests == []


def test_a_part_with_nothing_to_note_does_not_end_the_item(server, clip):
    server.models["m"] = [completion(""), "A bird.", reply()]
    assert len(ask(server, item(), chunk_seconds=2)) == 3
    assert rows()[0]["scores"]["correct"] == 1
