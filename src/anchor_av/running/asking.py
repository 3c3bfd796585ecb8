"""Asking a run's tasks: video by video, with decoding a little ahead of the requests."""

import threading
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.requests import Reply, Request
from anchor_av.core.results import Response
from anchor_av.media.reader import FrameSpec, MediaReader, Stretch
from anchor_av.models.base import Model
from anchor_av.running.audio import Listener
from anchor_av.running.calls import Caller
from anchor_av.running.conversation import Conversation, RequestContext
from anchor_av.running.planning import Task
from anchor_av.running.presenting import (
    Presenter,
    chunk_windows,
    frame_count,
    frame_spec_of,
    goes_as_video,
    is_chunked,
    stretch_of,
)
from anchor_av.running.progress import log
from anchor_av.running.prompts import Prompts
from anchor_av.running.threads import Errand

_VIDEOS_AHEAD = 4
# After so many failures in a row on one video, its other questions wait for the other videos'.
_FAILURES_TO_POSTPONE = 2


class Asker:
    """Puts tasks to models by one protocol. `transcribers` go by the model that each serves."""

    def __init__(
        self,
        models: Mapping[str, Model],
        transcribers: Mapping[str, Model],
        protocol: Protocol,
        prompts: Prompts,
        caller: Caller,
        media_reader: MediaReader,
    ) -> None:
        self.models = models
        self.prompts = prompts
        self.caller = caller
        self._protocol = protocol
        self._media_reader = media_reader
        self._transcribers = set(transcribers.values())
        self._breadths = {
            name: max(model.breadth, transcribers.get(name, model).breadth)
            for name, model in models.items()
        }
        self._presenter = Presenter(
            Listener(caller, transcribers, media_reader), caller.store.scratch
        )
        # Those that wait for a batch go on from the part that they have reached.
        self._under_way: dict[int, Conversation] = {}

    def ask_all(self, tasks: Sequence[Task]) -> None:
        """Ask what has no delivered response yet, and store each response as it arrives."""
        store = self.caller.store
        statuses = store.statuses()
        wanted = unanswered(tasks, statuses)
        if stored := len({task.response_key for task in tasks}) - len(wanted):
            log.info("Replies already stored: %d of %d.", stored, stored + len(wanted))
        tried = {
            t.response_key
            for t in wanted
            if t.response_key in statuses and store.response(t.response_key).shown
        }
        wanted = _untried_first(wanted, tried)
        videos, ahead = _by_video(wanted), Lookahead(wanted, self._media_reader)
        askers = Counter((task.asking, task.showing) for task in wanted)
        failures: Counter[tuple[str, str]] = Counter()
        postponed: list[tuple[Model, Errand[Task]]] = []

        def work(errand: Errand[Task]) -> None:
            task = errand.job
            if not self.caller.given_up(self.models[task.model]):
                ahead.reach(task.source.digest)
            shared = askers[task.asking, task.showing] > 1
            response, place = self.ask(task, shared=shared), (task.model, errand.topic)
            store.add_responses({task.response_key: response})
            failures[place] = failures[place] + 1 if response.reply.status == "failed" else 0

        def work_or_postpone(errand: Errand[Task]) -> None:
            # Many failures in a row stop a model, though the fault may be with this video alone.
            model = self.models[errand.job.model]
            failing = failures[errand.job.model, errand.topic] >= _FAILURES_TO_POSTPONE
            if failing and not (model.profile.local or self.caller.given_up(model)):
                postponed.append((model, errand))
            else:
                work(errand)

        jobs = [
            (self.models[task.model], Errand(task, video, self._breadths[task.model]))
            for video, own in videos.items()
            for task in own
        ]
        self.caller.run("Asking", jobs, work_or_postpone)
        self.caller.run("Asking", postponed, work)
        for transcriber in self._transcribers:
            # Judging can take hours, and has other uses for a GPU.
            if transcriber.profile.local:
                transcriber.close()

    def ask(self, task: Task, *, shared: bool = False) -> Response:
        # `shared` says that the model is asked something else about the same media.
        model = self.models[task.model]
        if reason := self.caller.given_up(model):
            return self.caller.store.failure(task.response_key, reason)

        def send(request: Request) -> Reply:
            # Marking an opening for a provider's cache costs extra, and pays only if it is reused.
            request = request if shared else replace(request, shared=0)
            return self.caller.call(model, request, repeat=task.repeat)

        exchange = Conversation(
            task, RequestContext(self._protocol, self.prompts, self._presenter, send)
        )
        try:
            response = self._under_way.setdefault(id(task), exchange).run()
        except MediaError as error:
            response = Response(reply=Reply(status="failed", reason=str(error)))
        del self._under_way[id(task)]
        return response


def refuse_unanswerable(tasks: Iterable[Task], models: Mapping[str, Model]) -> None:
    """Raise `SetupError` for a task that cannot be shown as asked, but would still get a score."""
    for task in tasks:
        if task.setup.exact_frames and task.view.pictures and task.source.info.kind == "video":
            _require_exact_frames(task)
        if task.item.question_in_media and task.setup.sound == "none":
            raise SetupError(
                f"The question of item {task.item.id} is spoken. Leave out --audio none."
            )
        sees = goes_as_video(task) or "image" in models[task.model].profile.inputs
        if task.view.pictures and not sees:
            raise SetupError(
                f"{task.model} does not take pictures, and item {task.item.id} has them. "
                "Choose a model that does or, in a run, a condition without them, such as "
                "audio-only."
            )


def _require_exact_frames(task: Task) -> None:
    window, setup = task.view.window, task.setup
    if is_chunked(window, setup) or frame_count(window, setup) != setup.max_frames:
        limit = "is read in parts" if is_chunked(window, setup) else "is too short as a video"
        raise SetupError(
            f"{task.model} cannot get exactly {setup.max_frames} frames of item {task.item.id}, "
            f"which {limit}. Give --max-frames in place of --frames."
        )


def unanswered(tasks: Iterable[Task], statuses: Mapping[str, str]) -> list[Task]:
    """Return one task for each recipe that has no delivered response."""
    distinct = {task.response_key: task for task in tasks}
    return [task for key, task in distinct.items() if statuses.get(key, "failed") == "failed"]


def _untried_first(tasks: Sequence[Task], tried: Container[str]) -> list[Task]:
    """Put the videos with the most failed tries last, and within a video the tasks that failed."""
    tries = Counter(task.source.digest for task in tasks if task.response_key in tried)
    return sorted(tasks, key=lambda task: (tries[task.source.digest], task.response_key in tried))


def _by_video(tasks: Iterable[Task]) -> dict[str, list[Task]]:
    # Within a video, requests that open alike stand together, so that prefix caches hit.
    videos: dict[str, dict[str, list[Task]]] = {}
    for task in tasks:
        videos.setdefault(task.source.digest, {}).setdefault(task.showing, []).append(task)
    return {
        video: [task for alike in showings.values() for task in alike]
        for video, showings in videos.items()
    }


class Lookahead:
    """Announces all the frames of a video at once, shortly before its turn."""

    def __init__(self, tasks: Iterable[Task], media_reader: MediaReader) -> None:
        videos = _by_video(tasks)
        self._videos = list(videos.values())
        self._places = {video: place for place, video in enumerate(videos)}
        self._media_reader = media_reader
        self._announced = 0
        self._lock = threading.Lock()

    def reach(self, video: str) -> None:
        with self._lock:
            until = self._places[video] + 1 + _VIDEOS_AHEAD * self._media_reader.breadth
            for tasks in self._videos[self._announced : until]:
                for spec, stretches in _needs(tasks).items():
                    self._media_reader.expect(spec, stretches)
            self._announced = max(self._announced, until)


def _needs(tasks: Iterable[Task]) -> dict[FrameSpec, dict[Stretch, None]]:
    needs: dict[FrameSpec, dict[Stretch, None]] = {}
    distinct = {
        (task.asking, task.view.window, task.view.shuffle_seed): task
        for task in tasks
        if task.view.pictures
    }
    for task in distinct.values():
        for window in chunk_windows(task.view.window, task.setup):
            needs.setdefault(frame_spec_of(task), {})[stretch_of(task, window)] = None
    return needs
