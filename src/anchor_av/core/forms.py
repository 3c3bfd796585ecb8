"""Forms: replies whose layout is fixed, and whose fields a local model fills in turn."""

from dataclasses import dataclass

from anchor_av.core.digests import stored_as


@stored_as("Fixed", "text")
@dataclass(frozen=True)
class Fixed:
    """Text that is written for the model."""

    text: str


@stored_as("Label", "text")
@dataclass(frozen=True)
class Label:
    """Text that goes into the reply, unseen by the model."""

    text: str


@stored_as("Lead", "text")
@dataclass(frozen=True)
class Lead:
    """Text that is written for the model, and left out of the reply."""

    text: str


@stored_as("Ask", "question")
@dataclass(frozen=True)
class Ask:
    """A further question to the model, left out of the reply."""

    question: str


@stored_as("Prose", "max_tokens", "stop")
@dataclass(frozen=True)
class Prose:
    """The model's own words, up to a line break, any character of `stop`, or `max_tokens`."""

    max_tokens: int
    stop: str = ""


@stored_as("Pick", "options", "name", "after")
@dataclass(frozen=True)
class Pick:
    """One of `options`, chosen by the model.

    With `after`, the index chosen is at least the one chosen for the earlier pick of that `name`.
    Offer the ends of a range one step later than its starts, and it always runs forwards.
    """

    options: tuple[str, ...]
    name: str = ""
    after: str = ""


@stored_as("Weigh", "options")
@dataclass(frozen=True)
class Weigh:
    """The likeliest of `options`; the reply also reports the probability of each."""

    options: tuple[str, ...]


@stored_as("Branch", "options", "forms")
@dataclass(frozen=True)
class Branch:
    """One of `options`, kept out of the reply, and then the form at the same place in `forms`."""

    options: tuple[str, ...]
    forms: tuple["Form", ...]


Form = tuple[Fixed | Label | Lead | Ask | Prose | Pick | Weigh | Branch, ...]
