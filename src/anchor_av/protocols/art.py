"""ART's protocols (Christop et al., EACL 2026): Yes or No, and a reply in the model's own words."""

from dataclasses import replace

from anchor_av.core.protocol import Protocol
from anchor_av.protocols.cues import answer_form

_OURS = "The prompts are our own wording, so these figures cannot be ranked against published ones."

# Frames are for a user's own video: ART has none.
_YES_NO = Protocol(
    name="art",
    prompt="art",
    form=answer_form,
    fps=2,
    max_frames=32,
    asks_evidence=False,
    asks_boxes=False,
    note=f"ART's Yes/No protocol: a reply is relevant if it is that word alone. {_OURS}",
    repeats=5,
    strata="task",
    marking="yes-no",
)
_DESCRIPTIVE = replace(
    _YES_NO,
    name="art-descriptive",
    prompt="art-descriptive",
    note=f"ART's descriptive protocol: judges decide what is relevant, and what is right. {_OURS}",
    repeats=1,
    marking="descriptive",
)

PROTOCOLS = (_YES_NO, _DESCRIPTIVE)
