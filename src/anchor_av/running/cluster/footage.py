"""Footage that the nodes decode, each video on one of them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from anchor_av.core.errors import MediaError
from anchor_av.media.footage import Reel, Still, Stretch
from anchor_av.media.sound import Samples
from anchor_av.running.cluster.actors import Decoder
from anchor_av.running.cluster.crew import Crew, LostError, Seat
from anchor_av.running.cluster.nodes import Node


class ClusterFootage:
    def __init__(self, nodes: Sequence[Node]) -> None:
        # Reserving no CPUs, so that a model on the same node never waits for its own decoder.
        seats = [Seat(n, {"num_cpus": 0}, (Path.cwd(), max(1, int(n.cpus)))) for n in nodes]
        self.breadth = len(seats)
        self._crew = Crew(Decoder, "decoding workers", seats)

    def expect(self, reel: Reel, stretches: Iterable[Stretch]) -> None:
        self._crew.tell(reel.digest, _videos_had, "expect", reel, list(stretches))

    def stills(self, reel: Reel, stretch: Stretch) -> Sequence[Still]:
        return list(self._fetch(reel.path, reel.digest, "stills", reel, stretch))

    def sound(self, path: Path, digest: str, start: float, end: float) -> Samples:
        # A copy, because Ray's arrays are read-only.
        return np.array(self._fetch(path, digest, "sound", path, digest, start, end))

    def close(self) -> None:
        self._crew.close()

    def node_of(self, digest: str) -> Node | None:
        return self._crew.node_of(digest)

    def _fetch(self, path: Path, digest: str, method: str, *arguments: object) -> Any:
        try:
            return self._crew.call(
                digest, _videos_had, method, os.access(path, os.R_OK), *arguments
            )
        except LostError as error:
            raise MediaError(f"{path} was not decoded: {error}") from error


def _videos_had(seat: Seat) -> tuple[float]:
    """For each core, so that a small node does not hold up the large ones."""
    return ((len(seat.topics) + 1) / max(1, seat.node.cpus),)
