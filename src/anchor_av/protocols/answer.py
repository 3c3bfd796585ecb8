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
    # As video benchmarks do: one request, whatever the length.
    chunks=False,
    note=(
        "The answer alone, with no evidence asked for. Frames are spread evenly over the whole "
        "clip, however long it is."
    ),
)
