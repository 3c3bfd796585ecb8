"""Free text in a reply."""

from anchor_av.building.replies import last_values, refuses
from anchor_av.driving.vocabulary import words

# What stands for the answer in our prompts, and what models write for none.
_NO_ANSWERS = ("", "text", "none", "n a", "unknown")


def own_words(reply: str, name: str) -> str | None:
    """What follows `Name:` on its line. None if that is nothing, a placeholder or a refusal."""
    said = " ".join(last_values(reply).get(name, "").split())
    return None if words(said) in _NO_ANSWERS or refuses(said) else said
