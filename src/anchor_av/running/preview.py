"""The request that a task would send, made by a run's own code and not sent."""

from collections.abc import Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any

from PIL import Image

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.requests import Part, Picture, Reply, Request, Sound
from anchor_av.core.results import Shown
from anchor_av.media.sound import Samples, decode_wav
from anchor_av.models.base import Model
from anchor_av.running.audio import Listener
from anchor_av.running.conversation import Conversation, RequestContext
from anchor_av.running.planning import Task
from anchor_av.running.presenting import Presenter, goes_as_video, is_chunked
from anchor_av.running.runner import Runner


@dataclass(frozen=True)
class Prompt:
    """What a model is sent about one item.

    Attributes:
        parts: Texts, pictures and sounds in order, as a model's `Request` has them.
        shown: The record of them, which `score_reply` takes.
        messages: The same as a chat for transformers, with a block for each picture and sound.
        images: The frames, as Pillow images in the order of their blocks.
        sounds: The recordings, as mono samples at 16 kHz.
    """

    parts: tuple[Part, ...]
    shown: Shown

    @property
    def messages(self) -> list[dict[str, Any]]:
        blocks: list[dict[str, str]] = []
        for part in self.parts:
            if not isinstance(part, str):
                blocks.append({"type": "image" if isinstance(part, Picture) else "audio"})
            elif blocks and "text" in blocks[-1]:
                blocks[-1]["text"] += f"\n{part}"
            else:
                blocks.append({"type": "text", "text": part})
        return [{"role": "user", "content": blocks}]

    @property
    def images(self) -> list[Image.Image]:
        return [Image.open(BytesIO(part.jpeg)) for part in self.parts if isinstance(part, Picture)]

    @property
    def sounds(self) -> list[Samples]:
        return [decode_wav(part.wav) for part in self.parts if isinstance(part, Sound)]


class Previewer:
    """Makes the prompts of tasks. Only the `transcribers` are called, by the model each serves."""

    def __init__(
        self, runner: Runner, protocol: Protocol, transcribers: Mapping[str, Model]
    ) -> None:
        listener = Listener(runner.caller, transcribers, runner.media)
        self._means = (protocol, runner.prompts, Presenter(listener, runner.store.scratch))

    def prompt(self, task: Task) -> Prompt:
        """Return the prompt, or raise `SetupError` if the task is not one plain message."""
        if is_chunked(task.view.window, task.setup):
            raise SetupError(
                "Its clip is read in parts, over several requests. Raise --chunk-seconds."
            )
        if goes_as_video(task):
            raise SetupError("Its clip goes as a video file. Give --video frames.")
        if task.setup.guided:
            raise SetupError("The model fills in a form, field by field. Give --no-guided.")
        sent: list[Request] = []

        def keep(request: Request) -> Reply:
            sent.append(request)
            return Reply(status="empty")

        shown = Conversation(task, RequestContext(*self._means, keep)).run().shown
        assert shown is not None
        return Prompt(sent[0].parts, shown)
