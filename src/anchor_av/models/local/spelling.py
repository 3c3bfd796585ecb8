"""The tokens that spell a reply."""

from collections.abc import Sequence

from anchor_av.models.local.template import ChatTemplate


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
        """Each direct reply as the tokenizer would have split it in training."""
        return self._tokens([self._before + self._template.defuse(reply) for reply in replies])

    def spell_unfinished(self, reply: str) -> list[int]:
        """A space belongs to the word after it, so the model is left to write that too."""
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
