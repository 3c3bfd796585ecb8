"""Which items are asked, in what order their options come, and what goes before them."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings
from support.clips import number_in, tone, write_clip
from support.runs import OPTIONS, fair_judge, item, reply, rows, write_items
from support.server import Raw


def offered(request):
    return tuple(re.findall(r"^[A-Z]\. (.+)$", request.text, re.MULTILINE))


def knowing(request):
    return reply("ABC"[offered(request).index("a bird")])


def run(models="openai/m", out="run", **named):
    settings = Settings(**{k: named.pop(k) for k in list(named) if k in Settings.model_fields})
    return anchor_av.run("items.jsonl", models, out, settings=settings, **named)


def test_shuffled_options_are_alike_for_all_models_and_conditions_and_scored_as_offered(
    server, clip
):
    server.models |= {"m": knowing, "n": reply("A")}
    write_items(*(item(str(number)) for number in range(12)))
    run(["openai/m", "openai/n"], conditions=["full", "blind"], shuffle_options=True)
    orders = {(row["item"], tuple(row["shown"]["options"])) for row in rows()}
    assert (len(orders), len({order for _, order in orders}) > 3) == (12, True)
    for row in rows():
        chosen = "a bird" if row["model"] == "openai/m" else row["shown"]["options"][0]
        assert (OPTIONS[row["choice"]], row["scores"]["correct"]) == (chosen, chosen == "a bird")
    run(out="other", shuffle_options=True, seed=1)
    assert {(row["item"], tuple(row["shown"]["options"])) for row in rows("other")} != orders
    assert "Offered as A. " in Path("run/report.html").read_text()


def test_a_reply_that_two_items_share_is_read_by_the_letters_that_were_sent(server, clip):
    server.models["m"] = knowing
    turned = item("b", question="What?", options=OPTIONS[-1:] + OPTIONS[:-1])
    write_items(item("a", question="What?"), turned)
    run(circular=True)
    assert len(server.requests) == 3
    assert [row["scores"]["correct"] for row in rows()] == [1] * 6


@pytest.mark.parametrize(
    ("last", "orders"),
    [("Both A and B are right", 1), ("Options A, B", 1), ("None of the above", 2)],
)
def test_an_option_that_names_others_keeps_its_meaning(server, clip, last, orders):
    server.models["m"] = reply()
    write_items(item(options=["a dog", "a bird", last]))
    run(shuffle_options=True, circular=True)
    assert [offered(request)[-1] for request in server.requests] == [last] * orders


def test_judges_and_anchor_s_files_get_the_letters_that_the_model_saw(server, clip):
    server.models |= {"m": knowing, "j": fair_judge}
    question = {"question": "What? A. a dog B. a bird C. a fish"}
    write_items(item(trace="It lands.\nFinal Answer: B", extra=question))
    run(circular=True, judges="openai/j")
    for request in server.to("j"):
        letters = set(re.findall(r"Final Answer: ([ABC])\b", request.text))
        assert letters <= {re.findall(r"([ABC])\. a bird", request.text)[0]}
    files = anchor_av.export_anchor("run", "sheets").files
    assert len(files) == 3
    for (entry,) in (json.loads(file.read_text()) for file in files):
        letter = entry["llm_output"][-1]
        assert f"{letter}. a bird" in entry["question"]
        assert f"Final Answer: {letter}" in entry["correct_answer"]


def test_a_question_that_counts_from_the_segment_gets_frames_that_do(server, clip):
    server.models["m"] = reply()
    write_items(item(segment=[2, 4], clock="segment"))
    run()
    frames = server.requests[0].frames
    assert [round(10 * (label + 2)) for label, _ in frames] == [number_in(p) for _, p in frames]


def test_a_sample_is_seeded_and_even_over_tasks_and_answers(server, clip):
    server.models["m"] = "Yes"
    write_items(
        *(
            item(f"{task}{n}", options=[], answer="No" if n % 4 else "Yes", tags={"task": task})
            for task in ("AA", "SR")
            for n in range(20)
        )
    )
    chosen = []
    for out, seed in (("a", 0), ("b", 0), ("c", 1)):
        run(out=out, protocol="art", repeats=1, sample=4, seed=seed, conditions="blind")
        chosen.append([row["item"] for row in rows(out)])
    assert chosen[0] == chosen[1] != chosen[2]
    assert set(Counter((name[:2], int(name[2:]) % 4 == 0) for name in chosen[2]).values()) == {2}


@pytest.mark.parametrize(("condition", "example"), [("one-shot", "b"), ("one-shot-other", "c")])
def test_an_example_comes_first_from_the_right_template(server, condition, example):
    kinds = {"a": ("AA", 0), "b": ("AA", 0), "c": ("AA", 1), "d": ("SR", 2)}
    for number, name in enumerate(kinds):
        write_clip(f"{name}.mp4", seconds=2 + number)
    tagged = (
        item(name, media=f"{name}.mp4", tags={"task": task, "template": template})
        for name, (task, template) in kinds.items()
    )
    write_items(*tagged)
    server.models["m"] = reply()
    run(conditions=condition, limit=1)
    (request,) = server.requests
    before, after = request.text.split("Answer: B. a bird")
    assert (f"({example})" in before, "(a)" in after) == (True, True)
    assert len(request.pictures) == 4 + (6 if example == "b" else 8)
    assert len(rows()[0]["shown"]["frame_seconds"]) == 4
    run(conditions=condition)
    assert {row["item"]: row["has_cue"] for row in rows()}["d"] is False


def test_a_cascade_gets_its_own_transcriber_s_words_though_it_could_hear(server):
    write_clip("clip.mp4", sound=tone(4))
    write_items(item())
    Path("anchor.toml").write_text('[models."openai/m"]\ninputs = ["text", "image", "audio"]')
    lines = [{"start": 0, "end": 1, "text": "apricot"}]
    server.models |= {"m": reply(), "transcriber": Raw(200, {"text": "", "segments": lines})}
    run(["openai/m", "openai/w+openai/m"])
    got = {(request.sound is not None, "apricot" in request.text) for request in server.to("m")}
    assert got == {(True, False), (False, True)}
    assert [row["model"] for row in rows()] == ["openai/m", "openai/w+openai/m"]


def test_key_frames_are_labelled_with_their_true_times(server, clips):
    server.models["m"] = reply()
    write_items(item(media=str(clips / "bikes.mp4")))
    run(key_frames=True, audio="none")
    shown = rows()[0]["shown"]["frame_seconds"]
    keys = anchor_av.sample_frames(clips / "bikes.mp4", shown, key_frames=True)
    assert [frame.seconds for frame in keys] == shown
    assert [label for label, _ in server.requests[0].frames] == [round(t, 2) for t in shown]
    assert len(shown) < rows()[0]["shown"]["frames_wanted"]
