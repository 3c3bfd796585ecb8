"""The worked examples in the manual are what the product gives."""

import json
import re
from pathlib import Path

import pytest

import anchor_av
from anchor_av.scoring.agreement import fleiss_kappa, weighted_kappa
from anchor_av.scoring.conciseness import conciseness, cut_points
from anchor_av.scoring.scores import SCORES
from support.clips import tone, write_clip
from support.docs import ROOT, blocks
from support.runs import rows, write_items

PAGE = "docs/scores.md"


def test_the_worked_reply_scores_as_its_table_says(server):
    write_clip("clip.mp4", sound=tone(4))
    server.models["m"] = blocks(PAGE, "text")[0]
    items = write_items(json.loads(blocks(PAGE, "json")[0]))
    Path("anchor.toml").write_text('[models."openai/m"]\ninputs = ["text", "image", "audio"]')
    anchor_av.run(items, "openai/m", "run")
    (row,) = rows()
    table = re.findall(r"^\| `(\w+)` \| ([\d.]+) \|", (ROOT / PAGE).read_text("utf-8"), re.M)
    assert len(table) == 18
    stated = {name: float(value) for name, value in table}
    assert {name: row["scores"][name] for name in stated} == pytest.approx(stated, abs=0.005)
    assert "elsewhere" in row["finding"]


def test_the_examples_of_conciseness_and_agreement():
    counts = range(100, 700, 100)
    assert cut_points(counts) == (200, 300, 400, 500)
    assert [conciseness(count, cut_points(counts)) for count in counts] == [5, 5, 4, 3, 2, 1]
    pairs, scale = [(1, 1), (2, 2), (3, 3), (4, 5)], range(1, 6)
    assert round(weighted_kappa(pairs, scale), 2) == 0.93
    assert round(fleiss_kappa(pairs, scale), 2) == 0.68


def test_the_manual_names_every_score():
    manual = "".join((ROOT / page).read_text("utf-8") for page in (PAGE, "docs/reports.md"))
    assert [name for name in SCORES if f"`{name}`" not in manual] == []
