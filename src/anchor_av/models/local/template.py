"""A model's chat template: what it keeps of a message, and how it frames a reply."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from anchor_av.models.base import CallError

Block = dict[str, str]

_MARK = "Xyzzy"
_OPEN_THOUGHT = re.compile(r"<think>\s*$")
_ZERO_WIDTH_SPACE = "\u200b"


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def media_block(kind: str) -> Block:
    # Some templates look at the type, and others for a key of that name.
    return {"type": kind, kind: kind}


class ChatTemplate:
    """Templates are arbitrary programs, so all that is known here is found by running them."""

    def __init__(self, processor: Any, options: Mapping[str, Any]) -> None:
        self._processor = processor
        self._options = options
        self.tokenizer: Any = getattr(processor, "tokenizer", processor)
        self._controls = self._control_pattern()
        question = [text_block("Hello")]
        prompt = self._apply(question)
        before, _, after = self._apply(question, _MARK).partition(_MARK)

        # Some templates open the model's thinking for it, so that the reply has no opening tag.
        self.opens_thought = bool(_OPEN_THOUGHT.search(prompt))
        # Others leave the tag to the model, and have a switch that makes it answer at once.
        self.thinks = self.opens_thought or prompt != self._apply(question, enable_thinking=False)
        # What stands between the prompt and a direct answer: a space, say, or an empty thought.
        self.lead = before[len(prompt) :] if before.startswith(prompt) else ""
        if self.opens_thought and "</think>" not in self.lead:
            self.lead = "</think>\n\n"

        added = self.tokenizer.added_tokens_decoder
        self.control_ids = frozenset(
            index for index, token in added.items() if _is_control(token.content, token.special)
        )
        closing = self.tokenizer.encode(after, add_special_tokens=False)
        turn_end = next((index for index in closing if index in self.control_ids), None)
        ends = (turn_end, self.tokenizer.eos_token_id)
        # What a model in training is taught to end its reply with.
        self.turn_end: int | None = next((index for index in ends if index is not None), None)
        self.end_ids = frozenset(int(index) for index in ends if index is not None)

    def defuse(self, text: str) -> str:
        """Break up whatever spells a control token, invisibly, so that it is read as text.

        The tokenizer's own switch for this does not reach every processor, and some of them search
        the raw string for their placeholders.
        """
        return self._controls.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

    def keeps(self, kind: str) -> bool:
        """Whether an `image`, `video` or `audio` block leaves a mark in the prompt."""
        try:
            self.render([media_block(kind), text_block("Hello")])
        except Exception:
            # Templates refuse a block by raising whatever they like.
            return False
        return True

    def render(self, blocks: Sequence[Block]) -> str:
        """The prompt for one user message. Raises `CallError` if any block was left out."""
        prompt = self._apply(blocks)
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                kept = block["text"].strip() in prompt
            else:
                others = [*blocks[:index], *blocks[index + 1 :]] or [text_block("")]
                kept = self._apply(others) != prompt
            if not kept:
                raise CallError(
                    f"The model's chat template leaves out part {index + 1} of the message "
                    f"({block['type']}), so the model would answer without it. Send less, or fix "
                    "the template."
                )
        return prompt

    def next_turn(self, question: str) -> str:
        """What stands between the end of one answer and the start of the one to `question`."""
        dialogue = self._apply([text_block("Hello")], _MARK, self.defuse(question))
        return dialogue.partition(_MARK)[2] + self.lead

    def _apply(self, blocks: Sequence[Block], *later: str, **options: object) -> str:
        """A user's message, then `later` turns by the assistant and the user in alternation."""
        turns = [("user", blocks)]
        for index, text in enumerate(later):
            turns.append(("user" if index % 2 else "assistant", [text_block(text)]))
        # A text model's template would print a list of blocks as Python does.
        plain = self._processor is self.tokenizer
        messages = [
            {
                "role": role,
                "content": "".join(block["text"] for block in content) if plain else list(content),
            }
            for role, content in turns
        ]
        prompt: str = self._processor.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=turns[-1][0] == "user",
            **{**self._options, **options},
        )
        return prompt

    def _control_pattern(self) -> re.Pattern[str]:
        """Matches the first character of each control token, overlapping ones included."""
        added = self.tokenizer.added_tokens_decoder.values()
        tokens = {token.content for token in added if _is_control(token.content, token.special)}
        for kind in ("image", "video", "audio"):
            if placeholder := getattr(self._processor, f"{kind}_token", None):
                tokens.add(str(placeholder))
        return re.compile(f"(?={'|'.join(map(re.escape, sorted(tokens))) or '(?!)'}).", re.DOTALL)


def _is_control(token: str, special: bool) -> bool:
    # Tags such as <think> are often added without being marked special.
    return special or re.fullmatch(r"<.+>|\[.+\]", token) is not None
