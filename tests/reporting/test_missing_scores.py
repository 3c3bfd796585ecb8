import pytest

import anchor_av
from support.runs import item, reply, rows, write_items
from support.server import Raw, completion

CAPPED = completion("Let me think about the", finish="length")
FILTERED = completion("", finish="content_filter")


def run(server, *scripts, items=None):
    server.models["m"] = lambda r: next(s for n, s in enumerate(scripts) if f"(q{n})" in r.text)
    data = write_items(*items or (item(f"q{number}") for number in range(len(scripts))))
    return anchor_av.run(data, "openai/m", "run")


@pytest.mark.parametrize(
    ("script", "why", "said", "remedy"),
    [
        (CAPPED, "cut off", "length", "higher --max-tokens"),
        (FILTERED, "filtered", "content_filter", "asks them again"),
    ],
)
def test_a_reply_that_was_stopped_before_its_answer_has_no_score(
    server, clip, anchor, script, why, said, remedy
):
    report = run(server, script, script, script)
    assert {(r["scores"]["correct"], r["unscored"]["correct"]) for r in rows()} == {(None, why)}
    assert report.value("leaderboard", "Correct") is None
    assert "3 of 3 replies" in report.notices[0]
    assert said in report.notices[0]
    assert remedy in report.notices[0]
    again = anchor("run", "items.jsonl", "-m", "openai/m", "-o", "run")
    assert again.status == 1
    assert said in " ".join(again.out.split())


@pytest.mark.parametrize("lost", [CAPPED, FILTERED, Raw(400)])
def test_a_mean_with_many_missing_scores_is_given_as_its_least_and_most(server, clip, lost):
    report = run(server, reply(), reply(), reply("A"), lost)
    assert report.value("leaderboard", "Correct") == "50.0% to 75.0%"
    assert report.value("gap", "Gap") == "0.0% to 25.0%"
    (record,) = [one for one in report.rows("leaderboard") if one["column"] == "Correct"]
    assert (record["value"], record["least"], record["most"]) == (None, 0.5, 0.75)


def test_one_missing_score_in_fifty_leaves_the_mean(server, clip):
    report = run(server, CAPPED, *[reply()] * 49)
    assert (report.value("leaderboard", "Correct"), report.complete) == (1, False)


def test_a_reply_that_was_cut_off_after_its_answer_is_scored(server, clip):
    report = run(server, completion(reply() + "\nMoreover, the", finish="length"))
    assert (report.value("leaderboard", "Correct"), report.complete) == (1, True)


@pytest.mark.parametrize(("good", "noticed"), [(9, True), (49, False)])
def test_the_unread_share_is_given_when_it_passes_two_in_a_hundred(server, clip, good, noticed):
    report = run(server, "Hard to say.", *[reply()] * good)
    said = [notice for notice in report.notices if "lack a readable answer" in notice]
    assert [notice.startswith("10.0% of the replies") for notice in said] == [True] * noticed


def test_evidence_past_the_end_of_the_clip_is_among_the_notices(server, clip):
    late = [{"cue": "visual", "spans": [[3, 93]]}]
    items = [item("q0"), item("q1", reference=late), item("q2", reference=late, segment=[0, 2])]
    report = run(server, reply(), reply(), reply(), items=items)
    (notice,) = [notice for notice in report.notices if "past the end" in notice]
    assert "1 item " in notice
    assert "q1" in notice
