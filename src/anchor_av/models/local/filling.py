"""Filling a form, one field at a time.

The state is the text so far, never a list of tokens. Each field tokenizes the whole of it again
with every option attached, so tokens may span the seams (" 1", "]\\n") just as they did in
training. The context takes back whatever tokens that changes.
"""

from collections.abc import Collection, Sequence

from anchor_av.core.forms import Ask, Branch, Fixed, Form, Label, Lead, Pick, Prose, Weigh
from anchor_av.models.base import CallError
from anchor_av.models.local.choices import Predict, pick, weigh
from anchor_av.models.local.endings import before_loop, has_words, tidy
from anchor_av.models.local.prefixes import shared_length
from anchor_av.models.local.sampling import Sampler
from anchor_av.models.local.spelling import Speller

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
        """The best token that is allowed, the prose with it, and whether that ends the field."""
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
    """The fixed text that a form starts with."""
    return form[0].text + _opening(form[1:]) if form and isinstance(form[0], Fixed) else ""


def _until(text: str, stop: str) -> tuple[str, bool]:
    for index, character in enumerate(text):
        if character in stop or character in _LINE_BREAKS:
            return text[:index], True
    return text, False
