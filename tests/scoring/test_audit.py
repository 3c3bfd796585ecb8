import random
import re
from collections import Counter
from itertools import islice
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
from anchor_av.core.results import TRIAL_KINDS, AuditTerms, Shown, Trial
from anchor_av.running.planning import reorderings
from anchor_av.running.store import open_store
from anchor_av.scoring.audit.controls import sound_controls, visual_controls
from anchor_av.scoring.audit.outcomes import outcome_of
from anchor_av.scoring.audit.verdicts import decide, next_round
from support import audited_models
from support.clips import tone, write_clip
from support.runs import cell, item, reply, rows, write_items
from support.server import Raw, completion


def grey(pixels):
    return np.abs(pixels.astype(int) - 128).max(axis=2) < 12


def letter(request, option="a bird"):
    return re.search(rf"\n(\w)\. {option}\n", request.text)[1]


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
    report = anchor_av.audit("run")
    audits = [row["audit"] for row in rows()]
    assert [audit["verdict"] for audit in audits] == [deserved] * 3
    for audit in audits:
        kinds = Counter(trial["kind"] for trial in audit["trials"])
        assert audit["confidence"] >= 0.97
        assert kinds.pop("all hidden", 0) >= (deserved == "redundant")
        assert kinds.total() <= 14
    assert cell(report, "audit", deserved.capitalize()).mean == 1
    necessity = cell(report, "audit-effects", "Necessity").mean
    if kind == "decoy":
        # It never needs what it cites, but a control may fall on what it really reads.
        trials = [trial for audit in audits for trial in audit["trials"]]
        assert {t["outcome"] for t in trials if t["kind"] == "cited hidden"} == {"same"}
        controls = [next(t for t in a["trials"] if t["kind"] == "control hidden") for a in audits]
        assert necessity == pytest.approx(-sum(t["outcome"] != "same" for t in controls) / 3)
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
    audit = audited([reply("B"), "I cannot tell."], repeats=None)
    assert (audit["verdict"], "nothing is masked" in audit["reason"]) == ("inconclusive", True)
    assert cell(audited.report, "audit-effects", "Noise").mean == 1


def test_refusals_are_counted_apart_from_other_answers(audited):
    audited(lambda request: "I cannot tell." if altered(request) else reply())
    hidden = ("openai/m", "cited hidden")
    assert [
        cell(audited.report, "audit-trials", name, *hidden) for name in ("Refused", "Other answer")
    ] == [1, 0]


@pytest.mark.parametrize("fault", [Raw(400), completion("Hm", "length")])
@pytest.mark.parametrize("repeats", [1, None])
def test_failed_trials_give_no_verdict(audited, fault, repeats):
    audit = audited(lambda request: fault if altered(request) else reply(), repeats=repeats)
    assert (audit["verdict"], audited.report.complete) == (None, False)
    assert cell(audited.report, "audit", "Relied on").mean is None
    assert cell(audited.report, "audit-effects", "Necessity").failed == 1


def test_a_reply_that_cites_nothing_is_only_asked_blind_and_again(audited):
    audit = audited(lambda request: letter(request, "a bird" if request.pictures else "a dog"))
    assert (audit["verdict"], {t["kind"] for t in audit["trials"]}) == (
        "inconclusive",
        {"blind", "repeat"},
    )


def test_a_narrow_citation_is_tested_though_the_other_modality_is_cited_whole(audited, server):
    write_clip("clip.mp4", draw=lambda _: np.zeros((120, 160, 3), np.uint8), sound=tone(4))
    Path("anchor.toml").write_text(f'[models."openai/m"]\n{audited_models.CONFIG}')

    def looks(request):
        visible = request.pictures and not grey(request.pictures[2])[20:50, 24:56].all()
        return reply(letter(request, "a bird" if visible else "a dog"), heard="0s - 4s")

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
        visible = request.pictures and not grey(request.pictures[1]).all()
        return reply(letter(request, "a bird" if visible else "a dog"), "1.6s - 2.1s", None)

    assert audited(looks, settings=Settings(max_frames=4))["verdict"] == "relied on"


def test_controls_keep_clear_of_the_whole_of_a_cited_subtitle(audited):
    write_clip("clip.mp4", seconds=8, sound=tone(8))
    asked = item(subtitles=[{"start": 0.2, "end": 2.6, "text": "A bird."}])

    def reads(request):
        said = "a bird" if "] A bird." in request.text else "a dog"
        return reply(letter(request, said), None, heard="1s - 1.6s")

    assert audited(reads, asked, Settings(audio="subtitles"), repeats=3)["verdict"] == "relied on"


def test_a_spoken_question_is_not_masked_away(audited, server):
    assert audited(reply(), item(question_in_media=True))["verdict"] == "inconclusive"
    assert len(server.requests) == 1


def red_square(places):
    """A clip in which a red square is at `places(seconds)`, and a blue one drifts below it."""

    def draw(seconds):
        pixels = np.full((120, 160, 3), 20, np.uint8)
        pixels[95:115, round(30 * seconds) : round(30 * seconds) + 20] = (20, 20, 230)
        if left := places(seconds):
            pixels[20:50, left : left + 30] = (230, 20, 20)
        return pixels

    write_clip("clip.mp4", draw=draw)


def sees(request, channel=0):
    """The frames in which anything of this colour is left."""
    return [
        number
        for number, pixels in enumerate(request.pictures)
        if ((pixels[..., channel] > 190) & (pixels[..., 1] < 70)).sum() > 4
    ]


def watcher(otherwise, box="[100, 140, 340, 450] at 1.25s"):
    def watch(request):
        return reply(letter(request) if sees(request) else otherwise, "1s - 2.5s", box)

    return watch


@pytest.mark.parametrize("speed", [10, 45, 90])
def test_a_moving_object_does_not_escape_its_mask(audited, server, speed):
    red_square(lambda t: 1.2 <= t < 2.3 and 20 + round(speed * (t - 1.2)))
    assert audited(watcher("I cannot tell."))["verdict"] == "relied on"
    (hidden,) = (r for r in server.to("m") if r.pictures and not sees(r) and len(sees(r, 2)) > 3)
    assert sees(hidden, 2) == list(range(8))


def test_hundreds_of_boxes_are_all_masked_in_few_patches(audited, server):
    red_square(lambda t: 1.2 <= t < 2.3 and 20)
    corners = [(100 + 12 * x, 140 + 30 * y) for x in range(20) for y in range(10)]
    boxes = "\n- Box: ".join(f"[{x}, {y}, {x + 14}, {y + 32}] at 1.25s" for x, y in corners)
    audit = audited(watcher("I cannot tell.", boxes))
    assert audit["verdict"] == "relied on"
    with open_store("run") as store:
        shown = [store.response(trial["recipe"]).shown for trial in audit["trials"]]
    assert max(len(paint.hidden) for each in shown for paint in each.paints) == 1


def test_a_habit_of_one_letter_is_not_taken_for_knowledge(audited, server):
    red_square(lambda t: 1.2 <= t < 2.3 and 20)
    audit = audited(watcher("B"), repeats=None)
    assert (audit["verdict"], audit["confidence"] >= 0.97) == ("relied on", True)
    assert (
        f"relied on, {int(100 * audit['confidence'])}% sure" in Path("run/report.html").read_text()
    )
    assert cell(audited.report, "audit-confidence", "Trials a reply") == len(server.requests) - 1
    assert audited(watcher("B"), repeats=None) == audit
    assert len(server.requests) - 1 == len(audit["trials"])


def test_asking_stops_at_the_cap_with_no_verdict_that_it_is_unsure_of():
    places = {"blind": (0,) * 99}
    wavering = [Trial(kind="blind", recipe="", outcome=each) for each in ("same", "refused") * 20]
    assert next_round(wavering[:38], places, True, 0, 0.5) == {"blind": 2}
    assert next_round(wavering, places, True, 0, 0.5) == {}
    audit = decide(wavering, ["visual"], AuditTerms(repeats=None, seed=0, margin=0.5, judges=()), 0)
    assert (audit.verdict, audit.confidence) == ("inconclusive", None)


def test_no_more_is_bought_while_open_answers_have_no_judge(audited, server):
    audit = audited(
        lambda r: reply("a bike" if altered(r) else "a bicycle"), item(options=[]), repeats=None
    )
    assert (audit["verdict"], len(server.requests)) == (None, 1 + 6)


def test_money_that_runs_out_leaves_whole_verdicts(server, clip):
    Path("anchor.toml").write_text('[models."openai/m"]\nprices = { input = 0, output = 1000 }')
    usage = {"prompt_tokens": 1, "completion_tokens": 10}
    server.models["m"] = lambda request: completion(letter(request), usage=usage)
    items = write_items(*map(item, "abcd"))
    anchor_av.run(items, "openai/m", "run", settings=Settings(max_tokens=10))
    assert not anchor_av.audit("run", max_cost=0.125, concurrency=1).complete
    verdicts = [row["audit"]["verdict"] for row in rows()]
    assert (verdicts[0], verdicts[-1], len(server.requests)) == ("prior-driven", None, 12)
    assert anchor_av.audit("run").complete
    assert len(server.requests) == 4 + sum(len(row["audit"]["trials"]) for row in rows())


def decided(options, blind="ccc", places=(1, 2, 3), margin=0.5, masked=""):
    """An answer that holds while any of the clip shows, with these outcomes when none does."""
    without = {"blind": blind, "all hidden": masked}
    outcomes = {"s": "same", "c": "changed"}
    trials = [
        Trial(kind=kind, recipe="", outcome=outcomes[each], place=place % (options or 1))
        for kind in TRIAL_KINDS
        for each, place in zip(without.get(kind, "s" * len(blind)), places, strict=False)
    ]
    return decide(trials, (), AuditTerms(repeats=3, seed=0, margin=margin, judges=()), options)


def test_confidence_allows_for_the_number_of_options_and_for_their_order():
    sure = [decided(options, "sss").confidence or 0 for options in (2, 0, 4, 8)]
    assert sure == sorted(set(sure))
    assert (decided(4, "sss", places=(0, 0, 0)).confidence or 0) < sure[2]


def test_an_answer_that_holds_on_a_wholly_masked_clip_is_not_called_redundant():
    assert decided(4, "ccc", masked="sss").verdict == "prior-driven"


def test_a_guess_that_hits_twice_in_three_is_not_called_prior_driven():
    verdicts = [decided(4, blind).verdict for blind in ("ccc", "ssc", "sss")]
    assert verdicts == ["redundant", "inconclusive", "prior-driven"]


def test_the_margin_says_how_often_an_answer_may_be_lost_and_still_hold():
    assert decided(8, "sssscsssscss", range(12)).verdict == "prior-driven"
    assert decided(8, "sssscsssscss", range(12), margin=0.05).verdict != "prior-driven"


def test_the_answer_takes_each_place_in_turn_unless_an_option_names_its_place():
    options = ("x", "y", "z", "None of the above")
    orders = list(islice(reorderings(options, 1, random.Random(0)), 6))
    assert [order.index("y") for order in orders] == [2, 0, 1] * 2
    assert all(set(order) == set(options) and order[3] == options[3] for order in orders)
    lettered = ("x", "y", "Both A and B")
    assert next(reorderings(lettered, 1, random.Random(0))) == lettered
