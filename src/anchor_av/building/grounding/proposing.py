"""A segmenter as a model, so that the runner stores its results by content."""

import json
from collections.abc import Sequence
from typing import Any

from anchor_av.building.workshop import Workshop
from anchor_av.core.items import Xyxy
from anchor_av.core.requests import Picture, Reply, Request, Usage
from anchor_av.media.footage import Still
from anchor_av.media.pictures import decode_picture
from anchor_av.models.base import Model, ModelConfig, Profile
from anchor_av.models.segmenting.base import Found, box_around
from anchor_av.models.segmenting.opening import Segmenter

_DIGITS = 4


class Proposer(Model):
    """A request is a demand in JSON and its frames. The reply is boxes in JSON."""

    def __init__(self, name: str, segmenter: Segmenter) -> None:
        super().__init__(name, ModelConfig(model=name))
        self._segmenter = segmenter
        detector = segmenter.detector
        identity = {
            "version": 1,
            "detector": detector.identity if detector else None,
            "tracker": segmenter.tracker.identity,
        }
        self.profile = Profile(frozenset({"image"}), identity, local=True, deterministic=True)

    def knows(self, name: str) -> bool:
        return self._segmenter.detector is not None and self._segmenter.detector.knows(name)

    def detect(self, workshop: Workshop, still: Still, name: str) -> list[Found]:
        found = self._ask(workshop, {"name": name}, [still])
        return [Found(_corners(xyxy), score) for xyxy, score in found]

    def follow(
        self, workshop: Workshop, stills: Sequence[Still], start: int, box: Xyxy
    ) -> list[Xyxy | None]:
        found = self._ask(workshop, {"start": start, "box": box}, stills)
        return [xyxy and _corners(xyxy) for xyxy in found]

    def generate(self, request: Request) -> Reply:
        demand = json.loads(str(request.parts[0]))
        frames = [decode_picture(part.jpeg) for part in request.parts if isinstance(part, Picture)]
        found: Sequence[object]
        if "name" in demand:
            assert self._segmenter.detector is not None
            found = self._segmenter.detector.detect(frames[0], demand["name"])
        else:
            masks = self._segmenter.tracker.follow(frames, demand["start"], tuple(demand["box"]))
            found = [box_around(mask) for mask in masks]
        return Reply(status="answered", text=json.dumps(found), usage=Usage())

    def close(self) -> None:
        self._segmenter.close()

    def _ask(self, workshop: Workshop, demand: dict[str, Any], stills: Sequence[Still]) -> Any:
        request = Request((json.dumps(demand), *(Picture(still.jpeg, 0) for still in stills)))
        return workshop.ask(self, request, lambda reply: json.loads(reply.text))


def _corners(numbers: Sequence[float]) -> Xyxy:
    x1, y1, x2, y2 = (round(number, _DIGITS) for number in numbers)
    return x1, y1, x2, y2
