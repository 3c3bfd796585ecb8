"""Detecting the objects that a step names, and tracking their boxes through its spans."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from anchor_av.building.grounding.drafting import Doubt, EvidenceDraft, Fault, ObjectSighting, doubt
from anchor_av.building.pipeline import Pipeline, source_of
from anchor_av.core import spans
from anchor_av.core.geometry import area, box_iou
from anchor_av.core.items import Box, Xyxy
from anchor_av.core.requests import Picture, Reply, Request, Usage
from anchor_av.core.spans import Span
from anchor_av.media.decoding import Still
from anchor_av.media.pictures import decode_picture
from anchor_av.media.reader import FrameSpec, Stretch
from anchor_av.models.base import Model, ModelConfig, Profile
from anchor_av.models.segmenting.base import Found, box_around
from anchor_av.models.segmenting.registry import Segmenter
from anchor_av.running.presenting import frames_at_rate
from anchor_av.running.sources import ItemMedia, Library

_DIGITS = 4


_FRAMES_PER_SECOND = 2
# Trackers work at about this size, whatever the drafting model was shown.
_SIDE = 1024
# Where in a span the detector looks, in turn, until it finds the object.
_DETECT_AT = (0.5, 0.2, 0.8)
_SAME_PLACE_IOU = 0.3
# A box this large picks nothing out, and a tracker would take the background for the object.
_WHOLE_PICTURE = 0.8
# Spans are cited roughly, so the frame that a model points to can lie just outside.
_SLACK_SECONDS = 0.5


class Proposer(Model):
    """A segmenter wrapped as a model, so that the runner stores its results by content.

    A request is a JSON query and its frames. The reply is boxes in JSON.
    """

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

    def detect(self, pipeline: Pipeline, still: Still, name: str) -> list[Found]:
        found = self._ask(pipeline, {"name": name}, [still])
        return [Found(_corners(xyxy), score) for xyxy, score in found]

    def follow(
        self, pipeline: Pipeline, stills: Sequence[Still], start: int, box: Xyxy
    ) -> list[Xyxy | None]:
        found = self._ask(pipeline, {"start": start, "box": box}, stills)
        return [xyxy and _corners(xyxy) for xyxy in found]

    def generate(self, request: Request) -> Reply:
        query = json.loads(str(request.parts[0]))
        frames = [decode_picture(part.jpeg) for part in request.parts if isinstance(part, Picture)]
        found: Sequence[object]
        if "name" in query:
            assert self._segmenter.detector is not None
            found = self._segmenter.detector.detect(frames[0], query["name"])
        else:
            masks = self._segmenter.tracker.follow(frames, query["start"], tuple(query["box"]))
            found = [box_around(mask) for mask in masks]
        return Reply(status="answered", text=json.dumps(found), usage=Usage())

    def close(self) -> None:
        self._segmenter.close()

    def _ask(self, pipeline: Pipeline, query: dict[str, Any], stills: Sequence[Still]) -> Any:
        request = Request((json.dumps(query), *(Picture(still.jpeg, 0) for still in stills)))
        return pipeline.ask(self, request, lambda reply: json.loads(reply.text))


class _Seed(NamedTuple):
    frame: int
    xyxy: Xyxy


def with_own_boxes(draft: EvidenceDraft) -> EvidenceDraft:
    """Return the draft with the drafting model's own boxes, for when there is no segmenter."""
    doubts = [doubt(Fault.OWN_BOX, each.name) for each in draft.sightings if each.boxes]
    return _with_tracks(draft, [each.boxes for each in draft.sightings], doubts)


@dataclass(frozen=True)
class Follower:
    """The tracking stage. A span gets up to `max_frames`, plus the one that the model cited."""

    pipeline: Pipeline
    library: Library
    proposer: Proposer
    max_frames: int

    def track(self, draft: EvidenceDraft) -> EvidenceDraft:
        source, doubts, tracks = source_of(self.library, draft.item), list[Doubt](), []
        for sighting in draft.sightings:
            cited = draft.steps[sighting.step].spans or (source.window,)
            tracks.append([b for s in cited for b in self._track_span(source, s, sighting, doubts)])
        return _with_tracks(draft, tracks, doubts)

    def _track_span(
        self, source: ItemMedia, span: Span, sighting: ObjectSighting, doubts: list[Doubt]
    ) -> list[Box]:
        name = sighting.name
        near = (box for box in sighting.boxes if spans.covers([span], box.seconds, _SLACK_SECONDS))
        own = next(near, None)
        if not (self.proposer.knows(name) or (own and area(own.xyxy) < _WHOLE_PICTURE)):
            doubts.append(doubt(Fault.NOT_FOUND, f"{name}, which it cannot look for"))
            return []
        stills, pointed = self._frames(source, span, own)
        seed = self._seed(stills, name, _Seed(pointed, own.xyxy) if own else None, doubts)
        if seed is None:
            return []
        followed = self.proposer.follow(self.pipeline, stills, *seed)
        if None in followed:
            doubts.append(doubt(Fault.LOST, name))
        return [
            # The frame that is on screen at the span's start came up before it.
            Box(seconds=round(max(still.seconds, source.window[0]), 6), xyxy=xyxy, label=name)
            for still, xyxy in zip(stills, followed, strict=True)
            if xyxy and area(xyxy)
        ]

    def _frames(self, source: ItemMedia, span: Span, own: Box | None) -> tuple[list[Still], int]:
        """Return the distinct frames in order, and the index of the one that `own` is on."""
        count = min(frames_at_rate(span, _FRAMES_PER_SECOND), self.max_frames)
        moments = [span[0] + (n + 0.5) * (span[1] - span[0]) / count for n in range(count)]
        moments += [own.seconds] if own else []
        spec = FrameSpec(source.path, source.digest, _SIDE)
        fetched = self.pipeline.media_reader.stills(spec, Stretch(source.window, tuple(moments)))
        stills = sorted(set(fetched), key=lambda still: still.seconds)
        return stills, stills.index(fetched[-1])

    def _seed(
        self, stills: Sequence[Still], name: str, own: _Seed | None, doubts: list[Doubt]
    ) -> _Seed | None:
        """Return the box to track from: the detector's nearest to the model's, or the model's."""
        if not self.proposer.knows(name):
            doubts.append(doubt(Fault.OWN_BOX, name))
            return own
        others = [int(share * len(stills)) for share in _DETECT_AT]
        for frame in dict.fromkeys([*([own.frame] if own else []), *others]):
            if not (found := self.proposer.detect(self.pipeline, stills[frame], name)):
                continue
            # The surest comes first, and so wins a tie.
            best = max(found, key=lambda each: box_iou(each.xyxy, own.xyxy) if own else 0).xyxy
            if own and frame == own.frame and box_iou(best, own.xyxy) < _SAME_PLACE_IOU:
                doubts.append(doubt(Fault.ELSEWHERE, name))
            elif len(found) > 1 and not (own and frame == own.frame):
                doubts.append(doubt(Fault.SEVERAL, name))
            return _Seed(frame, best)
        doubts.append(doubt(Fault.NOT_FOUND, name))
        return own if own and area(own.xyxy) < _WHOLE_PICTURE else None


def _corners(numbers: Sequence[float]) -> Xyxy:
    x1, y1, x2, y2 = (round(number, _DIGITS) for number in numbers)
    return x1, y1, x2, y2


def _with_tracks(
    draft: EvidenceDraft, tracks: Sequence[Sequence[Box]], doubts: list[Doubt]
) -> EvidenceDraft:
    """Return the draft with boxes in its steps. `tracks` has the boxes of each sighting."""
    steps = []
    for number, step in enumerate(draft.steps):
        boxes = tuple(
            box.model_copy(update={"track": track})
            for track, (sighting, own) in enumerate(zip(draft.sightings, tracks, strict=True))
            if sighting.step == number
            for box in own
        )
        if step.cue == "visual" and not boxes:
            doubts.append(doubt(Fault.NO_BOX))
        steps.append(step.model_copy(update={"boxes": boxes}))
    return draft.model_copy(update={"steps": tuple(steps), "doubts": (*draft.doubts, *doubts)})
