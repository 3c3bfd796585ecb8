"""Score one reply without a run, and give it a reward for training."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.requests import Reply
from anchor_av.core.results import Finding, Response, Scorecard, Shown
from anchor_av.core.settings import Rules, validated
from anchor_av.parsing.markup import split_thinking
from anchor_av.scoring.scorecards import BaselineCache, ScoringOptions, score_response

# The end of a clip whose length is not known, and the scores that would rest on it.
_A_DAY = 86_400.0
_NEEDS_LENGTH = ("baseline_", "random_", "outside_shown")
_FALSE_CLAIMS = ("phantom_sound", "outside_shown")
_ARTICLES = frozenset(("a", "an", "the"))
_RULES = Rules()
_TARGETS = BaselineCache()


@dataclass(frozen=True)
class ScoredReply:
    """The scores of one reply.

    Attributes:
        reward: From 0 to 1. It is None if the item has no answer and no evidence to check.
        scores: By name, as `anchor export` has them. Those that do not apply are absent.
        finding: What its citations come to, such as `grounded` or `cites elsewhere`.
    """

    reward: float | None
    finding: Finding | None
    _work_out: Callable[[], dict[str, float]] = field(repr=False, compare=False)

    @cached_property
    def scores(self) -> dict[str, float]:
        # Only on demand, since the baseline at random takes as long as all the rest.
        return self._work_out()


def score_reply(
    item: Item,
    text: str,
    shown: Shown | Mapping[str, Any] | None = None,
    *,
    right: bool | None = None,
    rules: Rules = _RULES,
) -> ScoredReply:
    """Return the scores that a run without judges gives this reply, and its reward.

    It reads no file and calls no model.

    Args:
        shown: What the model was given, from `prompt` or from an exported row. Without it, only
            times are scored, on the clock of the media file.
        right: Your own verdict on an open answer. Without it, the reward needs the answer to have
            the words of the item's.
    """
    if not isinstance(item, Item) or not isinstance(text, str):
        raise SetupError("Give an Item, as `anchor_av.load` returns them, and the reply as text.")
    unknown_length = shown is None and item.segment is None
    if shown is None:
        shown = Shown(window=item.segment or (0.0, _A_DAY), recorded=False)
    elif not isinstance(shown, Shown):
        shown = validated(Shown, shown, "`shown`")
    text = split_thinking(text)[0]
    reply = Reply(status="answered" if text.strip() else "empty", text=text)
    response = Response(reply=reply, shown=shown)

    def scores() -> dict[str, float]:
        found = score_response(item, response, ScoringOptions(rules, targets=_TARGETS)).scores
        return {
            k: v for k, v in found.items() if not (unknown_length and k.startswith(_NEEDS_LENGTH))
        }

    card = score_response(item, response, ScoringOptions(rules, whole=False, targets=_TARGETS))
    if right is None and item.answer is not None and item.options:
        right = card.scores["correct"] == 1
    elif right is None and item.answer is not None:
        right = _words(card.final_answer or text) == _words(item.answer)
    return ScoredReply(_reward(card, right), card.finding, scores)


def _reward(card: Scorecard, right: bool | None) -> float | None:
    """Return the mean of a point for the answer and a point for the evidence, where each applies.

    Evidence earns nothing unless it is grounded, since any credit for a near miss can be had by
    citing widely. It then earns a half, and up to another half for how exactly it fits.
    """
    scores, parts = card.scores, [] if right is None else [float(right)]
    if "grounded" in scores:
        # A box at a moment where the reference has none passes unchecked, and must not pay.
        dodged = "baseline_box_iou" in scores and "box_iou" not in scores
        doubtful = dodged or any(map(scores.get, _FALSE_CLAIMS))
        fit = 0.0 if doubtful else scores.get("weakest_iou", 0.0)
        parts.append(0.0 if card.unparsed else scores["grounded"] * (1 + fit) / 2)
    return sum(parts) / len(parts) if parts else None


def _words(text: str) -> list[str]:
    words = re.findall(r"[-+]?\d+(?:[.,:/]\d+)*|\w+", text.casefold())
    return [word for word in words if word not in _ARTICLES] or words


def ground_truth_of(item: Item, shown: Shown, rules: Rules) -> str:
    """Return all that a reward needs, as the text of one column."""
    kept = {"id", "question", "options", "answer", "segment", "reference", "boxes"}
    fields = item.model_dump(mode="json", include=kept, exclude_defaults=True) | {"media": item.id}
    others = {"shown": shown, "rules": rules}
    dumped = {
        name: one.model_dump(mode="json", exclude_defaults=True) for name, one in others.items()
    }
    return json.dumps({"version": 1, "item": fields, **dumped})


@lru_cache(1024)
def _read(ground_truth: str) -> tuple[Item, Shown, Rules]:
    try:
        given = json.loads(ground_truth)
        return Item(**given["item"]), Shown(**given["shown"]), Rules(**given["rules"])
    except (ValueError, LookupError, TypeError):
        raise SetupError(
            "`ground_truth` is not as `anchor export --format grpo` or `verl` writes it."
        ) from None


def _scored(text: str, ground_truth: str) -> ScoredReply:
    item, shown, rules = _read(ground_truth)
    return score_reply(item, text, shown, rules=rules)


def trl_reward(
    completions: Sequence[Any], ground_truth: Sequence[str], **unused: object
) -> list[float | None]:
    """Return the reward of each completion. Give it to TRL's `GRPOTrainer` as `reward_funcs`.

    `ground_truth` is the column that `anchor export --format grpo` writes.
    """
    pairs = zip(completions, ground_truth, strict=True)
    return [_scored(_text_of(completion), truth).reward for completion, truth in pairs]


def _text_of(completion: Any) -> str:
    content = completion if isinstance(completion, str) else completion[-1].get("content") or ""
    return content if isinstance(content, str) else "".join(b.get("text") or "" for b in content)


def verl_reward(
    data_source: str,
    solution_str: str,
    ground_truth: str,
    extra_info: object = None,
    **unused: object,
) -> dict[str, float]:
    """Return one reply's reward as `score`, for verl's `custom_reward_function`.

    `ground_truth` is as `anchor export --format verl` writes it.
    """
    return {"score": _scored(solution_str, ground_truth).reward or 0.0}
