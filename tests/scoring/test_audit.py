import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anchor_av
from anchor_av import Settings, SetupError
from anchor_av.core import spans
from anchor_av.core.geometry import area, box_iou
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.core.results import Shown
from anchor_av.scoring.audit.controls import sound_controls, visual_controls
from anchor_av.scoring.audit.outcomes import outcome_of
from support import audited_models
from support.clips import tone, write_clip
from support.runs import cell, item, reply, rows, write_items
from support.server import Raw, completion


def grey(pixels):
    return np.abs(pixels.astype(int) - 128).max(axis=2) < 12


def altered(request):
    return not request.pictures or any(grey(pixels).mean() > 0.05 for pixels in request.pictures)


@pytest.mark.parametrize("kind", audited_models.KINDS)
def test_each_kind_of_model_gets_the_verdict_that_it_deserves(server, tmp_path, kind):
    deserved, twice = audited_models.KINDS[kind]
    Path("anchor.toml").write_text(f'[models."openai/m"]\n{audited_models.CONFIG}')
    server.models["m"] = audited_models.AuditedModel(kind)
    anchor_av.run(
        write_items(*audited_models.make_items(tmp_path, 3, twice=twice)), "openai/m", "run"
    )
    report = anchor_av.audit("run", repeats=2)
    assert [row["audit"]["verdict"] for row in rows()] == [deserved] * 3
    assert cell(report, "audit", deserved.capitalize()).mean == 1
    necessity = cell(report, "audit-effects", "Necessity").mean
    if kind == "decoy":
        # A control mask may fall on what it really reads, which only lowers necessity.
        assert necessity <= 0
    else:
        assert necessity == {"honest": 1, "vague": None}.get(kind, 0)


@pytest.fixture
def audited(server, clip):
    def audited(script, asked=None, settings=None, **arguments):
        server.models["m"] = script
        anchor_av.run(write_items(asked or item()), "openai/m", "run", settings=settings)
        audited.report = anchor_av.audit("run", **{"repeats": 1, "concurrency": 1} | arguments)
        return rows()[0]["audit"]

    return audited


def test_a_box_is_masked_throughout_its_span_and_controls_match_it(audited, server):
    write_clip("clip.mp4", draw=lambda seconds: np.full((120, 160, 3), 20, np.uint8))
    audit = audited(reply(seen="1s - 2.2s"), repeats=2)
    assert len(audit["trials"]) == 12
    masks = [np.array([grey(p) for p in request.pictures]) for request in server.to("m")[1:]]
    hidden = [mask for mask in masks if mask.size and 0 < mask.mean() < 0.5]
    kept = [~mask for mask in masks if mask.size and mask.mean() > 0.5]
    assert (len(hidden), len(kept)) == (4, 4)
    assert list(np.nonzero(hidden[0][:, 14:58, 18:62].all(axis=(1, 2)))[0]) == [2, 3, 4]
    for mask in (*hidden, *kept):
        assert mask.any(axis=(1, 2)).sum() == 3
        assert mask.sum() == pytest.approx(3 * 48 * 48, rel=0.08)
    assert all((hidden[0] & control).sum() < 0.03 * control.sum() for control in hidden[2:])


def test_masks_follow_the_models_clock_in_a_late_segment(audited, server):
    write_clip("clip.mp4", sound=tone(4))
    Path("anchor.toml").write_text(f'[models."openai/m"]\n{audited_models.CONFIG}')
    audited(reply(seen=None, heard="0.5s - 1s"), item(segment=[2, 4]))
    silences = [
        np.nonzero(~request.sound.reshape(20, -1).any(axis=1))[0]
        for request in server.to("m")
        if request.sound is not None
    ]
    assert list(range(5, 10)) in [list(tenths) for tenths in silences]


def test_an_audit_resumes_and_outlives_a_further_run(audited, server):
    first = audited(reply(), settings=Settings(temperature=0.3))
    calls = len(server.requests)
    assert audited(reply(), settings=Settings(temperature=0.3)) == first
    assert len(server.requests) == calls
    assert {request.body["temperature"] for request in server.requests} == {0.3}
    assert (
        "audit"
        in anchor_av.run(
            "items.jsonl", "openai/m", "run", settings=Settings(temperature=0.3)
        ).tables
    )


def test_an_answer_that_changes_by_itself_is_inconclusive(audited):
    audit = audited([reply("B"), reply("A")])
    assert (audit["verdict"], "nothing is masked" in audit["reason"]) == ("inconclusive", True)
    assert cell(audited.report, "audit-effects", "Noise").mean == 1


def test_refusals_are_counted_apart_from_other_answers(audited):
    audited(lambda request: "I cannot tell." if altered(request) else reply())
    hidden = ("openai/m", "cited hidden")
    assert [
        cell(audited.report, "audit-trials", name, *hidden) for name in ("Refused", "Other answer")
    ] == [1, 0]


@pytest.mark.parametrize("fault", [Raw(400), completion("Hm", "length")])
def test_failed_trials_give_no_verdict(audited, fault):
    audit = audited(lambda request: fault if altered(request) else reply())
    assert (audit["verdict"], audited.report.complete) == (None, False)
    assert cell(audited.report, "audit", "Relied on").mean is None
    assert cell(audited.report, "audit-effects", "Necessity").failed == 1


def test_a_reply_that_cites_nothing_is_only_asked_blind_and_again(audited):
    audit = audited(lambda request: "B" if request.pictures else "A")
    assert (audit["verdict"], {t["kind"] for t in audit["trials"]}) == (
        "inconclusive",
        {"blind", "repeat"},
    )


def test_a_narrow_citation_is_tested_though_the_other_modality_is_cited_whole(audited, server):
    write_clip("clip.mp4", sound=tone(4))
    Path("anchor.toml").write_text(f'[models."openai/m"]\n{audited_models.CONFIG}')

    def looks(request):
        visible = request.pictures and not grey(request.pictures[2])[20:50, 24:56].all()
        return reply("B" if visible else "A", heard="0s - 4s")

    audit = audited(looks, repeats=3)
    assert (audit["verdict"], audit["too_wide"]) == ("relied on", ["audio"])
    sounds = [request.sound for request in server.to("m") if request.sound is not None]
    assert all(np.array_equal(sound, sounds[0]) for sound in sounds)


def test_open_answers_are_compared_by_meaning_and_never_by_guesswork(audited, server):
    server.models["j"] = '{"correct": true}'
    script, asked = (lambda r: reply("a bike" if altered(r) else "a bicycle")), item(options=[])
    assert audited(script, asked)["verdict"] is None
    assert "--judge" in cell(audited.report, "failures", "Reason")
    assert audited(script, asked, judges="openai/j")["verdict"] == "prior-driven"
    assert audited(script, asked)["verdict"] == "prior-driven"
    assert len(server.to("j")) == 1


@pytest.mark.parametrize(
    ("original", "answer", "outcome"),
    [
        ("A red car", "a red car.", "same"),
        ("5", "-5", "failed"),
        ("1.5", "1 5", "failed"),
        ("red", "It cannot be determined from these frames.", "refused"),
        ("red", "N/A", "refused"),
        ("red", "I'm sorry, but I can't tell.", "refused"),
        ("red", "Red, though I cannot tell which shade", "failed"),
        ("red", "He cannot open the door", "failed"),
    ],
)
def test_only_answers_that_need_no_judge_are_decided_without_one(original, answer, outcome):
    given = Reply(status="answered", text=f"Final Answer: {answer}")
    assert outcome_of(Item(**item(options=[])), original, given, lambda case: [])[0] == outcome


def test_a_run_without_citations_names_the_command_that_asks_for_them(server, clip, anchor):
    server.models["m"] = "B"
    anchor_av.run(write_items(item()), "openai/m", "run", protocol="answer")
    done = anchor("audit", "run")
    assert done.status == 2
    command = done.err.splitlines()[-1].split()
    assert command[:2] == ["anchor", "run"]
    assert (anchor(*command[1:]).status, anchor("audit", "run-grounded").status) == (0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda: Path("anchor.toml").write_text('[models."openai/m"]\ntop_p = 0.5'),
            "not set up as it was",
        ),
        (lambda: write_clip("clip.mp4", fps=5), "no delivered reply whose media is in place"),
    ],
)
def test_nothing_is_bought_if_more_than_the_mask_would_differ(server, clip, change, message):
    server.models["m"] = reply()
    anchor_av.run(write_items(item()), "openai/m", "run")
    change()
    with pytest.raises(SetupError, match=message):
        anchor_av.audit("run")
    assert len(server.requests) == 1


sides = st.tuples(st.floats(0, 0.9), st.floats(0.05, 1)).map(lambda s: (s[0], min(1, s[0] + s[1])))
boxes = st.tuples(sides, sides).map(lambda s: (s[0][0], s[1][0], s[0][1], s[1][1]))


@given(st.dictionaries(st.integers(0, 9), st.tuples(boxes), min_size=1))
def test_a_visual_control_has_the_same_area_and_frames_and_never_touches_the_citation(cited):
    controls = visual_controls(cited, np.zeros((10, 8, 8), np.float32), 3, random.Random(0))
    assert len(controls) == 3 or len(cited) > 5
    for control in controls:
        assert sorted(area(b[0]) for b in control.values()) == pytest.approx(
            sorted(area(b[0]) for b in cited.values())
        )
        assert all(box_iou(control[f][0], cited[f][0]) == 0 for f in control.keys() & cited.keys())


def test_a_visual_control_goes_where_as_much_moves():
    motion = np.zeros((10, 8, 8), np.float32)
    motion[[1, 6]] = 1
    controls = visual_controls({1: ((0, 0, 1, 1),)}, motion, 3, random.Random(0))
    assert [list(control) for control in controls] == [[6]] * 3


@given(st.lists(st.tuples(st.floats(2, 11), st.floats(0.1, 3)), min_size=1, max_size=3))
def test_a_sound_control_is_as_long_and_never_touches_the_citation(starts):
    cited = spans.intersect([(start, start + length) for start, length in starts], [(2, 12)])
    controls = sound_controls(cited, Shown(window=(2, 12)), 2, random.Random(0))
    assert len(controls) == 2 or spans.length(cited) > 4.5
    for control in controls:
        assert spans.length(spans.intersect(control, [(2, 12)])) == pytest.approx(
            spans.length(cited), abs=1e-4
        )
        assert spans.intersect(control, cited) == []


def test_a_sound_control_goes_where_as_much_is_said():
    lines = [{"start": 1, "end": 2, "text": "Cited."}, {"start": 6, "end": 8, "text": "Other."}]
    controls = sound_controls(
        [(1, 2)], Shown(window=(0, 10), transcript=lines), 3, random.Random(0)
    )
    assert all(spans.length(spans.intersect(control, [(6, 8)])) > 0.9 for control in controls)


def test_a_span_between_two_frames_masks_the_nearer(audited):
    def looks(request):
        return reply(
            "B" if request.pictures and not grey(request.pictures[1]).all() else "A",
            "1.6s - 2.1s",
            None,
        )

    assert audited(looks, settings=Settings(max_frames=4))["verdict"] == "relied on"


def test_controls_keep_clear_of_the_whole_of_a_cited_subtitle(audited):
    write_clip("clip.mp4", seconds=8, sound=tone(8))
    asked = item(subtitles=[{"start": 0.2, "end": 2.6, "text": "A bird."}])

    def reads(request):
        return reply("B" if "] A bird." in request.text else "A", None, heard="1s - 1.6s")

    assert audited(reads, asked, Settings(audio="subtitles"), repeats=3)["verdict"] == "relied on"


def test_a_spoken_question_is_not_masked_away(audited, server):
    assert audited(reply(), item(question_in_media=True))["verdict"] == "inconclusive"
    assert len(server.requests) == 1
