"""Work out what a task would send, without decoding anything."""

import math
from collections.abc import Iterator, Mapping, Sequence

from anchor_av.core.geometry import Size
from anchor_av.core.protocol import Protocol
from anchor_av.core.spans import Span
from anchor_av.models.base import Model
from anchor_av.running.asking import unanswered
from anchor_av.running.conversation import is_blind
from anchor_av.running.estimates import LONG_REPLY_TOKENS, SHORT_REPLY_TOKENS
from anchor_av.running.limits import WAV_BYTES_PER_SECOND, RequestSize
from anchor_av.running.planning import Task
from anchor_av.running.presenting import chunk_windows, frame_count, goes_as_video, is_chunked
from anchor_av.running.prompts import Prompts
from anchor_av.running.runner import Runner

_NOTES_BYTES = 4 * LONG_REPLY_TOKENS
_LABEL_BYTES = len("Frame at 12.25s:")
_LEAD_BYTES = 130
# Steady talk, with its times.
_TRANSCRIPT_BYTES_PER_SECOND = 18
_LINE_TIMES_BYTES = 20
# Measured on real footage, as JPEG and as H.264 whose frames are far apart.
_BYTES_PER_PIXEL = 0.2


class Forecast:
    def __init__(self, protocol: Protocol, prompts: Prompts) -> None:
        self._protocol = protocol
        self._prompts = prompts
        self._demands: dict[object, int] = {}

    @property
    def reply_tokens(self) -> int:
        return LONG_REPLY_TOKENS if self._protocol.asks_evidence else SHORT_REPLY_TOKENS

    def estimate(
        self,
        runner: Runner,
        tasks: Sequence[Task],
        models: Mapping[str, Model],
        transcribers: Mapping[str, Model],
        role: str = "answers",
    ) -> list[Task]:
        """Add the tasks that have no reply yet to a dry run's estimate, and return them."""
        estimator, wanted = runner.estimator, unanswered(tasks, runner.store.statuses())
        estimator.stored += len({task.response_key for task in tasks}) - len(wanted)
        estimator.reply_tokens = self.reply_tokens
        for model in models.values():
            estimator.of(model, role)
        for task in wanted:
            model = models[task.model]
            repeated = task.repeat and model.profile.deterministic
            for size, output in () if repeated else self._requests(task):
                estimator.add_answer(model, role, task.item.id, size, output)
        sounds = {(transcribers[t.model], key): s for t in wanted for key, s in _transcribed(t)}
        for (transcriber, _), seconds in sounds.items():
            estimator.add_transcript(transcriber, seconds)
        return wanted

    def _requests(self, task: Task) -> Iterator[tuple[RequestSize, int]]:
        """Yield the size of each request, and the tokens that its reply is taken to have."""
        window, last = task.view.window, RequestSize(_LEAD_BYTES)
        if not is_blind(task) and is_chunked(window, task.setup):
            for number, part in enumerate(chunk_windows(window, task.setup)):
                size = _add_media(RequestSize(), task, part)
                size.text_bytes += self._demand(task, "chunk") + (_NOTES_BYTES if number else 0)
                yield size, LONG_REPLY_TOKENS
                last.text_bytes += _NOTES_BYTES + _words(task, part)
        elif not is_blind(task):
            last = _add_media(RequestSize(), task, window)
        if task.example:
            _add_media(last, task.example, task.example.view.window)
        last.text_bytes += self._demand(task, self._protocol.template_name)
        yield last, self.reply_tokens

    def _demand(self, task: Task, template: str) -> int:
        item, boxes = task.item, task.setup.boxes if task.view.pictures else None
        key = (template, boxes, bool(item.options))
        if key not in self._demands:
            values = {"number": 1, "total": 1, "previous": "", "still": False, "size": (512, 512)}
            options = [""] if item.options else []
            text = self._prompts.render(
                template, **values, question="", options=options, boxes=boxes
            )
            self._demands[key] = len(text.encode())
        question = "" if item.question_in_media else item.question
        return self._demands[key] + len("\nA. ".join([question, *item.options]).encode())


def _transcribed(task: Task) -> Iterator[tuple[object, float]]:
    """Yield each stretch of sound that would go to the transcriber, as a key and a length."""
    for each in filter(None, (task, task.example)):
        view = each.view
        if view.sound and each.setup.sound == "transcript":
            silenced = view.mask and (view.mask.sound, view.mask.keep)
            for start, end in chunk_windows(view.window, each.setup):
                yield (each.source.digest, start, end, view.soundtrack, silenced), end - start


def _add_media(size: RequestSize, task: Task, window: Span) -> RequestSize:
    seconds = window[1] - window[0]
    size.text_bytes += _LEAD_BYTES + _words(task, window)
    if task.view.pictures and task.source.info.size:
        frames = frame_count(window, task.setup)
        size.picture_size = _shrunk(task.source.info.size, task.setup.max_side)
        size_bytes = frames * math.prod(size.picture_size) * _BYTES_PER_PIXEL
        if goes_as_video(task):
            size.video_frames += frames
            size.video_bytes += size_bytes
        else:
            size.pictures += frames
            size.media_bytes += size_bytes
            size.text_bytes += frames * _LABEL_BYTES
    if task.view.sound and task.setup.sound == "native":
        size.sound_seconds += seconds
        if not (goes_as_video(task) and task.setup.sound_in_video):
            size.media_bytes += seconds * WAV_BYTES_PER_SECOND
    return size


def _words(task: Task, window: Span) -> int:
    start, end = window
    if not task.view.sound:
        return 0
    if task.setup.sound == "transcript":
        return round((end - start) * _TRANSCRIPT_BYTES_PER_SECOND)
    lines = (line for line in task.subtitles if line.start < end and line.end > start)
    return sum(len(line.text.encode()) + _LINE_TIMES_BYTES for line in lines)


def _shrunk(size: Size, max_side: int) -> Size:
    scale = min(1, max_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
