"""The answer alone: the cheapest way to measure accuracy, with nothing to ground or audit."""

from anchor_av.core.protocol import Protocol
from anchor_av.protocols.cues import answer_form

ANSWER = Protocol(
    name="answer",
    prompt="answer",
    form=answer_form,
    fps=2,
    max_frames=32,
    asks_evidence=False,
    asks_boxes=False,
    note="The answer alone, with no evidence asked for.",
)
