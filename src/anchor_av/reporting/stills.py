"""The frames on the page, painted again as they were for the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from anchor_av.core import spans
from anchor_av.core.geometry import Size
from anchor_av.core.items import Item, Xyxy
from anchor_av.core.references import Reference
from anchor_av.core.results import Shown
from anchor_av.core.views import Paint
from anchor_av.media.frames import sample_frames
from anchor_av.media.painting import painted
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.workers import guarded
from anchor_av.running.sampling import spread
from anchor_av.scoring.evidence import Cited

_STILLS = 4
_SIDE = 384
_QUALITY = 72


@dataclass(frozen=True)
class Still:
    seconds: float
    # An index into the album.
    picture: int
    reference: Sequence[Xyxy] = ()
    cited: Sequence[Xyxy] = ()
    was_shown: bool = True


class Album:
    """The page's pictures, each held once however many replies use it."""

    def __init__(self) -> None:
        self.pictures: list[tuple[bytes, Size]] = []
        self._known: dict[tuple[str, float, Paint], int] = {}

    def add(self, media: str, moments: Sequence[float], shown: Shown) -> list[int]:
        paints = dict(zip(shown.frame_seconds, shown.paints, strict=False))
        keys = [(media, seconds, paints.get(seconds, Paint())) for seconds in moments]
        if new := [key for key in keys if key not in self._known]:
            frames = guarded(sample_frames, Path(media), [seconds for _, seconds, _ in new], _SIDE)
            for key, frame in zip(new, frames, strict=True):
                height, width = frame.pixels.shape[:2]
                self._known[key] = len(self.pictures)
                jpeg = encode_jpeg(painted(frame.pixels, key[2]), _QUALITY)
                self.pictures.append((jpeg, (width, height)))
        return [self._known[key] for key in keys]


def evidence_stills(
    item: Item, reference: Reference, cited: Cited, shown: Shown, album: Album
) -> list[Still]:
    """The frames that say most: those with cited boxes, a reference box, or paint."""
    times, window = shown.frame_seconds, [shown.window]
    if not times:
        return []
    if list(times) != sorted(times):
        # Shuffled: a cited time names a place in the order, not a moment of the clip.
        first = times[:_STILLS]
        return [
            Still(*each) for each in zip(first, album.add(item.media, first, shown), strict=True)
        ]

    def nearest(seconds: float) -> float:
        return min(times, key=lambda real: abs(real - seconds))

    # Only frames that were sent are known to be painted as the model saw them.
    boxes = [
        (nearest(box.seconds) if shown.paints else box.seconds, box.xyxy)
        for box in cited.boxes
        if box.xyxy and box.seconds is not None and spans.covers(window, box.seconds)
    ]
    keys = sorted({box.seconds for box in reference.key_boxes if spans.covers(window, box.seconds)})
    candidates = [
        *spread(sorted({seconds for seconds, _ in boxes}), _STILLS - 1),
        *spread(keys, 1),
        *spread(_marked(shown), 2),
        *(nearest(sum(span) / 2) for span in (*reference.spans("visual"), *cited.spans("visual"))),
        *spread(times, _STILLS),
    ]
    moments = sorted(list(dict.fromkeys(candidates))[:_STILLS])
    return [
        Still(
            seconds,
            picture,
            reference.boxes_at(seconds, held=False),
            [xyxy for moment, xyxy in boxes if moment == seconds],
            was_shown=seconds in times,
        )
        for seconds, picture in zip(moments, album.add(item.media, moments, shown), strict=True)
    ]


def masked_still(item: Item, shown: Shown, album: Album) -> Still | None:
    """A frame that a mask lies on, if there is one."""
    moments = spread(_marked(shown) or (shown.frame_seconds if shown.paints else ()), 1)
    return Still(moments[0], album.add(item.media, moments, shown)[0]) if moments else None


def _marked(shown: Shown) -> list[float]:
    paints = zip(shown.frame_seconds, shown.paints, strict=False)
    return [seconds for seconds, paint in paints if paint.outlined or paint.hidden or paint.kept]
