import csv
import json
import re
from pathlib import Path

import pytest
from sklearn.metrics import cohen_kappa_score

import anchor_av
from anchor_av.api.replies import import_replies
from anchor_av.api.reports import export_anchor
from anchor_av.core.results import Verdict
from anchor_av.reporting.export import safe_names
from anchor_av.running.store import open_store
from support.runs import fair_judge, item, reply, rows, write_items
from support.server import Raw

TEXTS = [reply(), reply("A", seen="2s - 3s"), '=HYPERLINK("x")', "'=B", "- B, “é”"]
REFUSED = Raw(400, {"error": {"message": "No."}})


def number(request):
    return int(re.search(r"What is it\? \((\d)\)", request.text)[1])


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def only(pattern):
    (path,) = Path("out").glob(pattern)
    return json.loads(path.read_text())


@pytest.fixture
def run(server, clip):
    """Five replies and a failed call, on a segment, with two judges."""
    server.models["m"] = lambda request: [*TEXTS, REFUSED][number(request)]
    server.models["fair"] = lambda request: f'{{"rating": {5 - number(request)}}}\nBecause.'
    server.models["odd"] = lambda request: ["5", "3", "3", "1", "Hmm."][number(request)]
    data = write_items(*(item(str(n), segment=[0.5, 3.5]) for n in range(6)))
    return anchor_av.run(data, "openai/m", "run", judges=["openai/fair", "openai/odd"])


@pytest.mark.parametrize(
    ("format", "file", "keywords"),
    [
        ("jsonl", "out", {}),
        ("csv", "out", {"boxes": "xyxy-1000"}),
        (
            "anchor-scoring",
            "out/openai_m_vs_gt.json",
            {"boxes": "xyxy-1000", "clock": "media", "protocol": "grounded"},
        ),
    ],
)
def test_export_then_import_gives_the_same_scores(run, anchor, format, file, keywords):
    assert anchor("export", "run", "--format", format, "-o", "out").status == 0
    import_replies(
        file, "again", data="items.jsonl", judges=["openai/fair", "openai/odd"], **keywords
    )
    # The frames that were sent, and what was audible, are recorded in JSON Lines alone.
    lost = () if format == "jsonl" else ("phantom_sound", "evidence_share", "random_grounded")
    again, first = (
        [
            (r["text"], r["status"], r["finding"], r["scores"] | dict.fromkeys(lost))
            for r in rows(run)
        ]
        for run in ("again", "run")
    )
    assert again == first


def test_csv_has_flat_scores_and_no_formulas(run, anchor):
    anchor("export", "run", "-o", "rows.csv")
    found = table("rows.csv")
    assert [row["correct"] for row in found[:2] + found[5:]] == ["1.0", "0.0", ""]
    assert [row["text"][:3] for row in found[2:5]] == ["'=H", "''=", "'- "]
    assert anchor("export", "run", "--format", "csv").out == Path("rows.csv").read_bytes().decode()


def test_scoring_input_leaves_out_failed_calls_and_says_so(run, anchor):
    done = anchor("export", "run", "--format", "anchor-scoring", "-o", "out")
    found = only("openai_m_vs_gt.json")
    assert [record["llm_output"] for record in found] == TEXTS
    assert list(found[0]) == ["question", "llm_output", "correct_answer"]
    assert found[0]["question"].endswith("\nA. a dog\nB. a bird\nC. a fish")
    assert "1 of 6 left out, as failed calls" in done.err
    assert anchor("export", "run", "--format", "anchor-scoring").status == 2


def test_judge_files_hold_true_values(run):
    export_anchor("run", "out", "anchor-judge")
    stamp = "[0-9]" * 8 + "_" + "[0-9]" * 6
    odd = only(f"openai_odd_finalanswer/Eval_Judge_openai_odd_openai_m_vs_gt_5_{stamp}.json")
    unsent = dict.fromkeys(["temperature", "max_tokens", "top_p"])
    assert odd["info"]["llm"] == {"model_name": "openai/odd", **unsent}
    assert (odd["info"]["dataset"], odd["info"]["data_num"]) == ("openai_m_vs_gt", 5)
    counts = {f"Num_rating={n}": count for n, count in enumerate([1, 0, 2, 0, 1], start=1)}
    assert odd["stat_info"] == {"Valid_num": 4, "Average": 3, **counts}
    assert [result["judge_valid"] for result in odd["results"]] == ["True"] * 4 + ["False"]
    assert dict(list(odd["results"][0].items())[3:]) == {
        "prompt": None,
        "openai_odd_judgment_result": "5",
        "reasoning": "",
        "judge_valid": "True",
        "extracted_model_final_answer": "B",
        "extracted_gt_final_answer": "B. a bird",
    }
    summary = table("out/results_all_judges_divergence.csv")
    assert list(summary[0]) == ["model_name", "file_name", *odd["stat_info"]]
    assert [row["Valid_num"] for row in summary] == ["5", "4"]
    cohen, fleiss = table("out/vs_gt_kappa_results.csv")[:2]
    kappa = cohen_kappa_score([5, 4, 3, 2], [5, 3, 3, 1], labels=range(1, 6), weights="quadratic")
    assert cohen == {
        "Property": "finalanswer",
        "Evaluated_Model": "openai_m",
        "Judge_1": "openai_fair",
        "Judge_2": "openai_odd",
        "Weighted_Cohen_Kappa": f"{kappa:.6f}",
        "Interpretation": "Almost Perfect",
        "N_items": "4",
    }
    assert (fleiss["Judge_1"], fleiss["Judge_2"]) == ("ALL JUDGES", "OVERALL (Fleiss)")


def test_conciseness_is_pooled_over_models_and_extra_keys_pass_through():
    trace = "Final Answer: yes"
    for model, lengths in (("short", [1, 2, 3]), ("long", [4, 5, 6])):
        records = (
            {"question": f"Q{n}", "llm_output": " a" * length, "correct_answer": trace, "Id": model}
            for n, length in enumerate(lengths)
        )
        import_replies(write_items(*records, path=f"{model}_vs_gt.json"), "run")
    export_anchor("run", "out", "anchor-judge")
    found = only("token_conciseness/Eval_Token_Conciseness_long_vs_gt_3_*.json")
    assert found["info"]["global_quantile_boundaries"] == [2, 3, 4, 5]
    assert [list(result.values())[3:] for result in found["results"]] == [
        ["long", 4, 5, 3],
        ["long", 5, 3, 2],
        ["long", 6, 1, 1],
    ]
    summary = table("out/token_conciseness_summary.csv")
    assert [row["Avg_Conciseness_Score_Global"] for row in summary] == ["4.6667", "2.0"]


def test_no_valid_rating_has_no_average_and_one_rating_has_no_kappa(run, server):
    server.models |= {"mute": "Hmm.", "a": fair_judge, "b": fair_judge}
    anchor_av.score("run", judges="openai/mute")
    export_anchor("run", "out", "anchor-judge")
    assert only("openai_mute_divergence/*")["stat_info"]["Average"] is None
    assert table("out/results_all_judges_divergence.csv")[0]["Average"] == ""
    anchor_av.score("run", judges=["openai/a", "openai/b"])
    export_anchor("run", "out", "anchor-judge")
    kappas = table("out/vs_gt_kappa_results.csv")
    assert {(k["Weighted_Cohen_Kappa"], k["Interpretation"]) for k in kappas} == {("", "Undefined")}


def test_an_expected_rating_is_averaged_as_it_is_and_rounded_for_counts(run):
    chances = {"3": 0.4, "4": 0.6}
    verdict = Verdict(judge="hf/j", facet="divergence", value=3.6, probabilities=chances)
    with open_store("run", "write") as store:
        cards = [
            (k, c.model_copy(update={"verdicts": (verdict,)}).model_dump_json())
            for k, _, c in store.scorecards()
        ]
        store.set_scores(store.info().model_copy(update={"judges": ("hf/j",)}), cards)
    assert "hf/j is a local judge" in " ".join(export_anchor("run", "out", "anchor-judge").notes)
    found = only("hf_j_divergence/*")
    assert (found["stat_info"]["Average"], found["stat_info"]["Num_rating=4"]) == (3.6, 5)
    assert found["results"][0]["expected_rating"] == 3.6


def test_any_names_give_safe_and_distinct_files():
    names = [
        "a/b",
        "a:b",
        "A_B",
        "../../x",
        "..",
        "猫",
        "犬",
        "-rf",
        "x" * 300,
        "x" * 301,
        "gpt-5.2",
    ]
    safe = safe_names(names)
    assert len({name.lower() for name in safe.values()}) == len(names)
    assert all(re.fullmatch(r"\w[\w.-]{0,80}", name, re.ASCII) for name in safe.values())
    assert safe["gpt-5.2"] == "gpt-5.2"
