"""Local models on the nodes.

All the models of a command share one set of workers. A transcriber then sits beside the model that
waits for it, and the two can never wait for each other's GPU.
"""

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request
from anchor_av.models.base import CallError, Model, ModelConfig, Profile
from anchor_av.models.registry import Role
from anchor_av.running.cluster.actors import Host, Order
from anchor_av.running.cluster.crew import Crew, LostError, Seat
from anchor_av.running.cluster.nodes import Node

# While a worker answers one batch, another is made ready and sent.
_BATCHES_PER_WORKER = 2
# Workers that have only described models are kept this long, in case they are needed at once.
_LINGER_SECONDS = 60


def host_seats(nodes: Sequence[Node], gpus: float | None) -> list[Seat]:
    """As many workers as the GPUs have room for. With no GPUs, one a node, which takes its CPUs."""
    most = max(node.gpus for node in nodes)
    gpus = min(1, most) if gpus is None else gpus
    if gpus > most:
        raise SetupError(
            f"Each worker is to have {gpus:g} of a node's GPUs, and no node has more than "
            f"{most:g}. Lower --gpus-per-worker; 0 runs models on CPUs."
        )
    arguments = (Path.cwd(), bool(gpus))
    if not gpus:
        if not any(node.cpus for node in nodes):
            raise SetupError("No node of the cluster offers a CPU. Leave out --gpus-per-worker 0.")
        return [Seat(node, {"num_cpus": node.cpus}, arguments) for node in nodes if node.cpus]
    return [
        Seat(node, {"num_cpus": 0, "num_gpus": gpus}, arguments)
        for node in nodes
        # A fraction cannot straddle two GPUs.
        for _ in range(int(node.gpus // gpus) if gpus >= 1 else int(node.gpus) * int(1 / gpus))
    ]


class Hosts:
    """The workers hold their resources only while some model is in use."""

    def __init__(self, seats: Sequence[Seat], decoder_of: Callable[[str], Node | None]) -> None:
        self.count = len(seats)
        self._crew = Crew(Host, "model workers", seats)
        self._decoder_of = decoder_of
        self._numbers = itertools.count()
        self._in_use: set[int] = set()
        self._lock = threading.Lock()
        self._linger = threading.Timer(_LINGER_SECONDS, self._dismiss_if_idle)

    def open(
        self, name: str, config: ModelConfig, role: Role, overrides: Mapping[str, object]
    ) -> Model:
        """A worker describes the model, because its number format depends on the device."""
        order = Order(next(self._numbers), name, config, role, overrides)
        self._linger.cancel()
        self._use(order)
        try:
            config, profile = self._crew.call(None, lambda seat: (), "describe", order)
        except LostError as error:
            raise SetupError(f"{name} could not be opened: {error}") from error
        finally:
            self._in_use.discard(order.number)
        self._linger = threading.Timer(_LINGER_SECONDS, self._dismiss_if_idle)
        self._linger.daemon = True
        self._linger.start()
        return ClusterModel(self, order, config, profile)

    def generate(self, order: Order, profile: Profile, request: Request) -> Reply:
        self._use(order)
        near = self._decoder_of(request.topic)
        try:
            reply: Reply = self._crew.call(
                request.topic and (order.number, request.topic),
                lambda seat: (seat.calls, seat.node != near, len(seat.topics)),
                "generate",
                *(order, profile.identity, request),
            )
        except LostError as error:
            raise CallError(f"{order.name} did not answer this request: {error}") from error
        return reply

    def release(self, order: Order) -> None:
        if order.number in self._in_use:
            self._in_use.discard(order.number)
            self._dismiss_if_idle()
            self._crew.call_all("unload", order)

    def close(self) -> None:
        self._linger.cancel()
        self._crew.close()

    def _use(self, order: Order) -> None:
        with self._lock:
            self._in_use.add(order.number)

    def _dismiss_if_idle(self) -> None:
        with self._lock:
            if not self._in_use:
                self._crew.dismiss()


class ClusterModel(Model):
    """Stands for the copies of a local model on all the workers."""

    def __init__(self, hosts: Hosts, order: Order, config: ModelConfig, profile: Profile) -> None:
        super().__init__(order.name, config)
        self.breadth = _BATCHES_PER_WORKER * hosts.count
        self.profile = replace(profile, batch_size=profile.batch_size * self.breadth)
        self._hosts = hosts
        self._order = order

    def generate(self, request: Request) -> Reply:
        return self._hosts.generate(self._order, self.profile, request)

    def close(self) -> None:
        self._hosts.release(self._order)
