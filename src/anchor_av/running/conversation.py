"""Asking one question: in one request or, for a long clip, part by part."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from anchor_av.core import spans
from anchor_av.core.geometry import Size
from anchor_av.core.items import Line
from anchor_av.core.protocol import Outline, Protocol
from anchor_av.core.requests import Form, Part, Picture, Prose, Reply, Request, Sound, Video
from anchor_av.core.results import Chunk, Response, Shown
from anchor_av.core.spans import Span
from anchor_av.core.views import Paint, View
from anchor_av.parsing.choices import lettered_options
from anchor_av.running.audio import Hearing
from anchor_av.running.planning import Task
from anchor_av.running.presenting import (
    Presentation,
    Presenter,
    SentFrame,
    chunk_windows,
    frames_wanted,
    goes_as_video,
    is_chunked,
)
from anchor_av.running.prompts import Prompts
from anchor_av.running.protocols import answer_form, cue_form

# Left to run on, a model that needs guiding loops until its tokens are spent.
_GUIDED_NOTES: Form = (Prose(96),)


@dataclass(frozen=True)
class RequestContext:
    """What an exchange works with."""

    protocol: Protocol
    prompts: Prompts
    presenter: Presenter
    send: Callable[[Request], Reply]


class _Lines(tuple[str, ...]):
    """Texts that a template can loop over, or print one to a line."""

    def __str__(self) -> str:
        return "\n".join(self)


def is_blind(task: Task) -> bool:
    return not task.view.pictures and (not task.view.sound or task.setup.sound == "none")


class Conversation:
    """The requests of one task. Only here are media times turned into the model's times."""

    def __init__(self, task: Task, means: RequestContext) -> None:
        self._means = means
        self._task = task
        self._origin = task.origin
        self._still = task.source.info.kind == "image"
        self._boxes = task.setup.boxes if task.view.pictures else None
        self._options = lettered_options(task.item.options)
        # By window, without the pictures and recordings, which a long clip has too many of to keep.
        self._shown: dict[Span, Presentation] = {}
        self._chunks: list[Chunk] = []

    def run(self) -> Response:
        """Ask the question. After a `MediaError` or a wait for a batch, it goes on from there."""
        if is_blind(self._task):
            # Not even the clip's length is told.
            return self._conclude([], self._means.prompts.render("blind"))
        if is_chunked(self._task.view.window, self._task.setup):
            return self._in_chunks()
        return self._conclude(*self.present(self._task.view.window))

    def as_example(self) -> list[Part]:
        """Return the task with its answer, to go before another."""
        media, lead = self.present(self._task.view.window)
        item = self._task.item
        answer = (
            self._options[item.options.index(item.answer or "")] if item.options else item.answer
        )
        texts = self._means.prompts.render_blocks(
            "example", **self._values(), lead=lead, answer=answer
        )
        return [texts["before"], *media, texts["after"]]

    def _in_chunks(self) -> Response:
        # Notes on each part, written with the previous part's notes, then an answer from all.
        windows = chunk_windows(self._task.view.window, self._task.setup)
        for number, window in list(enumerate(windows, start=1))[len(self._chunks) :]:
            media, lead = self.present(window)
            previous = self._chunks[-1].reply.text if self._chunks else ""
            demand = self._demand("chunk", number=number, total=len(windows), previous=previous)
            prompt, reply = self._send(media, f"{lead}\n\n{demand}", _GUIDED_NOTES)
            self._chunks.append(Chunk(window=window, prompt=prompt, reply=reply))
            # A part may hold nothing worth noting. Notes that were lost are another matter.
            if reply.status in ("failed", "blocked") or (
                reply.status == "truncated" and not reply.text
            ):
                reason = f"Part {number} of {len(windows)}: {reply.reason}"
                return self._response(Reply(status=reply.status, reason=reason), prompt="")
        lead = self._means.prompts.render(
            "notes",
            **self._timed(self._task.view.window),
            parts=[
                self._timed(c.window) | {"notes": c.reply.text or "(none)"} for c in self._chunks
            ],
            transcript=self._lines(line for heard in self._heard for line in heard.transcript),
        )
        return self._conclude([], lead)

    def present(self, window: Span) -> tuple[list[Part], str]:
        """Return the media of one stretch, and the words that introduce it."""
        shown = self._means.presenter.present(self._task, window)
        sight, hearing = shown.sent_frames, shown.hearing
        self._record(window, shown)
        media: list[Part] = [shown.video] if shown.video else []
        for frame in () if shown.video else sight:
            seconds = round(frame.label_seconds - self._origin, 2)
            if not self._still:
                media.append(f"Frame at {seconds}s:")
            media.append(Picture(frame.jpeg, seconds))
        if hearing.recording:
            media.append(hearing.recording)
        lead = self._means.prompts.render(
            "media",
            **self._timed(window),
            still=self._still and bool(sight),
            frames=len(sight),
            video=shown.video is not None,
            recording=hearing.recording is not None,
            sound=hearing.delivery,
            transcript=self._lines(hearing.transcript),
        )
        return media, lead

    def _record(self, window: Span, shown: Presentation) -> None:
        sent_frames = [replace(frame, jpeg=b"") for frame in shown.sent_frames]
        self._shown[window] = Presentation(sent_frames, replace(shown.hearing, recording=None))

    @property
    def _seen(self) -> list[SentFrame]:
        return [frame for shown in self._shown.values() for frame in shown.sent_frames]

    @property
    def _heard(self) -> list[Hearing]:
        return [shown.hearing for shown in self._shown.values()]

    def _conclude(self, media: list[Part], lead: str) -> Response:
        protocol = self._means.protocol
        if self._task.example:
            media = [*Conversation(self._task.example, self._means).as_example(), *media]
        if self._task.setup.guided:
            # A small model that is shown the outline copies its placeholders.
            opening, form = (protocol.form or _usual_form(protocol))(self._outline())
            question = self._demand("question")
            demand = opening if opening.startswith(question) else f"{question}\n\n{opening}"
        else:
            demand, form = self._demand(protocol.template_name), ()
        prompt, reply = self._send(media, f"{lead}\n\n{demand}", form)
        return self._response(reply, prompt)

    def _outline(self) -> Outline:
        start, end = self._task.view.window
        return Outline(
            window=None
            if self._still or not self._heard
            else (start - self._origin, end - self._origin),
            frame_seconds=tuple(frame.label_seconds - self._origin for frame in self._seen),
            frame_size=self._size,
            boxes=self._boxes,
            options=self._options,
            questions=self._means.prompts.render_blocks("guided", **self._values()),
        )

    def _demand(self, template: str, **values: object) -> str:
        return self._means.prompts.render(template, **self._values(), **values)

    def _values(self) -> dict[str, Any]:
        item = self._task.item
        return {
            "question": None if item.question_in_media else item.question,
            "options": _Lines(self._options),
            "still": self._still,
            "boxes": self._boxes,
            "size": self._size,
        }

    def _send(self, media: list[Part], text: str, form: Form) -> tuple[str, Reply]:
        # Media first and the question last, so that a provider's prefix cache can hit.
        form = form if self._task.setup.guided else ()
        request = Request((*media, text), form, len(media), self._task.source.digest)
        return readable(request), self._means.send(request)

    def _response(self, reply: Reply, prompt: str) -> Response:
        view = self._task.view
        paints = tuple(frame.paint for frame in self._seen)
        painted = any(paint != Paint() for paint in paints)
        muted = tuple(spans.merge(span for heard in self._heard for span in heard.muted))
        shown = Shown(
            window=view.window,
            clock_origin=self._origin,
            frame_seconds=tuple(frame.seconds for frame in self._seen),
            paints=paints if painted else (),
            frame_size=self._size,
            frames_wanted=sum(
                frames_wanted(w, self._task.setup) for w in self._shown if view.pictures
            ),
            as_video=goes_as_video(self._task) and bool(self._seen),
            changed_by=self._task.change.name if self._task.change else None,
            sound=self._heard[0].delivery if self._heard else "none",
            muted=muted,
            soundtrack=view.soundtrack,
            missed=bool(view.outlines or view.mask) and not _touches(view, paints, muted),
            audible=tuple(spans.merge(span for heard in self._heard for span in heard.audible)),
            transcript=tuple(line for heard in self._heard for line in heard.transcript),
            boxes=self._boxes,
            options=self._task.item.options,
            example=view.example,
            guided=self._task.setup.guided,
            prompt=prompt,
        )
        return Response(reply=reply, shown=shown, chunks=tuple(self._chunks))

    @property
    def _size(self) -> Size | None:
        return next((g.size for shown in self._shown.values() for g in shown.sent_frames), None)

    def _timed(self, window: Span) -> dict[str, Any]:
        return {"start": window[0] - self._origin, "end": window[1] - self._origin}

    def _lines(self, lines: Iterable[Line]) -> list[dict[str, Any]]:
        return [self._timed((line.start, line.end)) | {"text": line.text} for line in lines]


def _usual_form(protocol: Protocol) -> Callable[[Outline], tuple[str, Form]]:
    return partial(cue_form, quotes=True) if protocol.asks_evidence else answer_form


def _touches(view: View, paints: Iterable[Paint], muted: Iterable[Span]) -> bool:
    """Return whether any outline or masked region lies on a frame or a sound that was sent."""
    if any(paint.outlined or paint.hidden or paint.kept for paint in paints):
        return True
    if view.mask is None or (view.mask.keep and view.mask.regions):
        return False
    return bool(view.mask.sound and muted)


def readable(request: Request) -> str:
    """Return the request's text, with a marker where each picture or recording stood."""
    markers = {Picture: "[picture]", Sound: "[sound]", Video: "[video]"}
    return "\n".join(
        part if isinstance(part, str) else markers[type(part)] for part in request.parts
    )
