"""The default protocol: times, boxes and quotes, so that all evidence can be checked."""

from functools import partial

from anchor_av.core.protocol import Protocol
from anchor_av.protocols.cues import cue_form

GROUNDED = Protocol(
    name="grounded",
    prompt="grounded",
    form=partial(cue_form, quotes=True),
    fps=2,
    max_frames=32,
    asks_evidence=True,
    asks_boxes=True,
    note=(
        "This toolkit's own protocol: ANCHOR's outline of cues, with boxes and quotes added. The "
        "facets follow ANCHOR's scales in our own wording. These figures cannot be ranked against "
        "published ones."
    ),
)
