"""Forms: replies whose layout is fixed, and whose fields a local model fills in turn."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fixed:
    """Text that is written for the model."""

    text: str


@dataclass(frozen=True)
class Label:
    """Text that goes into the reply, unseen by the model."""

    text: str


@dataclass(frozen=True)
class Lead:
    """Text that is written for the model, and left out of the reply."""

    text: str


@dataclass(frozen=True)
class Ask:
    """A further question to the model, left out of the reply."""

    question: str


@dataclass(frozen=True)
class Prose:
    """The model's own words, up to a line break, any character of `stop`, or `max_tokens`."""

    max_tokens: int
    stop: str = ""


@dataclass(frozen=True)
class Pick:
    """One of `options`, chosen by the model.

    With `after`, the index chosen is at least the one chosen for the earlier pick of that `name`.
    Offer the ends of a range one step later than its starts, and it always runs forwards.
    """

    options: tuple[str, ...]
    name: str = ""
    after: str = ""


@dataclass(frozen=True)
class Weigh:
    """The likeliest of `options`; the reply also reports the probability of each."""

    options: tuple[str, ...]


@dataclass(frozen=True)
class Branch:
    """One of `options`, kept out of the reply, and then the form at the same place in `forms`."""

    options: tuple[str, ...]
    forms: tuple["Form", ...]


Form = tuple[Fixed | Label | Lead | Ask | Prose | Pick | Weigh | Branch, ...]
