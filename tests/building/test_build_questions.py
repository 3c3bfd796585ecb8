"""`anchor build questions` from end to end, on the requests that a server receives."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import anchor_av
from anchor_av.benchmarks.jointavbench.build import pipeline
from anchor_av.benchmarks.jointavbench.tasks import JOINT_TASKS
from support import film_crew as crew
from support.film_crew import build, fields_in, lines, scenes_in, task_of, write_film
from support.runs import cell
from support.server import Raw, Server, completion

# What each task may be given besides the picture, from the paper's table.
GIVEN = {
    "STL VSSR CSA PTG PDP": {"Said"},
    "SPL SPER": {"VOICE"},
    "SOOG SOER": {"NOISE"},
    "MPTI": {"MUSIC"},
    "MPO": {"Said", "VOICE"},
    "AFA": {"NOISE", "MUSIC"},
    "AVDM": {"Said", "VOICE", "NOISE", "MUSIC", "STORY"},
    "MESI": {"MUSIC", "STORY"},
    "CRI": {"Said", "STORY"},
}
REFUSED = Raw(400, {"error": {"message": "Not this one."}})


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """One build of all fifteen tasks, the same again, and a run of its items."""
    folder = tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as patch, Server() as server:
        patch.chdir(folder)
        patch.setenv("ANCHOR_CACHE", str(folder / "cache"))
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", "sk-dummy-0123456789")
        crew.staff(server)
        write_film()
        built = SimpleNamespace(report=build(per_task=1), out=folder / "out")
        built.requests, built.first = server.requests[:], lines("items")
        build(per_task=1)
        built.bought_again = server.requests[len(built.requests) :]
        server.models["screener"] = crew.solve
        built.run = anchor_av.run("out/items.jsonl", "screener", "run", protocol="jointavbench")
        built.asked = server.requests[len(built.requests) :]
        built.items = {item.tags["task"]: item for item in anchor_av.load("out/items.jsonl")}
    return built


@pytest.fixture
def staffed(server):
    write_film(scenes=range(2))
    return crew.staff(server)


def reasons():
    return [(line["outcome"], line["reason"].partition(":")[0]) for line in lines("dropped")]


def test_all_fifteen_tasks_come_out_as_proposals_of_a_model(whole):
    assert list(whole.items) == [task.code for task in JOINT_TASKS]
    assert whole.report.complete
    assert "No person has verified" in whole.report.notices[0]
    for item in whole.items.values():
        assert (item.labelled_by, item.group, item.clock) == ("model", "film", "segment")
        tags = [item.tags[name] for name in ("state", "state_by", "needs")]
        assert tags == ["accepted", "model", "joint"]
        assert item.tags["scenes"] == (item.segment[1] - item.segment[0]) // crew.SECONDS
        assert len(set(item.options)) == 4


def test_the_items_pass_the_check_and_run_to_the_papers_table(whole, anchor):
    checked = anchor("check", whole.out / "items.jsonl")
    assert checked.status == 0
    assert "warning" not in checked.out + checked.err.replace("0 warnings", "")
    table = whole.run.tables["jointavbench"]
    scores = [table.rows[0][table.columns.index(task.code)] for task in JOINT_TASKS]
    assert [score.estimate.mean for score in scores] == [1] * 15
    assert not any("BECAUSE" in request.text for request in whole.asked)
    assert "BECAUSE" in whole.items["STL"].extra["explanation"]


def test_resuming_buys_nothing_and_writes_the_same(whole):
    assert whole.bought_again == []
    assert lines("items", whole.out) == whole.first


def test_each_task_is_given_only_its_own_captions_and_scenes(whole):
    asked = {task_of(r): r for r in whole.requests if r.model == "writer" and task_of(r)}
    for codes, given in GIVEN.items():
        for code in codes.split():
            request = asked[code]
            assert set(re.findall("Said|VOICE|NOISE|MUSIC|STORY", request.text)) == given, code
            single = whole.items[code].tags["scenes"] == 1
            own = [int(whole.items[code].segment[0] // 2)] if single else list(range(10))
            assert scenes_in(request) == own
            assert {int(n) for n in re.findall(r"[A-Z]{4,5}(\d)", request.text)} == set(own)


def test_captioners_get_one_sense_and_general_checks_no_captions(whole):
    by = {name: [r for r in whole.requests if r.model == name] for name in ("eye", "ear")}
    assert [len(requests) for requests in by.values()] == [10, 20]
    assert all(r.sound is None and "Café" not in r.text for r in by["eye"])
    assert all(len({*map(crew.scene_seen, r.pictures)}) == 1 for r in by["eye"])
    assert all(not r.pictures and len(r.sound) == 32_000 for r in by["ear"])
    checks = [r for r in whole.requests if r.model == "checker"]
    general = [r for r in checks if "Modality" in fields_in(r)]
    assert len(general) == 15
    assert not any(map(scenes_in, general))
    names = {"Position", "Voice", "Ambiguity", "Source", "Mood", "Sequence"}
    particular = {
        re.search(r"<question>(?:What of )?(\w+)", r.text)[1]: fields_in(r)
        for r in checks
        if names & set(fields_in(r)) and scenes_in(r)
    }
    assert particular == {
        "Where": ["Position", "Voice"],
        "SOOG": ["Ambiguity", "Source"],
        "SOER": ["Ambiguity", "Source"],
        "SPER": ["Voice"],
        "MPTI": ["Mood"],
        "In": ["Sequence"],
        "MESI": ["Mood"],
    }


def test_five_captions_a_scene_are_saved_with_accents_kept(whole):
    scene = lines("captions", whole.out)[3]
    assert (scene["version"], scene["start"], scene["end"]) == (1, 6, 8)
    assert [scene[k] for k in ("visual", "sound_event", "music")] == ["SEEN3", "NOISE3", "MUSIC3"]
    assert [line["text"] for line in scene["speech"]] == ["Café delta. Yes!", "Rope delta. No!"]
    assert scene["vocal_traits"] == [
        scene["speech"][0] | {"emotion": "VOICE3", "speaker": "an old man"}
    ]


def test_times_count_from_the_segment_and_evidence_from_the_file(whole):
    csa, pdp, spl, mpo = (whole.items[code] for code in ("CSA", "PDP", "SPL", "MPO"))
    assert csa.segment == (4, 10)
    assert csa.question == "Which line from the rest of the clip explains 2.00s-4.00s?"
    evidence = [(step.cue, step.spans) for step in csa.reference]
    assert evidence == [("visual", ((6, 8),)), ("audio", ((9.1, 9.8),))]
    assert (pdp.segment, pdp.question) == ((0, 12), "What will she do just after the clip ends?")
    assert spl.question.endswith('Yes!"?')
    assert [step.spans for step in mpo.reference] == [((4.2, 4.9),), ((6, 8),), ((8, 10),)]
    assert "BECAUSE" not in mpo.extra["explanation"]


def test_the_funnel_names_its_units_and_adds_up(whole):
    rows = whole.report.tables["funnel"].rows
    counts = {row[0]: row[1] for row in rows}
    assert counts["Find scenes (videos)"] == 1
    assert counts["Caption the picture (scenes)"] == 10
    assert counts["Write (requests)"] == counts["Propose states (questions)"] == 15
    assert cell(whole.report, "states", "Accepted", "PTG") == 1


def test_each_scene_gets_its_own_question_the_first_included(staffed):
    build(tasks="STL")
    placed = [(item["id"], item["segment"]) for item in lines("items")]
    assert placed == [("film_task1_0", [0, 2]), ("film_task1_1", [2, 4])]
    later = [r for r in staffed.requests[1:] if {"Wrong 1", "Option A"} & set(fields_in(r))]
    assert sorted(map(scenes_in, later)) == [[0], [0], [1], [1]]


def test_without_a_model_that_hears_its_tasks_are_skipped_by_name(staffed, anchor):
    staffed.models["writer"] = "Declined: nothing to ask"
    done = anchor(
        *("build", "questions", ".", "-m", "openai/eye", "--writer", "openai/writer", "-o", "out"),
        *("--transcriber", "openai/whisper-1", "--min-scene-seconds", "1"),
    )
    assert done.status == 0
    assert "SPL, SOOG, SOER, SPER, MPTI, MPO, AFA, AVDM, MESI. Name a model" in done.err
    scene = lines("captions")[0]
    assert scene["music"] is scene["sound_event"] is scene["vocal_traits"] is None
    assert set(map(task_of, staffed.to("writer"))) == {"STL", "VSSR", "CRI", None}
    assert ("rejected", "The writer declined") in reasons()
    assert ("rejected", "Too few scenes") in reasons()


def test_a_video_with_nothing_to_hear_is_captioned_and_no_sound_is_invented(staffed):
    write_film(scenes=range(2), sound=False)
    report = build()
    assert {request.model for request in staffed.requests} == {"eye"}
    assert [(s["visual"], s["music"]) for s in lines("captions")] == [("SEEN0", ""), ("SEEN1", "")]
    assert "No question was kept. dropped.jsonl says why." in report.notices


def test_a_broken_video_fails_alone_and_a_copy_is_no_second_film(staffed):
    Path("more").mkdir()
    Path("more/broken.mp4").write_text("Not found")
    Path("more/notes.txt").write_text("Not a video")
    shutil.copy("film.mp4", "more/film.mp4")
    report = build(["film.mp4", "more"], tasks="STL", per_task=1)
    assert not report.complete
    assert [(d["id"], d["outcome"]) for d in lines("dropped")] == [
        ("broken", "failed"),
        ("film-2", "rejected"),
    ]
    assert len(lines("items")) == 1


def test_a_scene_without_its_caption_holds_up_only_what_needs_it(staffed):
    staffed.models["eye"] = lambda r: REFUSED if crew.scene_seen(r.pictures[0]) else crew.eye(r)
    assert not build(tasks="STL,CRI").complete
    assert [item["id"] for item in lines("items")] == ["film_task1_0"]
    staffed.models["eye"] = crew.eye
    assert build(tasks="STL,CRI").complete
    assert len(lines("items")) == 3
    assert len(staffed.to("eye")) == 3


def test_a_refusal_is_no_caption(staffed):
    staffed.models["ear"] = "I can't hear audio."
    assert not build(tasks="STL").complete
    assert lines("captions") == []


@pytest.mark.parametrize(("role", "sense"), [("eye", "picture"), ("ear", "sound")])
def test_a_blocked_caption_is_bought_once_and_leaves_a_marked_gap(staffed, role, sense):
    def reply(r):
        second = crew.scene_seen(r.pictures[0]) if r.pictures else crew.scene_heard(r.sound)
        return completion("", finish="content_filter") if second else getattr(crew, role)(r)

    staffed.models[role] = reply
    report = build(tasks="SOER,CRI")
    assert report.complete
    assert any("provider blocked: 1." in notice for notice in report.notices)
    assert [scene["blocked"] for scene in lines("captions")] == [[], [sense]]
    assert [item["id"] for item in lines("items")] == ["film_task5_0", "film_task17_0"]
    (whole_film,) = [r for r in staffed.to("writer") if task_of(r) == "CRI"]
    assert whole_film.text.count(f"Gap: the {sense}") == 1
    build(tasks="SOER,CRI")
    assert len(staffed.to(role)) == {"eye": 2, "ear": 3}[role]


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (lambda r: "Modality: Yes, at first.\n" + crew.checker(r, Modality="No"), "rejected"),
        (lambda r: crew.checker(r, Speculation="**[No]**"), "rejected"),
        (lambda r: crew.checker(r) + "\nOn reflection, no.", "failed"),
        (lambda r: crew.checker(r, Format="Yes or No"), "failed"),
        (lambda r: completion(crew.checker(r), finish="length"), "failed"),
        (REFUSED, "failed"),
    ],
)
def test_only_a_final_verdict_counts_and_a_failure_is_no_rejection(staffed, reply, outcome):
    staffed.models["checker"] = reply
    report = build(tasks="STL", per_task=1, audio_captioner=None)
    (dropped,) = lines("dropped")
    assert (dropped["stage"], dropped["outcome"]) == ("General checks (questions)", outcome)
    assert dropped["draft"]["question"] == "What of STL?"
    assert report.complete == (outcome == "rejected")


def test_a_task_check_rejects_with_the_checkers_reasoning(staffed):
    staffed.models["checker"] = lambda request: crew.checker(request, Source="No")
    build(tasks="SOER", per_task=1)
    assert lines("dropped")[0]["reason"].startswith("Fails the source check: Let me think.")


@pytest.mark.parametrize(
    ("verdict", "reason"),
    [("Yes", "A distractor is true as well"), ("No", "The captions do not bear out the answer")],
)
def test_options_that_are_not_one_true_and_three_false_are_discarded(staffed, verdict, reason):
    verdicts = {f"Option_{letter}": verdict for letter in "ABCD"}
    staffed.models["checker"] = lambda request: crew.checker(request, **verdicts)
    report = build(tasks="STL")
    assert lines("items") == staffed.to("screener") == []
    assert cell(report, "states", "Discarded", "STL") == 2
    for item in anchor_av.load("out/discarded.jsonl"):
        assert item.tags["state"] == "discarded"
        assert item.extra["state_reason"].startswith(reason)


@pytest.mark.parametrize(
    ("solves", "file", "state", "needs"),
    [
        (lambda r: False, "items", "pending", "unsolved"),
        (lambda r: r.pictures, "discarded", "discarded", "visual"),
        (lambda r: r.sound is not None, "discarded", "discarded", "audio"),
        (lambda r: True, "discarded", "discarded", "guessable"),
    ],
)
def test_the_state_follows_from_really_withholding_a_sense(staffed, solves, file, state, needs):
    staffed.models["screener"] = lambda request: crew.solve(request) if solves(request) else "A"
    build(tasks="STL", per_task=1)
    (item,) = lines(file)
    assert (item["tags"]["state"], item["tags"]["needs"]) == (state, needs)
    assert len(lines("items") + lines("discarded")) == 1


def test_four_pairs_are_read_the_last_included_and_a_repeat_is_removed(staffed):
    reply = "\n\n".join(map(crew.pair, ["Who?", "Why?", "who", "How?"]))
    staffed.models["writer"] = lambda r: reply if task_of(r) else crew.writer(r)
    Path("film.txt").write_text("A <b>tale</b>.", encoding="utf-16")
    build(tasks="CRI", synopses=".")
    assert [item["question"] for item in lines("items")] == ["Who?", "Why?", "How?"]
    assert reasons() == [("rejected", "It repeats a question")]
    assert not any("Synopsis" in fields_in(request) for request in staffed.to("writer"))
    (asked,) = filter(task_of, staffed.to("writer"))
    assert "<synopsis>A &lt;b&gt;tale&lt;/b&gt;.</synopsis>" in asked.text


def test_a_film_too_long_for_the_prompt_gets_nothing_of_the_film_before(staffed):
    write_film("long.mp4", scenes=[2, 3])
    Path("long.txt").write_text("word " * 2000)
    build(["film.mp4", "long.mp4"], tasks="CRI", synopses=".", max_prompt_tokens=2000)
    assert [item["group"] for item in lines("items")] == ["film"]
    assert reasons() == [("rejected", "The prompt is too long")]


def test_videos_stream_so_the_first_is_done_before_the_last_is_opened(staffed, monkeypatch):
    monkeypatch.setattr("anchor_av.building.pipeline.AT_ONCE", 1)
    write_film("later.mp4", scenes=[2, 3])
    find_scenes, checked_before = pipeline.find_scenes, []

    def watched(*arguments):
        checked_before.append(len(staffed.to("checker")))
        return find_scenes(*arguments)

    monkeypatch.setattr(pipeline, "find_scenes", watched)
    write_film("last.mp4", scenes=[4, 5])
    build(["film.mp4", "later.mp4", "last.mp4"], tasks="STL", per_task=1, audio_captioner=None)
    assert checked_before[0] == 0 < checked_before[2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tasks": "STX"}, "no task 'STX'. Choose from STL"),
        ({"tasks": "MPTI", "audio_captioner": None}, "Skipped, because .*: MPTI"),
        ({"audio_captioner": "openai/eye"}, "does not take sound"),
        ({"visual_captioner": "ear"}, "does not take pictures.*--visual-captioner"),
        ({"screener": "ear"}, "does not take pictures.*--screener"),
        ({"merge_similarity": 70}, "`merge_similarity` should be less"),
        ({"max_scene_seconds": 5, "min_scene_seconds": 4}, "--min-scene-seconds to 2.5 or less"),
        ({"synopses": "film.mp4"}, "not a folder"),
        ({"videos": "films"}, "films does not exist"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(staffed, options, message):
    with pytest.raises(anchor_av.SetupError, match=message):
        build(**options)
    assert staffed.requests == []
    assert not Path("out").exists()


def test_items_that_it_did_not_write_are_not_overwritten(staffed):
    Path("items.jsonl").write_text("mine")
    with pytest.raises(anchor_av.SetupError, match=r"holds items\.jsonl"):
        build(out=".")
    assert Path("items.jsonl").read_text() == "mine"


def test_a_captioner_that_takes_video_gets_scenes_no_longer_than_it_can_watch(staffed):
    write_film(scenes=[0, 0])
    viewer = '[models.viewer]\nmodel = "openai/viewer"\ninputs = ["text", "video"]\n'
    Path("anchor.toml").write_text(f"{crew.CONFIG}{viewer}max_video_seconds = 2\n")
    staffed.models["viewer"] = "A red wall."
    build(tasks="PDP", visual_captioner="viewer", audio_captioner=None)
    assert [(scene["end"], scene["visual"]) for scene in lines("captions")] == [
        (2, "A red wall."),
        (4, "A red wall."),
    ]
    assert [part["type"] for part in staffed.to("viewer")[0].parts] == ["video_url", "text"]
