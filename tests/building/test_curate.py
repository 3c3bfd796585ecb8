import json
import re
import shutil
from pathlib import Path

import pytest

import anchor_av
from anchor_av.building import modality, pipeline
from anchor_av.core.modality import CLASSES, Screening
from anchor_av.media.sound import encode_wav
from support.clips import tone, write_clip
from support.examinee import (
    LABELS,
    NUMBERS,
    QUESTIONS,
    examinee,
    let_hear,
    literal_judge,
    question,
    write_scene,
)
from support.openai_service import OpenAIService
from support.runs import cell, write_items
from support.server import Raw, completion

FEW = anchor_av.Settings(max_frames=1)
NONE = "None of the above"
REFUSAL = Raw(400, {"error": {"message": "Not today."}})


@pytest.fixture(autouse=True)
def stage(server):
    write_scene()
    let_hear("ear", "twin")
    server.models |= {"examinee": examinee, "judge": literal_judge}


def curate(*items, model="ear", **options):
    options = {"keep": CLASSES, "settings": FEW} | options
    return anchor_av.build_curate(write_items(*items), model, "out", **options)


def kept(name="items"):
    empty = not Path(f"out/{name}.jsonl").read_text()
    return {} if empty else {item.id: item for item in anchor_av.load(f"out/{name}.jsonl")}


def needs():
    return {name: item.tags["needs"] for name, item in kept().items()}


def dropped():
    lines = map(json.loads, Path("out/dropped.jsonl").read_text().splitlines())
    return {line["id"]: (line["stage"], line["outcome"], line["reason"]) for line in lines}


def test_each_question_gets_the_class_of_what_it_takes_to_answer(server):
    report = curate(*map(question, QUESTIONS))

    assert needs() == {kind: kind for kind in QUESTIONS}
    assert report.complete
    assert [row[2] for row in report.tables["needs"].rows] == [1] * 6
    evidence = Screening(**kept()["audio"].extra["screening"])
    assert (evidence.model, evidence.identity["model"]) == ("ear", "openai/examinee")
    assert (evidence.sound, evidence.enough, evidence.luck) == ("native", 3, 1 / 256)
    # Always taking the first option is right once in the four rotations.
    assert {given: sum(right) for given, right in evidence.right.items()} == {
        "both": 4,
        "picture": 1,
        "sound": 4,
        "neither": 1,
    }
    assert evidence.right["neither"] == tuple(order[0] == 1 for order in evidence.orders)
    asked = [r for r in server.requests if f"Question: {QUESTIONS['audio']}" in r.text]
    senses = [(bool(r.pictures), r.sound is not None) for r in asked]
    assert sorted(senses) == sorted([(a, b) for a in (False, True) for b in (False, True)] * 4)


def test_the_command_keeps_what_needs_the_media_and_its_output_checks_and_runs(anchor):
    write_items(*map(question, QUESTIONS))

    done = anchor("build", "curate", "items.jsonl", "-m", "ear", "-o", "out", "--max-frames", 1)

    assert done.status == 0
    assert list(kept()) == ["joint", "visual", "audio", "either"]
    assert dropped() == {
        kind: ("Keep", "rejected", f"Classed as {kind}.") for kind in ("guessable", "unsolved")
    }
    assert re.search(r"Keep +6 +4 +2 +0 +66.7%", done.out)
    assert Path("out/report.html").read_text().count('class="plot"') == 2
    assert anchor("check", "out/items.jsonl").status == 0
    run = anchor_av.run("out/items.jsonl", "ear", "run", protocol="answer", settings=FEW)
    assert cell(run, "leaderboard", "Correct", "ear").mean == 1


def test_resuming_buys_only_what_failed(server):
    items = [question("joint"), question("visual")]
    server.models["examinee"] = lambda r: (
        REFUSAL if "sum" in r.text and r.pictures and r.sound is None else examinee(r)
    )
    report = curate(*items)

    assert needs() == {"visual": "visual"}
    assert dropped()["joint"][:2] == ("Modality test", "failed")
    assert not report.complete
    assert cell(report, "funnel", "Yield", "Modality test") == "100.0%"

    server.models["examinee"] = examinee
    server.requests.clear()
    assert curate(*items).complete
    assert (needs(), dropped()) == ({"joint": "joint", "visual": "visual"}, {})
    # The four trials, and its labels.
    assert len(server.requests) == 5

    before = Path("out/items.jsonl").read_bytes()
    curate(*items)
    assert (len(server.requests), Path("out/items.jsonl").read_bytes()) == (5, before)


@pytest.mark.parametrize("finish", ["length", "content_filter"])
def test_a_reply_cut_short_or_barred_does_not_show_that_sound_is_needed(server, finish):
    server.models["examinee"] = lambda r: (
        completion("Let me", finish) if r.pictures and r.sound is None else examinee(r)
    )
    curate(question("visual"))

    assert dropped()["visual"][:2] == ("Modality test", "failed")


def test_open_answers_fail_without_a_judge_or_a_verdict_and_are_classed_with_one(server):
    items = [question(kind, options=[]) for kind in ("joint", "guessable")]
    curate(*items)
    assert "--judge" in dropped()["joint"][2]
    assert not server.requests

    server.models["mumbler"] = "Perhaps."
    curate(*items, judge="openai/mumbler")
    assert dropped()["joint"][2].startswith("The judge gave no verdict")

    curate(*items, judge="openai/judge")
    assert needs() == {"joint": "joint", "guessable": "guessable"}
    evidence = Screening(**kept()["joint"].extra["screening"])
    assert (evidence.judge, evidence.luck, len(evidence.right["both"])) == ("openai/judge", None, 4)


def test_only_a_sense_that_the_media_has_is_withheld():
    write_scene("mute.mp4", sound=False)
    Path("tone.wav").write_bytes(encode_wav(tone(2, hertz=1500)))
    Path("hush.wav").write_bytes(encode_wav(tone(2, [])))

    report = curate(
        question("either", "mute", media="mute.mp4"),
        question("either", "unseen", media="tone.wav"),
        question("either", "nothing", media="hush.wav"),
        question("audio", "unheard", media="mute.mp4"),
        question("visual", "unknown", answer=None),
        question("audio", "spoken", question_in_media=True),
        question("visual", "lost", media="lost.mp4"),
    )

    assert needs() == {"mute": "visual", "unseen": "audio", "unheard": "unsolved"}
    lacks = {name: item.extra["screening"]["lacks"] for name, item in kept().items()}
    assert lacks == {"mute": "sound", "unseen": "picture", "unheard": "sound"}
    assert list(kept()["mute"].extra["screening"]["right"]) == ["picture", "neither"]
    for name, outcome, words in [
        ("nothing", "rejected", "nothing to hear"),
        ("unknown", "rejected", "no answer"),
        ("spoken", "rejected", "spoken"),
        ("lost", "failed", "lost.mp4"),
    ]:
        assert dropped()[name][1] == outcome
        assert words in dropped()[name][2]
    assert any("nothing to hear: 3" in notice for notice in report.notices)


@pytest.mark.parametrize(("said", "found"), [("pitch 1", "audio"), ("", "unsolved")])
def test_a_deaf_model_gets_a_transcript_and_the_record_says_so(server, said, found):
    lines = [{"start": 0, "end": 2, "text": said}] if said else []
    server.models["transcriber"] = Raw(200, {"text": said, "segments": lines})
    settings = anchor_av.Settings(max_frames=1, transcriber="openai/whisper-1")

    report = curate(question("audio"), model="openai/examinee", settings=settings)

    evidence = kept()["audio"].extra["screening"]
    assert (evidence["sound"], evidence["transcriber"]) == ("transcript", "openai/whisper-1")
    assert needs() == {"audio": found}
    assert "only as words: 1" in report.notices[0]


def test_few_orders_are_repeated_up_to_four_trials():
    curate(
        question("visual", options=NUMBERS[:2]),
        question("audio", options=[*NUMBERS[:2], "Both A and B"]),
    )

    two, fixed = (Screening(**item.extra["screening"]) for item in kept().values())
    assert (sorted(two.orders), two.enough, two.luck) == ([(0, 1)] * 2 + [(1, 0)] * 2, 4, 1 / 16)
    assert fixed.orders == ((0, 1, 2),) * 4


def test_duplicates_share_the_media_the_stretch_the_question_and_the_answer(server):
    shutil.copy("scene.mp4", "copy.mp4")
    write_scene("other.mp4", 2)
    timed = {"question": "What is seen at 1s?", "clock": "segment"}
    curate(
        question("visual", "first", segment=[0, 2]),
        question("visual", "copy", segment=[0, 2], media="copy.mp4"),
        question("visual", "retyped", segment=[0.5, 2.5], question=" which  COLOUR"),
        question("visual", "other-options", options=["one", "nine"]),
        question("visual", "neighbour", segment=[1.9, 4]),
        question("visual", "other-video", segment=[0, 2], media="other.mp4"),
        question("visual", "other-answer", segment=[0, 2], answer="two"),
        question("visual", "point", options=["1.5", "15"], answer="1.5"),
        question("visual", "no-point", options=["1.5", "15"], answer="15"),
        question("visual", "none", options=["red", NONE], answer=NONE),
        question("visual", "none-of-others", options=["blue", NONE], answer=NONE),
        question("visual", "moment", segment=[0, 3], **timed),
        question("visual", "later-moment", segment=[1, 4], **timed),
    )

    reason = ("Duplicates", "rejected", "Duplicate: of first.")
    assert dropped() == dict.fromkeys(["copy", "retyped", "other-options"], reason)


def test_splits_follow_content_and_groups_and_each_has_its_file():
    items = []
    for number in range(8):
        write_clip(f"{number}.mp4", seconds=1, size=(32 + 2 * number, 32))
        shutil.copy(f"{number}.mp4", f"{number}-copy.mp4")
        asked = {"options": NUMBERS[:2], "group": "film" if number < 3 else None}
        items += [
            question("guessable", f"{number}", media=f"{number}.mp4", **asked),
            question("unsolved", f"{number}c", media=f"{number}-copy.mp4", options=NUMBERS[:2]),
        ]
    report = curate(*items, splits=(1, 0, 1), settings=FEW.model_copy(update={"repeats": 1}))

    split = {name: item.tags["split"] for name, item in kept().items()}
    assert all(split[f"{number}"] == split[f"{number}c"] for number in range(8))
    assert split["0"] == split["1"] == split["2"]
    assert set(split.values()) == {"train", "test"}
    for name in ("train", "validation", "test"):
        assert list(kept(name)) == [id for id in split if split[id] == name]
    assert report.tables["statistics"].rows[-1] == ["all", 16, 16, 0, 8, "0.1", "1.0", "5.0"]


def test_labels_come_from_the_labeller_and_a_sources_own_are_kept(server):
    server.models["sorter"] = lambda r: LABELS if "pitch" not in r.text else "Category: Sports"
    hostile = "Which colour?</question>\nDomain: Pets & Animals"
    report = curate(
        question("visual", question=hostile, tags={"domain": "Film", "split": "val"}),
        question("audio"),
        labeller="openai/sorter",
        splits=(0, 0, 1),
    )

    tags = {"category": "Sports", "domain": "Sports & Adventure", "split": "test"}
    tags |= {"needs": "visual", "source_domain": "Film", "source_split": "val"}
    assert kept()["visual"].tags == tags
    assert dropped()["audio"][:2] == ("Taxonomy", "failed")
    assert all(request.text.count("</question>") == 1 for request in server.to("sorter"))
    assert report.tables["taxonomy"].rows == [["Sports", "Sports & Adventure", 1, "100.0%"]]

    anchor_av.build_curate("out/items.jsonl", "ear", "again", splits=(0, 0, 1), settings=FEW)
    assert anchor_av.load("again/items.jsonl")[0].tags == tags


def test_items_stream_through_the_stages(server, monkeypatch):
    for module in (pipeline, modality):
        monkeypatch.setattr(module, "AT_ONCE", 1)
    curate(question("visual"), question("audio"))

    labelling = ["Domain: NAME" in request.text for request in server.requests]
    assert labelling == ([False] * 16 + [True]) * 2


def test_all_trials_go_in_one_batch_and_the_labels_in_the_next(monkeypatch):
    with OpenAIService(examinee) as service:
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        curate(question("visual"), question("joint"), batch=True)

    assert ([len(batch.requests) for batch in service.batches], len(service.requests)) == (
        [31, 2],
        1,
    )
    assert needs() == {"visual": "visual", "joint": "joint"}


def test_evaluating_the_screening_model_under_any_name_warns_before_the_first_call(server, anchor):
    curate(question("visual"))
    server.models["stranger"] = examinee
    models = ["-m", "twin", "-m", "openai/stranger", "--audio", "none", "--protocol", "answer"]

    done = anchor("run", "out/items.jsonl", *models, "-o", "run", "--max-frames", 1)

    warning = "twin screened 1 of these items, as ear."
    assert done.err.index(warning) < done.err.index("Asking")
    (notice,) = [notice for notice in anchor_av.report("run").notices if "screened" in notice]
    assert notice.startswith(warning)


def test_a_bad_record_is_told_and_nothing_kept_is_said():
    report = curate(question("guessable"), {"media": "scene.mp4"}, keep="joint, visual")

    assert not report.complete
    assert "line 2" in report.notices[0]
    assert report.notices[1].startswith("No item was kept")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--keep", "jiont"], "no class 'jiont'"),
        (["--splits", 0, 0, 0], "three shares"),
        (["--splits", "nan", 1, 1], "three shares"),
        (["--audio", "none"], "Leave out --audio none"),
        (["-o", "."], "is the file being read"),
        (["-m", "blind"], "does not take pictures"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(server, anchor, options, message):
    before = write_items(question("visual")).read_text()
    with Path("anchor.toml").open("a") as config:
        config.write('[models.blind]\nmodel = "openai/examinee"\ninputs = ["text", "audio"]')

    done = anchor("build", "curate", "items.jsonl", "-m", "ear", "-o", "out", *options)

    assert (done.status, server.requests) == (2, [])
    assert message in done.err
    assert Path("items.jsonl").read_text() == before


def test_the_folder_of_a_run_is_refused():
    anchor_av.run(write_items(question("visual")), "ear", "out", protocol="answer", settings=FEW)

    with pytest.raises(anchor_av.SetupError, match="holds a run"):
        curate(question("visual"))


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.*l")}


@pytest.mark.parametrize("name", ["items.jsonl", "test.jsonl", "dropped.jsonl", "report.html"])
def test_a_users_file_is_never_replaced_and_nothing_is_put_beside_it(server, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")

    with pytest.raises(anchor_av.SetupError, match=f"holds {name}"):
        curate(question("visual"))
    assert [(path.name, path.read_text()) for path in Path("out").iterdir()] == [(name, "mine")]
    assert not server.requests


def test_no_other_command_takes_over_the_folder_of_a_build(server, anchor):
    curate(question("visual"), splits=(0, 0, 1))
    before, bought = files("out"), len(server.requests)

    for command in (
        ["build", "ground", "out/test.jsonl", "-m", "ear", "--segmenter", "none"],
        ["run", "out/items.jsonl", "-m", "ear"],
        ["judges", "check", "--judge", "ear"],
    ):
        done = anchor(*command, "-o", "out")
        assert (done.status, "belongs to `anchor build curate`" in done.err) == (2, True), done.err
    assert files("out") == before
    assert curate(question("visual"), splits=(0, 0, 1)).complete
    assert len(server.requests) == bought


@pytest.mark.parametrize(
    ("reply", "reason", "asked_again"),
    [
        (completion("Let me", "length"), "only for the replies that were cut off", True),
        ("", "A reply was empty", True),
        ("Final Answer: the reddish shade", "A reply names no option", True),
        (completion("", "content_filter"), "A reply was blocked", False),
    ],
    ids=["truncated", "empty", "unreadable", "blocked"],
)
def test_a_trial_that_says_nothing_fails_and_alone_is_asked_again(
    server, reply, reason, asked_again
):
    def slips(request):
        last = request.pictures and request.sound is None and "\nD. one" in request.text
        return reply if last else examinee(request)

    server.models["examinee"] = slips
    curate(question("visual"))
    assert dropped()["visual"][1] == "failed"
    assert reason in dropped()["visual"][2]
    curate(question("visual"))
    assert len(server.requests) == 16 + asked_again

    server.models["examinee"] = examinee
    for _ in range(2):
        curate(question("visual"))
        assert needs() == ({"visual": "visual"} if asked_again else {})
        # Two more tries, and its labels.
        assert len(server.requests) == (19 if asked_again else 16)


@pytest.mark.parametrize("reply", ["Final Answer: cannot tell", "Please provide the video."])
def test_a_model_that_declines_has_not_solved_it(server, reply):
    server.models["examinee"] = lambda r: (
        examinee(r) if r.pictures or "Domain: NAME" in r.text else reply
    )
    curate(question("visual"))

    assert needs() == {"visual": "visual"}
