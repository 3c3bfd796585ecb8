"""ART's protocols (Christop et al., EACL 2026): Yes or No, and a reply in the model's own words."""

from dataclasses import replace

from anchor_av.running.protocols import ANSWER

_OURS = "The prompts are our own wording, so these figures cannot be ranked against published ones."

ART = replace(
    ANSWER,
    name="art",
    prompt="art",
    chunks=True,
    note=f"ART's Yes/No protocol: a reply is relevant if it is that word alone. {_OURS}",
    repeats=5,
    strata="task",
    marking="yes-no",
)
ART_DESCRIPTIVE = replace(
    ART,
    name="art-descriptive",
    prompt="art-descriptive",
    note=f"ART's descriptive protocol: judges decide what is relevant, and what is right. {_OURS}",
    repeats=1,
    marking="descriptive",
)
