"""What a template is, and what it draws with.

A template has one slot, `{choice}`, that decides the answer. It draws two values for that slot,
and for each a scene in which that value is true and the other false. Each question is asked of each
scene, so neither the question alone nor the recordings alone say anything about the answer.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal, TypeVar

from anchor_av.benchmarks.art.synth.bank import Bank, Recording

Value = TypeVar("Value")
Change = Literal["sped up", "slowed down", "played backwards"]
Trait = Literal["source", "name", "speaker", "gender", "accent", "language", "about"]

_NEAREST = 3


class DeadEndError(Exception):
    """Nothing in the bank goes with what has been drawn so far."""


@dataclass(frozen=True)
class Part:
    """A recording as it is played: changed, or with a background behind it."""

    clip: Recording
    change: Change | None = None
    behind: Recording | None = None


@dataclass(frozen=True)
class DrawnQuestion:
    """Two values of `{choice}`, each with the scene that makes it true, and the other slots."""

    scenes: Mapping[str, Sequence[Recording | Part]]
    slots: Mapping[str, str] = field(default_factory=dict)


class BankSampler:
    """A bank and seeded chance. Any draw may raise `DeadEndError`."""

    def __init__(self, bank: Bank, chance: Random) -> None:
        self.bank = bank
        self._chance = chance

    def some(self, among: Iterable[Value], count: int) -> list[Value]:
        values = list(among)
        if len(values) < count:
            raise DeadEndError
        return self._chance.sample(values, count)

    def one(self, among: Iterable[Value]) -> Value:
        return self.some(among, 1)[0]

    def shuffled(self, *values: Value) -> list[Value]:
        return self.some(values, len(values))

    def unlike(self, among: Iterable[Recording], trait: Trait, count: int = 2) -> list[Recording]:
        """Return clips whose trait is known and differs.

        A rare value is as likely as a common one.
        """
        groups: dict[str, list[Recording]] = {}
        for clip in among:
            if value := getattr(clip, trait):
                groups.setdefault(value, []).append(clip)
        return [self.one(group) for group in self.some(groups.values(), count)]

    def as_long_as(self, model: Recording, among: Iterable[Recording]) -> Recording:
        """Return speech with other words, but about as many letters, so that its length
        is no clue.
        """
        others = [clip for clip in among if not same_words(clip, model)]
        others = self.shuffled(*others)
        others.sort(key=lambda clip: abs(len(clip.text) - len(model.text)))
        return self.one(others[:_NEAREST])


@dataclass(frozen=True)
class Template:
    """`name` is the task's code and a number. `needs` tells a user what the bank must hold."""

    name: str
    question: str
    needs: str
    plan: Callable[[BankSampler], DrawnQuestion]

    @property
    def task(self) -> str:
        return self.name.partition("_")[0]

    def draw(self, bank: Bank, key: str, tries: int) -> DrawnQuestion | None:
        """Return None if every try comes to a dead end."""
        stage = BankSampler(bank, Random(f"{self.name} {key}"))
        for _ in range(tries):
            try:
                return self.plan(stage)
            except DeadEndError:
                continue
        return None


def template(
    name: str, question: str, needs: str
) -> Callable[[Callable[[BankSampler], DrawnQuestion]], Template]:
    return lambda plan: Template(name, question, needs, plan)


def either_order(
    right: Recording | Part, wrong: Recording | Part, after: Recording | None = None, **slots: str
) -> DrawnQuestion:
    # For a question that asks for the place of `right`.
    if after is None:
        return DrawnQuestion({"first": [right, wrong], "second": [wrong, right]}, slots)
    return DrawnQuestion({"second": [after, right, wrong], "third": [after, wrong, right]}, slots)


def same_words(first: Recording, second: Recording) -> bool:
    return _letters(first.text) == _letters(second.text)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
