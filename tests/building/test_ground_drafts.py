import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.building import pipeline
from anchor_av.core.geometry import box_iou
from anchor_av.models.base import CallError
from anchor_av.models.segmenting.base import Found, box_around
from anchor_av.models.segmenting.registry import LIGHT, Segmenter
from support.clips import tone, write_clip
from support.runs import cell, item, write_items
from support.server import Raw, completion

WORDS = "mind the closing doors"
HEARS = '[models.ears]\nmodel = "openai/ears"\ninputs = ["text", "image", "audio"]\n'


def square_at(seconds):
    return 0.1 + 0.1 * seconds, 0.25, 0.3 + 0.1 * seconds, 0.75


def draw(seconds):
    """A white square that moves right, and is gone from 5 s."""
    picture = np.zeros((120, 200, 3), np.uint8)
    left = round(200 * square_at(seconds)[0])
    picture[30:90, left : left + 40] = 255 * (seconds < 5)
    return picture


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "clip.mp4"
    return write_clip(path, seconds=6, draw=draw, sound=tone(6, [(1, 2), (4, 4.5)])).read_bytes()


@pytest.fixture(autouse=True)
def scene(server, film):
    """Words are heard from 1 s to 2 s, and a beep from 4 s to 4.5 s."""
    Path("clip.mp4").write_bytes(film)
    segments = [{"start": 1, "end": 2, "text": WORDS}]
    server.models["transcriber"] = Raw(200, {"text": WORDS, "segments": segments})
    Path("anchor.toml").write_text(HEARS)


class Bright:
    """Detects and tracks whatever is white. It has classes for squares and for dogs."""

    identity = {"model": "bright"}  # noqa: RUF012

    def __init__(self):
        self.prompts, self.calls, self.decoys, self.broken = [], 0, [], False

    def knows(self, name):
        return name in ("square", "dog")

    def detect(self, picture, name):
        self.calls += 1
        box = box_around(picture[..., 0] > 128)
        return [*self.decoys, Found(box, 0.9)] if box and name == "square" else []

    def follow(self, pictures, start, prompt):
        if self.broken:
            raise CallError("It ran out of memory.")
        self.calls += 1
        self.prompts.append(prompt)
        return [picture[..., 0] > 128 for picture in pictures]

    def close(self):
        pass


@pytest.fixture
def bright(monkeypatch):
    both = Bright()
    opener = "anchor_av.api.ground.open_segmenter"
    monkeypatch.setattr(opener, lambda *_: Segmenter(both, both))
    return both


def seen(when="1s - 3s", box="square [300, 250, 500, 750] at 2s"):
    return f"Visual Cue:\n- Timeframe: {when}\n- Box: {box}\n- Description: A square tile glides.\n"


def heard(when="1s - 2s", quote=WORDS):
    quote = f'"{quote}"' if quote else "N/A"
    return f"Audio Cue:\n- Timeframe: {when}\n- Quote: {quote}\n- Description: A warning.\n"


def says(*cues, answer="B"):
    return "".join(cues) + f"Final Answer: {answer}"


def bare(id="q", **fields):
    return item(id, **{"reference": [], **fields})


@pytest.fixture
def ground(server):
    def run(script, *items, model="openai/m", settings=(), **named):
        server.models["m"] = server.models["ears"] = script
        settings = Settings(transcriber="openai/whisper-1", max_frames=2, **dict(settings))
        data = write_items(*items or [bare()])
        named = {"segmenter": None, "settings": settings, **named}
        run.report = anchor_av.build_ground(data, model, "out", **named)
        run.dropped = [
            json.loads(line) for line in Path("out/dropped.jsonl").read_text().splitlines()
        ]
        return anchor_av.load("out/items.jsonl") if Path("out/items.jsonl").read_text() else []

    return run


def faults(drafted):
    return [reason.partition(":")[0] for reason in drafted.extra["review"]["reasons"]]


def test_a_sound_draft_is_tracked_needs_little_and_runs(ground, server, bright, anchor):
    (drafted,) = ground(says(seen(), heard()), segmenter="bright")
    assert 'known to be "a bird"' in server.to("m")[0].text
    visual, audio = drafted.reference
    assert (visual.spans, audio.quote) == (((1, 3),), WORDS)
    assert audio.spans == (pytest.approx((1, 2), abs=0.02),)
    assert [box.seconds for box in visual.boxes] == pytest.approx([1.2, 1.7, 2, 2.2, 2.7])
    assert all(box_iou(box.xyxy, square_at(box.seconds)) > 0.95 for box in visual.boxes)
    assert {(box.label, box.track) for box in visual.boxes} == {("square", 0)}
    assert {drafted.labelled_by, visual.labelled_by, audio.labelled_by} == {"model"}
    assert drafted.extra["review"] == {"need": 0.1, "reasons": []}
    assert drafted.extra["draft"]["objects"] == [["square"], []]
    assert anchor_av.check("out/items.jsonl").problems == ()
    ran = anchor("run", "out/items.jsonl", "-m", "openai/m", "-o", "run", "--audio", "none")
    assert ran.status == 0


def test_resuming_asks_and_segments_nothing_again(ground, server, bright):
    first = ground(says(seen(), heard()), segmenter="bright")
    done = len(server.requests), bright.calls
    assert ground("Never asked.", segmenter="bright") == first
    assert (len(server.requests), bright.calls) == done
    ground(says(seen(), answer="A"), bare(answer="a dog"), segmenter="bright")
    assert (len(server.to("m")), bright.calls) == (2, done[1])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("I'm sorry, I can't help with that.", "The model refused"),
        (says(seen(), answer="cannot tell"), "The model refused"),
        (completion("", finish="content_filter"), "The model refused"),
        (says(seen(), answer="C"), "The draft argues for another answer: a fish"),
        (says(), "Nothing is cited"),
        (says(seen("20s - 30s")), "No evidence holds: A time lay outside the clip"),
        (says(heard("2.7s - 3.3s", None)), "No evidence holds: A sound was claimed in silence"),
        (says(heard(quote="all change please")), "No evidence holds: A quote was not heard"),
        (says(*(seen(f"1s - {2 + n / 100}s") for n in range(101))), "Too much is cited"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_useless_draft_is_rejected_with_the_reason(ground, reply, reason):
    assert ground(reply) == []
    (dropped,) = ground.dropped
    assert (dropped["outcome"], dropped["reason"][: len(reason)]) == ("rejected", reason)
    assert ground.report.complete


@pytest.mark.parametrize(
    "reply",
    [
        Raw(400, {"error": {"message": "No."}}),
        "Nice clip.",
        completion(seen(), finish="length"),
        says(seen(), answer="a horse"),
    ],
)
def test_a_failed_or_unreadable_call_is_no_rejection_and_is_tried_again(ground, reply):
    assert ground(reply) == []
    assert [dropped["outcome"] for dropped in ground.dropped] == ["failed"]
    assert not ground.report.complete
    assert len(ground(says(seen()))) == 1


def test_a_known_answer_that_sounds_like_a_refusal_is_none(ground):
    unknown = "Cannot be determined"
    items = [
        bare("choice", options=["a dog", unknown], answer=unknown),
        bare("open", options=[], answer=unknown),
        bare("refused", options=[]),
    ]
    drafted = ground(says(seen(), answer=unknown), *items)
    assert [each.id for each in drafted] == ["choice", "open"]
    assert ground.dropped[0]["reason"].startswith("The model refused")


def test_evidence_for_no_is_not_kept_for_yes(ground):
    items = [bare(answer, options=[], answer=answer) for answer in ("Yes", "no")]
    drafted = ground(says(seen(), answer="No, it glides."), *items)
    assert [each.id for each in drafted] == ["no"]
    assert ground.dropped[0]["reason"].startswith("The draft argues for another answer")


def test_a_segmenter_that_fails_is_not_taken_to_have_found_nothing(ground, bright):
    bright.broken = True
    assert ground(says(seen()), segmenter="bright") == []
    assert [(d["stage"], d["outcome"]) for d in ground.dropped] == [("Track", "failed")]


@pytest.mark.parametrize(
    ("cue", "spans", "fault"),
    [
        (heard("0.7s - 1.8s"), [(1, 2)], None),
        (heard("4s - 5s"), [(1, 2)], "A quote was moved to where it is said"),
        (
            heard("3s - 5.5s", None),
            [(4, 4.5)],
            "A sound is described that the model could not hear",
        ),
        (heard("1s - 2s, 2.7s - 3.3s"), [(1, 2)], "A sound was claimed in silence"),
        (seen("4s - 9s", "N/A"), [(4, 6)], "A time lay outside the clip"),
        (seen("0s - 6s", "N/A"), [(0, 6)], "Nearly the whole clip is cited"),
    ],
)
def test_spans_are_fitted_to_the_media_and_what_was_wrong_is_said(ground, cue, spans, fault):
    (drafted,) = ground(says(cue))
    assert np.array(drafted.reference[0].spans) == pytest.approx(np.array(spans), abs=0.05)
    assert set(faults(drafted)) - {"A visual cue has no box"} == ({fault} if fault else set())


def test_a_model_that_hears_has_its_quote_checked_and_is_on_the_files_clock(ground, server):
    cues = seen("0.5s - 1.5s", "square [300, 250, 500, 750] at 1s"), heard("0.5s - 1.5s", "go home")
    (drafted,) = ground(says(*cues), bare(segment=[0.5, 5]), model="ears")
    assert server.to("ears")[0].sound is not None
    visual, audio = drafted.reference
    assert (visual.spans, visual.boxes[0].seconds) == (((1, 2),), 1.5)
    assert (audio.quote, audio.spans[0]) == (None, pytest.approx((1, 2), abs=0.05))
    assert faults(drafted)[0] == "A quote was not heard"


def test_a_long_clip_is_read_in_parts_that_all_know_the_answer(ground, server):
    def reply(request):
        return (
            "Some notes." if "Do not answer yet" in request.text else says(seen("4s - 5s", "N/A"))
        )

    (drafted,) = ground(reply, settings={"chunk_seconds": 2})
    assert ['known to be "a bird"' in request.text for request in server.to("m")] == [True] * 4
    assert drafted.reference[0].spans == ((4, 5),)


@pytest.mark.parametrize(
    ("cue", "fault", "seed"),
    [
        (seen(box="square [700, 0, 900, 200] at 2s"), "put an object in different", square_at(2)),
        (seen(box="square [9, 9, 5, 5] at 2s"), None, square_at(2.2)),
        (seen(box="tile [280, 200, 520, 800] at 2s"), "No detector", (0.28, 0.2, 0.52, 0.8)),
        (seen(box="dog [280, 200, 520, 800] at 2s"), "did not find", (0.28, 0.2, 0.52, 0.8)),
        (seen(box="tile [9, 9, 5, 5] at 2s"), "tile, which it cannot look for", None),
        (seen(box="tile [0, 0, 1000, 950] at 2s"), "cannot look for", None),
        (seen(box="dog [0, 0, 1000, 950] at 2s"), "did not find", None),
        (seen("4.5s - 6s", "square [9, 9, 5, 5] at 5s"), "tracker lost", square_at(4.6)),
        (seen("4s - 6s", "square [500, 250, 700, 750] at 4s"), "tracker lost", square_at(4)),
    ],
)
def test_the_detector_seeds_the_tracker_or_else_the_models_box(ground, bright, cue, fault, seed):
    (drafted,) = ground(says(cue), segmenter="bright")
    assert bright.prompts == ([pytest.approx(seed, abs=0.01)] if seed else [])
    reasons = drafted.extra["review"]["reasons"]
    assert fault in reasons[0] if fault else not reasons
    assert all(box.seconds < 5 for box in drafted.reference[0].boxes)


def test_an_object_that_the_cue_is_not_about_is_doubted(ground):
    (drafted,) = ground(says(seen(box="the bicycle [300, 250, 500, 750] at 2s")))
    reason = "An object is in neither the question nor its cue: bicycle"
    assert reason in drafted.extra["review"]["reasons"]


def test_of_several_objects_the_one_that_the_model_points_to_is_followed(ground, bright):
    bright.decoys = [Found((0.8, 0.8, 1, 1), 0.99)]
    ground(says(seen()), segmenter="bright")
    assert bright.prompts == [pytest.approx(square_at(2), abs=0.01)]


def test_a_still_picture_gets_a_box_and_no_times(ground, bright):
    Image.fromarray(draw(2)).save("still.png")
    reply = says("Visual Cue:\n- Box: square [300, 250, 500, 750]\n- Description: A square.\n")
    (drafted,) = ground(reply, bare(media="still.png"), segmenter="bright")
    (step,) = drafted.reference
    assert (step.spans, [box.seconds for box in step.boxes]) == ((), [0])


def test_named_sounds_are_told_to_a_deaf_model_and_named_once_a_clip(ground, server):
    def reply(request):
        if request.model == "m":
            return says(heard("4s - 4.5s", None))
        return "Sound: a beep" if len(request.sound) < 12000 else "**Sound:** unknown."

    drafted = ground(reply, bare("a"), bare("b"), sounds="ears")
    assert len(server.to("ears")) == 2
    told = re.findall(r'\[([\d.]+)s - ([\d.]+)s\] "(.*)"', server.to("m")[0].text)
    assert [(round(float(a), 1), round(float(b), 1), name) for a, b, name in told] == [
        (4, 4.5, "a beep")
    ]
    assert [faults(each) for each in drafted] == [[], []]
    assert [row[0] for row in ground.report.tables["funnel"].rows][:2] == ["Name sounds", "Draft"]


def test_a_classifier_names_sounds_too(ground, server, tmp_path):
    from support.tiny_segmenters import save_ast

    ground(says(seen()), sounds=save_ast(tmp_path / "ast"))
    assert server.to("m")[0].text.count('"Beep"') == 2


def test_only_a_models_evidence_is_replaced_and_the_order_stays(ground, server):
    touched = [{**item()["reference"][0], "labelled_by": "human"}]
    items = [
        item("human", labelled_by="human"),
        bare("bare"),
        item("unlabelled"),
        item("machine", labelled_by="model", extra={"review": {"state": "pending"}}),
        item("touched", labelled_by="model", reference=touched),
        bare("traced", trace="It is a bird.", labelled_by="source"),
    ]
    written, given = ground(says(seen()), *items), anchor_av.load("items.jsonl")
    assert [a == b for a, b in zip(written, given, strict=True)] == [1, 0, 1, 0, 1, 1]
    assert written[3].extra["draft"]["replaced"]["reference"] == item()["reference"]
    assert written[3].extra["review"]["state"] == "pending"
    assert [notice[-2:] for notice in ground.report.notices] == ["4.", "1."]
    assert len(server.to("m")) == 2


def test_an_unknown_answer_stays_unknown_and_other_words_are_doubted(ground):
    items = bare("a", answer=None), bare("b", options=[]), bare("c", options=[], answer="Fish!")
    unknown, other, same = ground(says(heard(), answer="a fish"), *items)
    assert (unknown.answer, unknown.extra["draft"]["answer"]) == (None, "a fish")
    needs = [each.extra["review"]["need"] for each in (unknown, other, same)]
    assert needs == [0.55, 0.46, 0.1]


def test_the_page_puts_the_neediest_first_and_keeps_text_as_text(ground):
    hostile = "<script>alert(1)</script>"
    ground(says(seen()), bare("easy"), bare("hard", answer=None, question=hostile))
    page = Path("out/report.html").read_text()
    assert hostile not in page
    assert page.index("hard · clip.mp4") < page.index("easy · clip.mp4")
    assert page.count('<rect class="reference" x="60.0" y="30.0" width="40.0" height="60.0"') == 2


def test_drafts_stream_through_the_stages(ground, server, bright, monkeypatch):
    monkeypatch.setattr(pipeline, "AT_ONCE", 1)
    tracked = []
    ground(lambda _: tracked.append(bright.calls) or says(seen()), *map(bare, "ab"), segmenter="b")
    assert tracked == [0, 2]


def test_missing_media_fails_only_its_item(ground):
    drafted = ground(says(seen()), bare("gone", media="gone.mp4"), bare())
    assert [each.id for each in drafted] == ["q"]
    assert cell(ground.report, "funnel", "Failed", "Draft") == 1


def test_what_cannot_work_is_refused_before_any_call(ground, server):
    ground(says(seen()))
    server.requests.clear()
    deaf = Settings(audio="none")
    with pytest.raises(SetupError, match="is the file being read"):
        anchor_av.build_ground("out/items.jsonl", "openai/m", "out", segmenter=None, settings=deaf)
    for named, cause in [
        ({"sounds": "openai/m"}, "not take sound"),
        ({"track_frames": 0}, "least"),
    ]:
        with pytest.raises(SetupError, match=cause):
            ground(says(seen()), bare("new"), **named)
    assert not server.requests


def test_the_command_needs_no_torch_without_a_segmenter(server):
    server.models["ears"] = says(seen(), heard())
    # The working folder comes first on the path.
    Path("torch.py").write_text("raise ModuleNotFoundError('No torch', name='torch')")
    code = "from anchor_av.cli import main; main()"
    command = ["build", "ground", write_items(bare()), "-m", "ears", "-o", "out"]
    done = subprocess.run(
        [sys.executable, "-c", code, *command, "--segmenter", "none"], capture_output=True
    )
    assert done.returncode == 0, done.stderr
    assert faults(anchor_av.load("out/items.jsonl")[0]) == [
        "A quote could not be checked",
        "No detector confirms the model's box",
    ]


@pytest.mark.real_model
def test_the_light_path_finds_a_real_dog_by_name(ground, clips):
    Image.fromarray(anchor_av.sample_frames(clips / "dog.mp4", [0])[0].pixels).save("dog.png")
    reply = says("Visual Cue:\n- Box: white dog [0, 0, 100, 100]\n- Description: A dog.\n")
    (drafted,) = ground(reply, bare(media="dog.png"), segmenter=LIGHT)
    assert box_iou(drafted.reference[0].boxes[0].xyxy, (0.23, 0.09, 0.61, 0.86)) > 0.7
