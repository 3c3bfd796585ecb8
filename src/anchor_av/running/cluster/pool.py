"""A set of like actors: who gets a call, and what happens when one of them is lost."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from anchor_av.core.errors import AnchorError, SetupError
from anchor_av.running.cluster.connection import ClusterNode, living_nodes
from anchor_av.running.progress import log

# A call that has been with this many dying workers is likely what kills them.
_TRIES = 3
_LOOK_SECONDS = 0.2
# How long the first actor to start waits for the others, lest it be given every video.
_GRACE_SECONDS = 30
_THREADS = 256


class LostError(AnchorError):
    """Every worker that was given a call died before it answered."""


@dataclass(eq=False)
class ActorSlot:
    """A place for one actor, which outlasts the actor."""

    node: ClusterNode
    # As Ray's options: `num_cpus` and `num_gpus`.
    resources: dict[str, float]
    arguments: tuple[object, ...]
    actor: Any = None
    # While it is in doubt whether the actor lives: the answer that will settle that.
    ping: Any = None
    false_starts: int = 0
    calls: int = 0
    topics: set[Hashable] = field(default_factory=set)


Rank = Callable[[ActorSlot], tuple[float, ...]]


class ActorPool:
    """Actors of the class `kind`, which has a method `ping`. They start with the first call.

    A topic stays with one actor for as long as that lives. A new one goes to the lowest in `rank`.
    """

    def __init__(self, kind: type, title: str, seats: Sequence[ActorSlot]) -> None:
        self._kind: Any = ray.remote(kind)
        self._title = title
        self._all_seats = seats
        self._seats: list[ActorSlot] = []
        self._homes: dict[Hashable, ActorSlot] = {}
        self._started = self._closed = False
        self._patient_until = math.inf
        self._tell_at = math.inf
        self._last_loss = "Their nodes have left the cluster."
        self._changed = threading.Condition()

    def call(self, topic: Hashable, rank: Rank, method: str, *arguments: object) -> Any:
        """Return what the method returns or raises. A false `topic` binds the call to no actor."""
        for _ in range(_TRIES):
            with self._seated(topic, rank) as (seat, actor), suppress(LostError):
                return self._outcome(seat, actor, method, arguments)
        raise LostError(f"{_TRIES} workers in a row died on it. {self._last_loss}")

    def tell(self, topic: Hashable, rank: Rank, method: str, *arguments: object) -> None:
        # As `call`, for a hint: nothing is awaited, and it may be lost.
        with self._seated(topic, rank) as (_, actor):
            getattr(actor, method).remote(*arguments)

    def call_all(self, method: str, *arguments: object) -> None:
        # On every actor that has started.
        with self._changed:
            started = [(seat, seat.actor) for seat in self._seats if not seat.false_starts]
        for seat, actor in started:
            with suppress(LostError):
                self._outcome(seat, actor, method, arguments)

    def node_of(self, topic: Hashable) -> ClusterNode | None:
        return seat.node if (seat := self._homes.get(topic)) else None

    def dismiss(self) -> None:
        """Give the actors' resources back, until the next call."""
        with self._changed:
            for seat in self._seats:
                self._vacate(seat)
            self._seats, self._started = [], False

    def close(self) -> None:
        # For good. No thread is left inside Ray, where a call after shutdown starts a new Ray.
        with self._changed:
            self._closed = True
            self.dismiss()
            self._changed.wait_for(lambda: not any(seat.calls for seat in self._all_seats))

    def _outcome(
        self, seat: ActorSlot, actor: Any, method: str, arguments: Sequence[object]
    ) -> Any:
        try:
            answer = getattr(actor, method).remote(*arguments)
            while not self._closed:
                with suppress(GetTimeoutError):
                    return ray.get(answer, timeout=_LOOK_SECONDS)
        except RayTaskError as error:
            if isinstance(error.cause, SetupError):
                raise SetupError(f"On node {seat.node.name}: {error.cause}") from None
            if isinstance(error.cause, AnchorError):
                raise error.cause from None
            raise
        except RayError as error:
            with self._changed:
                if seat.actor is actor:
                    log.warning("Lost one of the %s, on node %s.", self._title, seat.node.name)
                    self._replace(seat, error)
                    # Others may have gone with it, and would look invitingly idle.
                    for other in self._seats:
                        other.ping = other.ping or other.actor.ping.remote()
        raise LostError

    @contextmanager
    def _seated(self, topic: Hashable, rank: Rank) -> Iterator[tuple[ActorSlot, Any]]:
        with self._changed:
            while (seat := self._choose(topic, rank)) is None:
                self._changed.wait(_LOOK_SECONDS)
            if topic:
                self._homes[topic] = seat
                seat.topics.add(topic)
            seat.calls += 1
            actor = seat.actor
        try:
            yield seat, actor
        finally:
            with self._changed:
                seat.calls -= 1
                if self._closed:
                    self._changed.notify_all()

    def _choose(self, topic: Hashable, rank: Rank) -> ActorSlot | None:
        if self._closed:
            raise SetupError("The cluster has been left.")
        if topic in self._homes:
            return self._homes[topic]
        if not self._started:
            self._start()
        ready = [seat for seat in list(self._seats) if self._is_ready(seat)]
        if not self._seats:
            raise SetupError(
                f"None of the {self._title} is left. {self._last_loss}\n"
                "Nothing is lost: once the cluster is well, run the command again."
            )
        now = time.monotonic()
        if not ready:
            if now > self._tell_at:
                self._tell_at = math.inf
                log.info("Waiting for room for the %s. `ray status` shows who has it.", self._title)
            return None
        enough = now if len(ready) == len(self._seats) else now + _GRACE_SECONDS
        self._patient_until, self._tell_at = min(self._patient_until, enough), now + _GRACE_SECONDS
        return min(ready, key=rank) if now >= self._patient_until else None

    def _start(self) -> None:
        living = {node.id for node in living_nodes()}
        self._started = True
        self._patient_until, self._tell_at = math.inf, time.monotonic() + _GRACE_SECONDS
        for seat in self._all_seats:
            if seat.node.id in living:
                seat.false_starts = 0
                self._fill(seat)
                self._seats.append(seat)

    def _is_ready(self, seat: ActorSlot) -> bool:
        if seat.ping is not None and ray.wait([seat.ping], timeout=0)[0]:
            try:
                ray.get(seat.ping)
                seat.ping, seat.false_starts = None, 0
            except RayError as error:
                self._replace(seat, error)
                return False
        return seat.ping is None

    def _replace(self, seat: ActorSlot, error: RayError) -> None:
        cause = str(error).strip().splitlines()[-1]
        self._last_loss = f"The last was on node {seat.node.name}: {cause}"
        self._vacate(seat)
        if seat.false_starts < _TRIES:
            self._fill(seat)
        else:
            self._seats.remove(seat)

    def _fill(self, seat: ActorSlot) -> None:
        seat.actor = self._kind.options(
            scheduling_strategy=seat.node.pinned, max_concurrency=_THREADS, **seat.resources
        ).remote(*seat.arguments)
        seat.ping = seat.actor.ping.remote()
        # Until it answers.
        seat.false_starts += 1

    def _vacate(self, seat: ActorSlot) -> None:
        ray.kill(seat.actor)
        seat.actor = seat.ping = None
        for topic in seat.topics:
            del self._homes[topic]
        seat.topics.clear()
