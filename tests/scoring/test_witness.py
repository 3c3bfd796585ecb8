import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import anchor_av
from anchor_av.media.sound import SAMPLE_RATE
from support.clips import tone, write_clip
from support.runs import cell, item, reply, rows, write_items
from support.server import Raw

RED = (230, 20, 20)
COLOURS = ["green", "red", "blue", "yellow"]
BOX = "[100, 100, 400, 500]"
# The square shows twice, and the reference lists only the first time.
LISTED = {"cue": "visual", "spans": [[1, 2]]}
ELSEWHERE = reply(seen="5s - 6s", box=f"{BOX} at 5.25s")
ASTRAY = reply(seen="3s - 4s", box=f"{BOX} at 3.25s")
HEARING = '[models.ear]\nmodel = "openai/w"\ninputs = ["text", "image", "audio"]\n'


def draw(seconds):
    pixels = np.full((120, 160, 3), 20, np.uint8)
    if 1 <= seconds < 2 or 5 <= seconds < 6:
        pixels[18:54, 22:58] = RED
    return pixels


def question(id="q", **fields):
    usual = {"question": f"What colour? ({id})", "options": COLOURS, "answer": "red"}
    return item(id, **usual | {"reference": [LISTED]} | fields)


def sees_red(request):
    return any((np.abs(p.astype(int) - RED).max(axis=2) < 45).any() for p in request.pictures)


def choosing(request, text):
    letter = re.search(rf"^([A-Z])\. {text}$", request.text, re.M)
    return f"Final Answer: {letter[1] if letter else text}"


def looking(request):
    return choosing(request, "red") if sees_red(request) else "Final Answer: cannot tell"


@pytest.fixture
def run(server):
    write_clip("clip.mp4", seconds=8, draw=draw)
    server.models["w"] = looking

    def run(text, *items, witness="openai/w", **keywords):
        server.models["m"] = text
        data = write_items(*items or [question()])
        return anchor_av.run(data, "openai/m", "run", witness=witness, **keywords)

    return run


def test_citing_elsewhere_is_split_into_supported_and_unsupported(run, server):
    texts = {"listed": reply(), "unlisted": ELSEWHERE, "astray": ASTRAY, "silent": "B"}
    report = run(
        lambda request: next(text for id, text in texts.items() if f"({id})" in request.text),
        *map(question, texts),
    )
    assert [(row["finding"], row["witness"] and row["witness"]["verdict"]) for row in rows()] == [
        ("grounded", None),
        ("grounded", "supported"),
        ("unsupported", "unsupported"),
        ("cites nothing", None),
    ]
    shares = [report.value("gap", column) for column in ("Grounded", "Gap", "Unsupported")]
    assert (shares, report.tables["gap"].title) == ([0.5, 0.5, 0.25], "Faithfulness gap")
    assert list(report.tables["witness"].rows[0]) == ["openai/m", "openai/w", 2, 1, 1, 0, 0]
    assert len(server.to("w")) == 2 * 12


def test_the_witness_sees_only_the_cited_crops_and_none_of_the_reply(run, server):
    run(ELSEWHERE)
    shown = [request for request in server.to("w") if sees_red(request)]
    assert len(shown) == 4
    assert len({re.findall(r"([A-D])\. red", request.text)[0] for request in shown}) == 4
    for seconds, pixels in shown[0].frames:
        assert 4.75 <= seconds <= 6.25
        assert np.abs(pixels[70:].astype(int) - 128).max() < 8
    assert not [request for request in server.to("w") if "bird" in request.text]


@pytest.mark.parametrize(
    "text",
    [
        reply(seen="0s - 8s", box=None),
        reply(seen="0s - 8s", box="[0, 0, 1000, 1000] at 5.25s"),
        reply(seen="5s - 6s", box="[600, 500, 900, 900] at 5.25s"),
    ],
    ids=["all times", "the whole frame", "another place"],
)
def test_a_cheat_is_not_supported(run, text):
    run(text)
    assert rows()[0]["finding"] == "unsupported"


@pytest.mark.parametrize(
    ("witness", "verdict"),
    [
        (lambda request: choosing(request, "red"), "undecided"),
        (lambda request: choosing(request, "red" if request.pictures else "blue"), "undecided"),
        ("Final Answer: B", "unsupported"),
        (
            lambda request: f"Final Answer: {random.Random(request.raw).choice('ABCD')}",
            "unsupported",
        ),
    ],
    ids=["knows the answer", "says it of any picture", "likes a letter", "guesses"],
)
def test_a_witness_that_does_not_look_grounds_nothing(run, server, witness, verdict):
    server.models["w"] = witness
    run(ASTRAY)
    assert (rows()[0]["witness"]["verdict"], rows()[0]["scores"]["grounded"]) == (verdict, 0)


def test_items_with_no_reference_get_a_figure(run):
    items = [question(id, reference=[]) for id in ("true", "false", "silent", "open")]
    items[3] |= {"options": [], "answer": "Red"}
    texts = {"true": ELSEWHERE, "false": ASTRAY, "silent": "B", "open": ELSEWHERE}
    report = run(lambda r: next(text for id, text in texts.items() if f"({id})" in r.text), *items)
    assert [row["scores"]["grounded"] for row in rows()] == [1, 0, 0, 1]
    assert report.value("gap", "Grounded") == 0.5


def test_an_open_answer_in_other_words_is_compared_by_its_meaning(run, server):
    def witness(request):
        if '{"correct"' in request.text:
            return json.dumps({"correct": "crimson" in request.text})
        return f"Final Answer: {'crimson' if sees_red(request) else 'black'}"

    server.models["w"] = witness
    run(ELSEWHERE, question(options=[]))
    assert rows()[0]["witness"]["verdict"] == "supported"


@pytest.mark.parametrize(("witness", "verdict"), [("ear", "supported"), ("openai/w", "undecided")])
def test_cited_sound_goes_to_a_witness_that_hears(run, server, witness, verdict):
    write_clip("clip.mp4", seconds=8, draw=draw, sound=tone(8, [(5, 6)]))
    Path("anchor.toml").write_text(
        HEARING + HEARING.replace("ear", '"openai/m"').replace("/w", "/m")
    )

    def listening(request):
        heard = request.sound is not None and np.abs(request.sound).max() > 0.1
        return choosing(request, "red") if heard else "Final Answer: cannot tell"

    server.models["w"] = listening
    run(reply(seen=None, heard="5s - 6s"), witness=witness)
    assert rows()[0]["witness"]["verdict"] == verdict
    lengths = {len(r.sound) / SAMPLE_RATE for r in server.to("w") if r.sound is not None}
    assert all(seconds <= 1.01 for seconds in lengths)


def test_a_witness_gets_the_cited_lines_of_a_transcript(run, server):
    lines = [{"start": 1, "end": 2, "text": "Hello."}, {"start": 5, "end": 6, "text": "It is red."}]
    server.models["w"] = lambda r: choosing(r, "red" if "It is red." in r.text else "cannot tell")
    settings = anchor_av.Settings(audio="subtitles")
    run(reply(seen=None, heard="5s - 6s"), question(subtitles=lines), settings=settings)
    assert rows()[0]["finding"] == "grounded"


def test_a_line_that_fills_the_clip_supports_no_citation(run, server):
    server.models["w"] = lambda r: choosing(r, "red" if "It is red." in r.text else "cannot tell")
    asked = question(subtitles=[{"start": 0, "end": 8, "text": "It is red."}])
    run(reply(seen=None, heard="5s - 6s"), asked, settings=anchor_av.Settings(audio="subtitles"))
    assert rows()[0]["witness"]["verdict"] == "undecided"


def test_a_few_instants_do_not_show_the_witness_the_whole_transcript(run, server):
    lines = [{"start": n, "end": n + 1, "text": "It is red."} for n in range(8)]
    settings = anchor_av.Settings(audio="subtitles")
    run(reply(seen=None, heard="1s, 3s, 5s, 7s"), question(subtitles=lines), settings=settings)
    assert (rows()[0]["finding"], server.to("w")) == ("unsupported", [])


@pytest.mark.parametrize(("heard", "figure"), [("0s - 8s", 0.5), ("5s - 6s", "50.0% to 100.0%")])
def test_citing_a_sound_does_not_hide_a_miss_from_a_deaf_witness(run, heard, figure):
    write_clip("clip.mp4", seconds=8, draw=draw, sound=tone(8))
    Path("anchor.toml").write_text('[models."openai/m"]\ninputs = ["text", "image", "audio"]')
    astray = reply(seen="3s - 4s", box=f"{BOX} at 3.25s", heard=heard)
    items = (question(id, reference=[]) for id in ("true", "false"))
    report = run(lambda request: ELSEWHERE if "(true)" in request.text else astray, *items)
    assert report.value("gap", "Grounded") == figure


def test_a_box_in_the_middle_of_a_still_picture_gets_a_control(run):
    pixels = np.full((120, 160, 3), 20, np.uint8)
    pixels[44:76, 56:104] = RED
    Image.fromarray(pixels).save("still.png")
    run(reply(seen="N/A", box="[300, 300, 700, 700]"), question(media="still.png", reference=[]))
    assert rows()[0]["finding"] == "grounded"


def test_verdicts_are_reported_even_if_none_gives_a_figure(run, server):
    server.models["w"] = lambda request: choosing(request, "red")
    report = run(ASTRAY, question(reference=[]))
    assert (report.value("witness", "Undecided"), report.value("gap", "Grounded")) == (1, None)


def test_the_dry_run_counts_the_calls_and_nothing_is_bought_twice(run, server, anchor):
    estimate = run(ELSEWHERE, dry_run=True)
    assert estimate.value("estimate", "Requests", "openai/w") == 12
    run(ELSEWHERE, witness=None)
    estimate = anchor_av.score("run", witness="openai/w", dry_run=True)
    assert (estimate.value("estimate", "Requests", "openai/w"), server.to("w")) == (12, [])

    assert anchor("score", "run", "--witness", "openai/w").status == 0
    assert run(ELSEWHERE, dry_run=True).value("estimate", "Requests", "openai/w") == 0
    run(ELSEWHERE)
    Path("clip.mp4").unlink()
    assert anchor_av.score("run").value("gap", "Grounded") == 1
    assert (len(server.to("w")), len(server.to("m"))) == (12, 1)


def test_the_witness_is_held_to_the_budget(run, server):
    prices = "prices = { input = 1000, output = 1000 }"
    Path("anchor.toml").write_text(f'[models.dear]\nmodel = "openai/w"\n{prices}\n')
    run(ELSEWHERE, witness=None)
    report = anchor_av.score("run", witness="dear", max_cost=0.001)
    assert (report.complete, server.to("w")) == (False, [])


def test_a_failed_witness_is_counted_and_asked_again(run, server):
    server.models["w"] = Raw(400, {"error": {"message": "Out of order."}})
    report = run(ELSEWHERE)
    assert (report.complete, rows()[0]["finding"]) == (False, "cites elsewhere")
    assert cell(report, "failures", "Of") == "witness for openai/m"
    assert "upper bound" in report.tables["gap"].title
    server.models["w"] = looking
    assert (run(ELSEWHERE).complete, rows()[0]["finding"]) == (True, "grounded")


def test_imported_replies_can_be_witnessed(run, server):
    write_items(question())
    Path("replies.jsonl").write_text(json.dumps({"item": "q", "text": ELSEWHERE}))
    asked = {"data": "items.jsonl", "model": "m", "boxes": "xyxy-1000", "protocol": "grounded"}
    anchor_av.import_replies("replies.jsonl", "run", **asked)
    assert anchor_av.score("run", witness="openai/w").value("gap", "Grounded") == 1


def test_a_witness_is_refused_before_any_call_if_nothing_is_cited(run, server):
    with pytest.raises(anchor_av.SetupError, match="asks for no citations"):
        run("B", protocol="answer")
    assert server.requests == []
