"""Write a run as ANCHOR's scoring input, and as its judge and agreement files."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

from anchor_av.benchmarks.anchor.texts import (
    PASSED_THROUGH,
    SCORING_SUFFIX,
    lettered,
    question_text,
    reference_text,
)
from anchor_av.core.results import Facet, Response, Verdict
from anchor_av.formats.files.csv import csv_lines
from anchor_av.reporting.export import safe_names
from anchor_av.reporting.results import ModelResults, Results, Row
from anchor_av.scoring.agreement import fleiss_kappa, kappa_band, weighted_kappa
from anchor_av.scoring.answers import as_offered, read_reply
from anchor_av.scoring.conciseness import conciseness, cut_points
from anchor_av.scoring.judges.cases import cases_for
from anchor_av.scoring.judges.verdicts import SCALE


class ResultEntry(NamedTuple):
    row: Row
    response: Response
    fields: dict[str, Any]


@dataclass(frozen=True)
class ResultSheet:
    """The replies of one model under one condition, in one repeat: one of ANCHOR's files."""

    name: str
    system: ModelResults
    entries: list[ResultEntry]

    @property
    def stem(self) -> str:
        return f"{self.name}{SCORING_SUFFIX}"


def read_sheets(results: Results, notes: list[str]) -> list[ResultSheet]:
    """Return the sheets that have a reply to hold. What is left out of them is added to `notes`."""
    parts: dict[str, tuple[ModelResults, list[ResultEntry]]] = {}
    for system in results.systems:
        arm = system.arm
        remarks = Counter({"left out, for want of the condition's cue": len(system.apart)})
        for row in system.rows:
            response = system.response(row)
            question, row = (
                _question(row, response),
                replace(row, item=as_offered(row.item, response)),
            )
            reference = reference_text(row.item)
            if cause := _unusable(response, reference):
                remarks[f"left out, {cause}"] += 1
                continue
            remarks.update(_caveats(row, response))
            name = arm.model if arm.condition == "full" else f"{arm.model} {arm.condition}"
            name += f" repeat {row.key.repeat}" if arm.repeats > 1 or arm.circular else ""
            fields = {
                "question": question,
                "llm_output": response.reply.text,
                "correct_answer": reference,
            }
            entry = ResultEntry(row, response, fields | _passed_through(row))
            parts.setdefault(name, (system, []))[1].append(entry)
        total = len(system.all_rows)
        notes += [f"{system.label}: {n} of {total} {what}." for what, n in remarks.items() if n]
    names = safe_names(parts)
    return [ResultSheet(names[name], *part) for name, part in parts.items()]


def scoring_files(sheets: list[ResultSheet]) -> Iterator[tuple[str, str]]:
    """Yield each file's name and content."""
    for sheet in sheets:
        yield f"{sheet.stem}.json", as_json([entry.fields for entry in sheet.entries])


def as_json(value: object) -> str:
    # In ASCII, which reads alike whatever encoding the other program opens it with.
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def _question(row: Row, response: Response) -> str:
    item, offered = row.item, as_offered(row.item, response).options
    return question_text(item) if offered == item.options else lettered(item.question, offered)


def _unusable(response: Response, reference: str | None) -> str | None:
    if response.reply.status == "failed":
        return "as failed calls"
    if not response.reply.text.strip():
        return "as replies with no text"
    return "for want of a reference" if reference is None else None


def _caveats(row: Row, response: Response) -> Iterator[str]:
    if not (row.item.trace or row.item.reference):
        yield "have an answer but no reference trace, so only `finalanswer` applies to them"
    elif response.shown and response.shown.clock_origin:
        yield "count time from their segment's start, which these files cannot say"
    if response.reply.status != "answered":
        yield f"are {response.reply.status}, which these files cannot say"


def _passed_through(row: Row) -> dict[str, Any]:
    by_model = row.item.extra.get(PASSED_THROUGH)
    own = by_model.get(row.key.model) if isinstance(by_model, dict) else None
    return own if isinstance(own, dict) else {}


# A run's verdicts and lengths as ANCHOR's judge, conciseness and agreement files. What a run does
# not record is null: no field is filled with a likely value.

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


def judge_files(sheets: Sequence[ResultSheet], now: datetime, notes: list[str]) -> Iterator[File]:
    """Yield each file's relative path and content.

    What a reader should know is added to `notes`.
    """
    judges = safe_names(sheets[0].system.info.judges)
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
    facet: Facet, sheets: Sequence[ResultSheet], judges: Mapping[str, str], now: datetime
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


def _result(entry: ResultEntry, verdict: Verdict, judge: str) -> dict[str, Any]:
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


def _conciseness_files(sheets: Sequence[ResultSheet], now: datetime) -> Iterator[File]:
    pools: dict[str, list[int]] = {}
    for sheet in sheets:
        pools.setdefault(sheet.system.arm.condition, []).extend(_tokens(sheet))
    summary = []
    for sheet in sheets:
        counts = _tokens(sheet)
        own, pooled = cut_points(counts), cut_points(pools[sheet.system.arm.condition])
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


def _kappas(facet: Facet, sheet: ResultSheet, judges: Mapping[str, str]) -> Iterator[list[object]]:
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


def _verdicts(entry: ResultEntry, facet: Facet) -> dict[str, Verdict]:
    return {verdict.judge: verdict for verdict in entry.row.card.verdicts if verdict.facet == facet}


def _rounded(rating: float) -> int:
    return math.floor(rating + 0.5)


def _tokens(sheet: ResultSheet) -> list[int]:
    return [int(entry.row.card.scores["tokens"]) for entry in sheet.entries]


def _info(sheet: ResultSheet, count: int, now: datetime) -> dict[str, Any]:
    return {"dataset": sheet.stem, "data_num": count, "datetime": f"{now:%Y-%m-%d %H:%M:%S}"}


def _ending(sheet: ResultSheet, count: int, now: datetime) -> str:
    return f"{sheet.stem}_{count}_{now:%Y%m%d_%H%M%S}.json"


def _as_csv(rows: Sequence[Mapping[str, object]]) -> str:
    return "".join(csv_lines([rows[0].keys(), *(row.values() for row in rows)]))
