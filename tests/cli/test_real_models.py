from pathlib import Path

import pytest

import anchor_av
from support.runs import item, rows, write_items

pytestmark = pytest.mark.real_model
CHAT_JUDGE = "hf/HuggingFaceTB/SmolLM2-135M-Instruct"
JUDGE = "hf/facebook/bart-large-mnli"


def test_a_real_model_answers_about_a_real_clip_and_a_real_judge_rates_it(anchor, clips):
    lines = (clips / "items.jsonl").read_text().splitlines()
    write_items().write_text(next(line for line in lines if '"dubbed-name"' in line))
    Path("anchor.toml").write_text(f'[models."{CHAT_JUDGE}"]\ntrial = false')
    done = anchor(
        *("run", "items.jsonl", "--media", clips, "-o", "run", "--max-frames", "2"),
        *("-m", "hf/HuggingFaceTB/SmolVLM2-256M-Video-Instruct"),
        *("--judge", CHAT_JUDGE),
    )
    assert done.status == 0, done.out + done.err
    assert "turned off" in " ".join(done.out.split())
    (row,) = rows()
    assert (row["status"], row["shown"]["guided"], row["unparsed"]) == ("answered", True, False)
    assert row["citing"] == "cited"
    (heard,) = row["shown"]["transcript"][-1:]
    assert "operating system" in heard["text"].lower()
    assert heard["end"] == pytest.approx(8.5, abs=0.6)
    assert len(row["verdicts"]) == 3
    for verdict in row["verdicts"]:
        chances = {int(rating): chance for rating, chance in verdict["probabilities"].items()}
        assert list(chances) == [1, 2, 3, 4, 5]
        # The judge was about to write a digit, and it wrote the likeliest one.
        assert 0.5 < sum(chances.values()) <= 1.001
        assert verdict["raw"].startswith(f"Rating: {max(chances, key=chances.get)}")
        mean = sum(rating * chance for rating, chance in chances.items()) / sum(chances.values())
        assert verdict["value"] == pytest.approx(mean)
        assert "Probabilities: 1:" in verdict["reason"]
    # A judge that did not read its prompts would give all three the same rating.
    assert len({round(verdict["value"], 3) for verdict in row["verdicts"]}) > 1


def test_the_local_judge_passes_its_trial_and_tells_a_wrong_open_answer_from_a_right_one():
    write_items(*(item(name, options=[], answer="a hammer", reference=[]) for name in "ab"))
    write_items(
        {"item": "a", "text": "Sure! It is a claw hammer."},
        {"item": "b", "text": "a cup of tea"},
        path="said.jsonl",
    )
    anchor_av.import_replies("said.jsonl", "run", data="items.jsonl", model="m", judges=JUDGE)
    right, wrong = (row["scores"] for row in rows())
    assert (right["correct"], wrong["correct"]) == (1, 0)
    assert (right["answer"], wrong["answer"]) == (5, 1)
    assert {verdict["vetting"] for row in rows() for verdict in row["verdicts"]} == {"passed"}
