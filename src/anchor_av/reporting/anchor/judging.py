"""A run's verdicts and lengths as ANCHOR's judge, conciseness and agreement files.

What a run does not record is null: no field is filled with a likely value.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import combinations
from statistics import fmean
from typing import Any

from anchor_av.core.agreement import fleiss_kappa, kappa_band, weighted_kappa
from anchor_av.core.results import Facet, Verdict
from anchor_av.formats.files.cells import csv_lines
from anchor_av.reporting.anchor.scoring import Entry, Sheet, as_json
from anchor_av.reporting.names import safe_names
from anchor_av.scoring.answers import read_reply
from anchor_av.scoring.cases import cases_for
from anchor_av.scoring.conciseness import conciseness, cut_points
from anchor_av.scoring.verdicts import SCALE

_FACETS: dict[Facet, str] = {
    "answer": "finalanswer",
    "hallucination": "hallucination",
    "divergence": "divergence",
}
_KAPPA_COLUMNS = (
    *("Property", "Evaluated_Model", "Judge_1", "Judge_2"),
    *("Weighted_Cohen_Kappa", "Interpretation", "N_items"),
)
_EXPECTED = (
    "is a local judge, whose rating is an expected value and need not be the digit in its reply. "
    "`Average` is the mean of the added key `expected_rating`; counts and kappas round it."
)
File = tuple[str, str]


def judge_files(sheets: Sequence[Sheet], now: datetime, notes: list[str]) -> Iterator[File]:
    """Each file's relative path and content. What a reader should know is added to `notes`."""
    judges = safe_names(sheets[0].entrant.info.judges)
    if judges:
        notes.append(
            "A run does not record a judge's prompt or settings, so `prompt`, `temperature`, "
            "`max_tokens` and `top_p` are null. The rubrics were this toolkit's, not ANCHOR's."
        )
    else:
        notes.append("The run has no judges, so only conciseness is written.")
    verdicts = (v for sheet in sheets for entry in sheet.entries for v in entry.row.card.verdicts)
    local = {verdict.judge for verdict in verdicts if verdict.probabilities is not None}
    notes += [f"{judge} {_EXPECTED}" for judge in judges if judge in local]
    for facet in _FACETS:
        yield from _facet_files(facet, sheets, judges, now)
    yield from _conciseness_files(sheets, now)
    if kappas := [row for facet in _FACETS for s in sheets for row in _kappas(facet, s, judges)]:
        yield "vs_gt_kappa_results.csv", "".join(csv_lines([_KAPPA_COLUMNS, *kappas]))


def _facet_files(
    facet: Facet, sheets: Sequence[Sheet], judges: Mapping[str, str], now: datetime
) -> Iterator[File]:
    summary = []
    for judge, name in judges.items():
        for sheet in sheets:
            judged = [(e, v) for e in sheet.entries if (v := _verdicts(e, facet).get(judge))]
            if not judged:
                continue
            values = [verdict.value for _, verdict in judged if verdict.value is not None]
            rounded = [_rounded(value) for value in values]
            stats = {
                "Valid_num": len(values),
                "Average": fmean(values) if values else None,
                **{f"Num_rating={rating}": rounded.count(rating) for rating in SCALE},
            }
            llm = {"model_name": judge, "temperature": None, "max_tokens": None, "top_p": None}
            content = {
                "info": {"llm": llm, **_info(sheet, len(judged), now)},
                "stat_info": stats,
                "results": [_result(entry, verdict, name) for entry, verdict in judged],
            }
            ending = _ending(sheet, len(judged), now)
            yield f"{name}_{_FACETS[facet]}/Eval_Judge_{name}_{ending}", as_json(content)
            summary.append({"model_name": judge, "file_name": f"{sheet.stem}.json", **stats})
    if summary:
        yield f"results_all_judges_{_FACETS[facet]}.csv", _as_csv(summary)


def _result(entry: Entry, verdict: Verdict, judge: str) -> dict[str, Any]:
    valid = verdict.value is not None
    result = entry.fields | {
        "prompt": None,
        f"{judge}_judgment_result": verdict.raw,
        # The reason of a missing verdict is our account of the failure, not the judge's words.
        "reasoning": verdict.reason if valid else "",
        "judge_valid": str(valid),
    }
    if verdict.facet == "answer":
        item, reply = entry.row.item, entry.response.reply
        cases = cases_for(item, reply.text, read_reply(item, reply), 0.0, False)
        case = next(case for case in cases if case.facet == "answer")
        result["extracted_model_final_answer"] = case.reply
        result["extracted_gt_final_answer"] = case.reference
    if verdict.probabilities is not None:
        result["expected_rating"] = verdict.value
        result["rating_probabilities"] = verdict.probabilities
    return result


def _conciseness_files(sheets: Sequence[Sheet], now: datetime) -> Iterator[File]:
    pools: dict[str, list[int]] = {}
    for sheet in sheets:
        pools.setdefault(sheet.entrant.arm.condition, []).extend(_tokens(sheet))
    summary = []
    for sheet in sheets:
        counts = _tokens(sheet)
        own, pooled = cut_points(counts), cut_points(pools[sheet.entrant.arm.condition])
        scores = [conciseness(count, pooled) for count in counts]
        stats = {
            "Total_Items": len(counts),
            "Total_Tokens": sum(counts),
            "Average_Tokens": fmean(counts),
            "Max_Tokens": max(counts),
            "Min_Tokens": min(counts),
            "Avg_Conciseness_Score_Global": round(fmean(scores), 4),
        }
        method = {"method": "tiktoken_cl100k_base", "global_quantile_boundaries": pooled}
        results = [
            entry.fields
            | {
                "token_conciseness_count": count,
                "token_conciseness_score_within_model": conciseness(count, own),
                "token_conciseness_score_global": score,
            }
            for entry, count, score in zip(sheet.entries, counts, scores, strict=True)
        ]
        info = _info(sheet, len(counts), now) | method
        yield (
            f"token_conciseness/Eval_Token_Conciseness_{_ending(sheet, len(counts), now)}",
            as_json({"info": info, "stat_info": stats, "results": results}),
        )
        summary.append({"file_name": f"{sheet.stem}.json", **stats})
    yield "token_conciseness_summary.csv", _as_csv(summary)


def _kappas(facet: Facet, sheet: Sheet, judges: Mapping[str, str]) -> Iterator[list[object]]:
    given = (_verdicts(entry, facet) for entry in sheet.entries)
    rated = ({j: _rounded(v.value) for j, v in g.items() if v.value is not None} for g in given)
    complete = [ratings for ratings in rated if len(ratings) == len(judges)]
    if len(complete) < 2:
        return

    def row(first: str, second: str, kappa: float | None) -> list[object]:
        value = ["", "Undefined"] if kappa is None else [f"{kappa:.6f}", kappa_band(kappa).title()]
        return [_FACETS[facet], sheet.name, first, second, *value, len(complete)]

    for a, b in combinations(judges, 2):
        yield row(judges[a], judges[b], weighted_kappa([(r[a], r[b]) for r in complete], SCALE))
    if (kappa := fleiss_kappa([list(r.values()) for r in complete], SCALE)) is not None:
        yield row("ALL JUDGES", "OVERALL (Fleiss)", kappa)


def _verdicts(entry: Entry, facet: Facet) -> dict[str, Verdict]:
    return {verdict.judge: verdict for verdict in entry.row.card.verdicts if verdict.facet == facet}


def _rounded(rating: float) -> int:
    return math.floor(rating + 0.5)


def _tokens(sheet: Sheet) -> list[int]:
    return [int(entry.row.card.scores["tokens"]) for entry in sheet.entries]


def _info(sheet: Sheet, count: int, now: datetime) -> dict[str, Any]:
    return {"dataset": sheet.stem, "data_num": count, "datetime": f"{now:%Y-%m-%d %H:%M:%S}"}


def _ending(sheet: Sheet, count: int, now: datetime) -> str:
    return f"{sheet.stem}_{count}_{now:%Y%m%d_%H%M%S}.json"


def _as_csv(rows: Sequence[Mapping[str, object]]) -> str:
    return "".join(csv_lines([rows[0].keys(), *(row.values() for row in rows)]))
