"""What version 1 of each format holds must open whole. The files are from a folder, /study."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest

import anchor_av
from anchor_av import driving
from anchor_av.benchmarks.jointavbench.build.records import Scene
from anchor_av.driving.data.folders import read_sample
from anchor_av.driving.data.layout import find_frames
from anchor_av.driving.records import Style
from anchor_av.driving.training.folder import Identity, RunFolder
from anchor_av.driving.training.plan import make_plan
from anchor_av.driving.training.recipe import read_recipe
from anchor_av.running.store import open_store
from anchor_av.studio.workspace.roster import Roster
from support import art_voices
from support.journey import judge, student
from support.studio import Caller, serving
from support.training import QUICK

V1 = Path(__file__).with_name("v1")


@pytest.fixture(autouse=True)
def study(isolated, tmp_path):
    shutil.copytree(V1, tmp_path, dirs_exist_ok=True)


def lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def within(old, new):
    """`new`, without the fields that were added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: within(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(within, old, new))
    return pytest.approx(new) if isinstance(new, float) else new


def figures_of(table):
    """The rows, less what is worded otherwise or no longer shown: no stored figure is among it."""
    kept = [n for n, name in enumerate(table["columns"]) if name not in ("Verdict", "Conciseness")]
    rows = [[row[n] for n in kept] for row in table["rows"]]
    for cell in (cell for row in rows for cell in row if isinstance(cell, dict)):
        cell["text"] = cell["text"].partition(";")[0]
    return rows


def assert_holds(old, new):
    assert old
    assert old == within(old, new)


@pytest.mark.parametrize("folder", [".", "curated", "drafts", "written"])
def test_items_keep_every_field(folder):
    path = Path(folder, "items.jsonl")
    old = [{key: line[key] for key in line if key != "media"} for line in lines(path)]
    assert_holds(old, [item.model_dump(mode="json") for item in anchor_av.load(path)])


def test_a_run_gives_its_rows_and_its_report_again_by_todays_rules():
    stored = Path("run/run.sqlite").read_bytes()
    old, new = lines("rows.jsonl"), list(anchor_av.export("run"))
    assert [row["finding"] for row in new] == ["grounded"] * 3 + ["not shown"]
    # The box is a quarter of a second from the reference's only key frame, so it goes unchecked.
    unchecked = {"box_iou": None, "point_hit": None, "point_near": None, "weakest_iou": 1}
    for row in old[0], old[2]:
        row["scores"] |= {name: value for name, value in unchecked.items() if row["scores"][name]}
    old[3]["finding"] = "not shown"
    old[3]["scores"] |= {"grounded": None, "audio_precision": 0}
    assert_holds(old, new)

    report = anchor_av.report("run", format="json")
    old = json.loads(Path("report.json").read_text("utf-8"))["tables"]
    new = json.loads(anchor_av.render_report(report, "json"))["tables"]
    old, new = ({table["name"]: figures_of(table) for table in each} for each in (old, new))
    assert {"gap", "audit", "people"} <= old.keys() <= new.keys()
    regrounded = ("gap", "gap-subsets", "gap-thresholds", "grounding", "effects", "tag:task")
    assert_holds({name: rows for name, rows in old.items() if name not in regrounded}, new)
    assert report.value("gap", "Not shown", "model · no-audio") == 0.5
    assert Path("run/run.sqlite").read_bytes() == stored


def test_scoring_an_old_run_stores_what_reading_it_gave():
    read = list(anchor_av.export("run"))
    anchor_av.score("run")
    assert list(anchor_av.export("run")) == read


def test_resuming_buys_nothing_again():
    """Dry runs, which call nothing: the address in `anchor.toml` is only a part of the keys."""
    asked = {"judges": "judge", "conditions": ["full", "no-audio"], "dry_run": True}
    estimates = {
        "model": anchor_av.run("items.jsonl", "model", "run", **asked),
        "driver": driving.predict("scenes", "driver", "driving-run", dry_run=True),
    }
    for name, estimate in estimates.items():
        assert estimate.value("estimate", "Requests", name) == 0
    assert estimates["model"].value("estimate", "Requests", "judge") == 0
    curating = anchor_av.build_curate(
        "twice.jsonl", "model", "curated", judge="judge", dry_run=True
    )
    assert curating.value("estimate", "Requests", "model", "trials") == 0


@pytest.mark.parametrize("repeats", [None, 3])
def test_an_audit_is_decided_again_from_the_trials_that_it_paid_for(repeats):
    def audits():
        return [row["audit"] for row in anchor_av.export("run") if row["audit"]]

    before = audits()
    assert [(a["verdict"], a["confidence"] > 0.97) for a in before] == [("relied on", True)] * 2
    with open_store("run", "write") as store:
        store.replace_items(anchor_av.load("items.jsonl"))
    asked = {"conditions": "full", "repeats": repeats}
    assert anchor_av.audit("run", **asked, dry_run=True).value("estimate", "Requests") == 0
    anchor_av.audit("run", **asked)
    for old, new in zip(before, audits(), strict=True):
        assert {t["recipe"] for t in new["trials"]} == {t["recipe"] for t in old["trials"]}
        assert new["confidence"] == old["confidence"]


def test_ratings_stay_with_their_replies():
    with serving("run", media=".") as studio, Caller(studio.url) as caller:
        served = caller.get("run/ratings.jsonl").text
    assert_holds(lines("ratings.jsonl"), [json.loads(line) for line in served.splitlines()])
    shutil.rmtree("run/ratings")
    report = anchor_av.report("run", format="json", ratings="ratings.jsonl")
    assert report.value("people", "Mean difference", "Hallucination", "judge") == 4 - 2


def test_a_workspace_keeps_its_work_and_its_people():
    anchor_av.export_refined("items.jsonl.studio", "again.jsonl")
    assert_holds(lines("refined.jsonl"), lines("again.jsonl"))
    assert Roster(Path("items.jsonl.studio")).names() == ["second"]
    token = Roster(Path("items.jsonl.studio")).invite("first")
    with serving("items.jsonl") as studio, Caller(studio.url) as caller:
        caller.post("join", json={"token": token}).raise_for_status()
        entry, other = (caller.read("document", id=id) for id in ("clip", "other"))
        assert (entry["finished_by"], entry["verdict"]) == ("first", "accepted")
        assert other["assignee"] == "second"
        revisions = [caller.read("revision", id="clip", revision=n)["document"] for n in (1, 2, 3)]
        assert [document["question"] for document in revisions] == [
            "What colour is the square?",
            "What colour is it?",
            "Which colour has the square?",
        ]
        assert "second" in json.dumps(caller.read("agreement", id="clip"))


def test_frames_keep_their_labels_and_who_wrote_them():
    first, second = (read_sample(folder).annotation for folder in find_frames(Path("scenes")))
    assert (first.plan, second.elements[0].type) == ("keep lane and stop", "Truck")
    assert (first.labelled_by, first.elements[0].mask is None) == ("generator", False)
    # Only a value that is known to be a tool's is replaced.
    assert driving.annotate("annotated", tools="location", redo=True).rows("tools")[0]["value"] == 1


def test_rendered_scenes_are_known_by_their_settings():
    with pytest.raises(anchor_av.DataError, match="have seed 0"):
        driving.synth("scenes", 2, seed=1, frames=1, scale=0.1, records=False)
    driving.synth("scenes", 3, frames=1, scale=0.1, records=False, workers=1)
    assert len(find_frames(Path("scenes"))) == 3


def test_a_driving_run_and_workspace_open():
    rows = list(anchor_av.export("driving-run"))
    assert [row["text"] for row in rows] == [
        "<traj>[1, 0], [2, 0], [3, 0], [4, 0], [5, 0]</traj>"
    ] * 2
    assert anchor_av.report("driving-run", format="json").complete
    anchor_av.export_refined("scenes.studio", "refined")
    (folder,) = find_frames(Path("refined"))
    annotation = read_sample(folder).annotation
    assert (annotation.labelled_by, annotation.plan) == ("human", "keep lane and stop")


def test_an_interrupted_training_is_known_as_the_same_run():
    """The weights are left out: their formats are those of transformers and accelerate."""
    recipe = read_recipe("smolvlm2-256m", QUICK | {"backbone.model": "backbone"})
    now = Identity(
        recipe=recipe.model_dump(mode="json", exclude={"machine"}),
        data=make_plan(Path("frames"), recipe).fingerprint,
        backbone=json.loads(Path("training/training.json").read_text())["backbone"],
    )
    folder = RunFolder(Path("training"))
    with folder.claimed(now):
        assert folder.progress(2).step == 1
        folder.rewind(2, folder.progress(2))
    assert lines("training/log.jsonl") == lines(V1 / "training/log.jsonl")
    style = Style.model_validate_json(Path("training/stage1/anchor_driving.json").read_bytes())
    assert style == recipe.style


def test_a_bank_makes_items(monkeypatch):
    art_voices.hum(monkeypatch)
    assert len(anchor_av.load(anchor_av.synth_art("art", 2, tasks="AA", bank="bank.csv"))) == 2


def test_what_is_only_written_keeps_its_fields(server):
    for line in lines("written/captions.jsonl"):
        assert_holds(line, Scene.model_validate(line).model_dump(mode="json"))
    server.models |= {"model": student, "judge": partial(judge, rating=4)}
    config = Path("anchor.toml")
    config.write_text(re.sub(r"http://[^\"]+", server.url, config.read_text()))
    anchor_av.check_judges("judge", "items.jsonl", "judged")
    anchor_av.build_curate("twice.jsonl", "model", "curated", judge="judge")
    for name in ("judged/trials.jsonl", "curated/dropped.jsonl"):
        assert lines(V1 / name)[0].keys() <= lines(name)[0].keys()
