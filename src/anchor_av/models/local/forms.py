"""Fill in a form one field at a time, choosing among token sequences.

The state is the text so far, never a list of tokens. Each field tokenizes the whole of it again
with every option attached, so tokens may span the seams (" 1", "]\n") just as they did in
training. The context takes back whatever tokens that changes.
"""

from collections.abc import Callable, Collection, Sequence

import torch

from anchor_av.core.requests import Ask, Branch, Fixed, Form, Label, Lead, Pick, Prose, Weigh
from anchor_av.models.base import CallError
from anchor_av.models.local.context import shared_length
from anchor_av.models.local.prompts import ChatTemplate
from anchor_av.models.local.sampling import Sampler, before_loop, has_words, tidy

# Log probabilities of the token that follows the given ones.
Predict = Callable[[Sequence[int]], torch.Tensor]
Paths = Sequence[Sequence[int]]


def pick(predict: Predict, paths: Paths, sampler: Sampler) -> int:
    """Return the index of the path that the model takes. It is consulted only where paths part."""
    alive = list(range(len(paths)))
    while len({tuple(paths[index]) for index in alive}) > 1:
        depth = shared_length(paths[index] for index in alive)
        branches = _branches(paths, alive, depth)
        weights = _branch_weights(predict(paths[alive[0]][:depth]), list(branches))
        alive = list(branches.values())[sampler.choose(weights)]
    return alive[0]


def weigh(predict: Predict, paths: Paths, start: int) -> list[float]:
    """Return each path's probability under the whole vocabulary, given their first `start` tokens.

    A path that begins another (1 and 10) does not count the other's share as its own.
    """
    probabilities = [0.0] * len(paths)

    def descend(alive: list[int], depth: int, reached: float) -> float:
        branches = _branches(paths, alive, depth)
        ending = branches.pop(None, [])
        below = 0.0
        if branches:
            after = predict(paths[next(iter(branches.values()))[0]][:depth])
            for token, group in branches.items():
                below += descend(group, depth + 1, reached * float(after[token].exp()))
        for index in ending:
            probabilities[index] = max(reached - below, 0.0)
        return reached if ending else below

    descend(list(range(len(paths))), start, 1.0)
    return probabilities


def _branches(paths: Paths, alive: Sequence[int], depth: int) -> dict[int | None, list[int]]:
    """Return paths by their token at `depth`; None holds those that have ended."""
    branches: dict[int | None, list[int]] = {}
    for index in alive:
        token = paths[index][depth] if depth < len(paths[index]) else None
        branches.setdefault(token, []).append(index)
    return branches


def _branch_weights(after: torch.Tensor, tokens: Sequence[int | None]) -> torch.Tensor:
    # To end is to write anything that continues no path.
    going_on = after[[token for token in tokens if token is not None]].exp().sum()
    ending = (1 - going_on).clamp(min=0).log()
    return torch.stack([ending if token is None else after[token] for token in tokens])


class Speller:
    """Converts between text and the tokens that follow one prompt.

    Some tokenizers add or drop a space at the start of a string, so both directions work behind
    the prompt's last token.
    """

    def __init__(self, template: ChatTemplate, prompt: Sequence[int]) -> None:
        self._template = template
        self._tokenizer = template.tokenizer
        self._vocabulary_size = len(self._tokenizer)
        self._last_token = prompt[-1]
        self._last_text = self._decode([self._last_token])
        [self._anchor] = self._encode([self._last_text])
        self._before = template.lead

    def follow_up(self, answer: str, question: str) -> None:
        """End the turn with `answer`. From here on, replies are those to `question`."""
        self._before += self._template.defuse(answer) + self._template.next_turn(question)

    def spell(self, replies: Sequence[str]) -> list[list[int]]:
        """Return each direct reply as the tokenizer would have split it in training."""
        return self._tokens([self._before + self._template.defuse(reply) for reply in replies])

    def spell_unfinished(self, reply: str) -> list[int]:
        # A space belongs to the word after it, so the model is left to write that too.
        return self._tokens([(self._before + self._template.defuse(reply)).rstrip(" ")])[0]

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        joined = self._encode([self._last_text + text for text in texts])
        start = len(self._anchor)
        return [
            tokens[start:] if tokens[:start] == self._anchor else self._encode([text])[0]
            for text, tokens in zip(texts, joined, strict=True)
        ]

    def read(self, tokens: Sequence[int]) -> str:
        return self._decode([self._last_token, *tokens])[len(self._last_text) :]

    def is_text(self, token: int) -> bool:
        # Output layers are often padded beyond the tokenizer's vocabulary.
        return token < self._vocabulary_size and token not in self._template.control_ids

    def _encode(self, texts: list[str]) -> list[list[int]]:
        tokens: list[list[int]] = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        return tokens

    def _decode(self, tokens: list[int]) -> str:
        text: str = self._tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        return text


_LINE_BREAKS = "\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
# Enough for a space and all but the last byte of a character that has no token of its own.
_MAX_WORDLESS_TOKENS = 4


class Filler:
    """Fills one form. `text` and `probabilities` hold the result."""

    def __init__(
        self, predict: Predict, speller: Speller, sampler: Sampler, end_ids: Collection[int]
    ) -> None:
        self._predict = predict
        self._speller = speller
        self._sampler = sampler
        self._end_ids = end_ids
        self._picked: dict[str, int] = {}
        # The model's current turn, as the model sees it.
        self._turn = ""
        self.text = ""
        self.probabilities: dict[str, float] | None = None

    def fill(self, form: Form) -> None:
        while form:
            field, form = form[0], form[1:]
            match field:
                case Fixed():
                    self._say(field.text)
                case Label():
                    self.text += field.text
                case Lead():
                    self._turn += field.text
                case Ask():
                    self._speller.follow_up(self._turn, field.question)
                    self._turn = ""
                case Prose():
                    self._write(field)
                case Weigh():
                    self._weigh(field)
                case Pick():
                    self._pick(field, form)
                case Branch():
                    index = pick(self._predict, self._paths(field.options), self._sampler)
                    self._turn += field.options[index]
                    form = field.forms[index] + form

    def _say(self, text: str) -> None:
        self._turn += text
        self.text += text

    def _pick(self, field: Pick, rest: Form) -> None:
        lowest = self._picked.get(field.after, 0) if field.after else 0
        options = field.options[lowest:]
        if not options:
            raise CallError("The form has a pick with no option left to choose.")
        # What comes next tells "50," from "500,".
        texts = [option + _opening(rest) for option in options]
        index = pick(self._predict, self._paths(texts), self._sampler)
        self._say(options[index])
        self._picked[field.name] = lowest + index

    def _weigh(self, field: Weigh) -> None:
        if not field.options:
            raise CallError("The form has a field to weigh with no options.")
        written, *paths = self._paths(["", *field.options])
        weights = weigh(self._predict, paths, shared_length([written, *paths]))
        self.probabilities = dict(zip(field.options, weights, strict=True))
        self._say(field.options[weights.index(max(weights))])

    def _write(self, field: Prose) -> None:
        opening = self._speller.spell_unfinished(self._turn)
        tokens: list[int] = []
        for _ in range(max(field.max_tokens, 1)):
            token, prose, ended = self._next_word_piece(opening, tokens, field)
            tokens.append(token)
            if (unlooped := before_loop(prose)) is not None and has_words(unlooped):
                prose, ended = unlooped.rstrip(",;:"), True
            if ended:
                break
        else:
            prose = tidy(prose)
        self._say(prose.strip() if self._turn[-1:] in ("", " ") else prose.rstrip())

    def _next_word_piece(
        self, opening: list[int], tokens: list[int], field: Prose
    ) -> tuple[int, str, bool]:
        """Return the best token that is allowed, the prose with it, and whether that ends the
        field.
        """
        scores = self._sampler.scores(self._predict(opening + tokens))
        may_wait = len(tokens) < min(_MAX_WORDLESS_TOKENS, field.max_tokens - 1)
        for token in scores.argsort(descending=True, stable=True).tolist():
            if token in self._end_ids:
                prose, ended = self._speller.read(tokens), True
            elif self._speller.is_text(token):
                prose, ended = _until(self._speller.read([*tokens, token]), field.stop)
            else:
                continue
            if has_words(prose) or (may_wait and not ended):
                return token, prose, ended
        raise CallError("The model has no token that this field of the form allows.")

    def _paths(self, endings: Sequence[str]) -> list[list[int]]:
        return self._speller.spell([self._turn + ending for ending in endings])


def _opening(form: Form) -> str:
    """Return the fixed text that a form starts with."""
    return form[0].text + _opening(form[1:]) if form and isinstance(form[0], Fixed) else ""


def _until(text: str, stop: str) -> tuple[str, bool]:
    for index, character in enumerate(text):
        if character in stop or character in _LINE_BREAKS:
            return text[:index], True
    return text, False
