"""Whether a trial gave the same answer as the reply that it tests."""

import re

from anchor_av.core.items import Item
from anchor_av.core.protocol import Panel
from anchor_av.core.requests import Reply
from anchor_av.core.results import Case, Outcome
from anchor_av.scoring.answers import read_reply

_REFUSAL = re.compile(
    r"^(?:n ?a|unknown|unclear|uncertain|undetermined|no answer|no idea|not applicable)$"
    r"|\b(?:cannot|can ?not|can t|could ?n t|could not|unable to|impossible to|not possible to"
    r"|no way to)(?: \w+ly)?(?: be)? (?:tell|determine|answer|say|identif|know)"
    r"|\bi (?:do not|don t|cannot|can t|am unable to) (?:know|see|hear)\b"
    r"|\b(?:not enough|insufficient) (?:\w+ )?(?:information|evidence|context)\b"
)
_RESERVATION = re.compile(r"\b(?:(?<!sorry )(?<!apologize )but|though|although|however)\b")


def answer_in(item: Item, reply: Reply) -> str | None:
    """Return the answer as text, an option without its letter.

    None if it declines or gives none.
    """
    reading = read_reply(item, reply)
    if reading.choice is not None:
        return item.options[reading.choice]
    if reading.answer is None or declines(reading.answer):
        return None
    return reading.answer


def case_for(item: Item, original: str, reply: Reply) -> Case | None:
    """Return what a judge must decide: only open answers that differ in their words need one."""
    answer = None if item.options or reply.status == "failed" else answer_in(item, reply)
    if answer is None or _plain(answer) == _plain(original):
        return None
    return Case("correct", item.question, original, answer)


def outcome_of(item: Item, original: str, reply: Reply, panel: Panel) -> tuple[Outcome, str]:
    """Return the outcome, with the answer given or the reason for the failure."""
    if reply.status == "failed":
        return "failed", reply.reason
    answer = answer_in(item, reply)
    if answer is None:
        # A reply that was cut off or filtered says nothing about the evidence.
        if reply.status != "answered":
            return "failed", f"A trial's reply was {reply.status}."
        return "refused", (read_reply(item, reply).trace.final_answer or reply.text)
    if (case := case_for(item, original, reply)) is None:
        return ("changed" if item.options and answer != original else "same"), answer
    verdicts = panel(case)
    votes = [verdict.value for verdict in verdicts if verdict.value is not None]
    if votes:
        return ("same" if 2 * sum(votes) > len(votes) else "changed"), answer
    return "failed", verdicts[0].reason if verdicts else "Open answers need `anchor audit --judge`."


def declines(answer: str) -> bool:
    # An answer with a reservation ("a bird, though I cannot tell which") is still an answer.
    plain = _plain(answer)
    return bool(_REFUSAL.search(plain)) and not _RESERVATION.search(plain)


def _plain(text: str) -> str:
    # A sign or a decimal point is part of an answer; other punctuation is not.
    return " ".join(re.findall(r"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*|\w+", text.casefold()))
