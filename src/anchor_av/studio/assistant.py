"""What local models do for an annotator on request: a box from a click, and a transcript."""

import json
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anchor_av.core.errors import MediaError
from anchor_av.core.geometry import Point
from anchor_av.core.items import Line, Xyxy
from anchor_av.core.settings import Settings
from anchor_av.core.spans import Span
from anchor_av.extras import installed, missing_extra
from anchor_av.media.decode_cache import DecodeCache
from anchor_av.media.pictures import decode_picture
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.reader import FrameSpec, MediaReader, Stretch
from anchor_av.media.sound import audible_spans
from anchor_av.models.base import Model, ModelConfig
from anchor_av.models.registry import open_model
from anchor_av.running.audio import blocks_of, transcribe
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.store import open_store

if TYPE_CHECKING:
    from anchor_av.models.segmenting.base import Tracker

TRACKER = "hf/facebook/sam2.1-hiera-tiny"
TRANSCRIBER = Settings().transcriber
# The side at which SAM looks at every picture.
_PICTURE_SIDE = 1024
_LINE_MEMORY_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Transcript:
    """`missing` are the parts of the file that have not been listened to yet."""

    lines: list[Line]
    missing: list[Span]


def has_local_models() -> bool:
    return installed("torch", "transformers")


class Assistant:
    """For any number of threads. Each model is loaded on first use, as `anchor.toml` sets it up."""

    def __init__(self, media_reader: MediaReader) -> None:
        self._media_reader = media_reader
        self._heard = DecodeCache("transcripts", _LINE_MEMORY_BYTES)
        self._loading = threading.Lock()

    def propose(self, path: Path, seconds: float, point: Point) -> Xyxy | None:
        """Return the box of the object under a point in the frame on screen, if one is made out."""
        # Here, because it brings in SciPy.
        from anchor_av.models.segmenting.base import box_around

        spec = FrameSpec(path, content_digest(path), _PICTURE_SIDE)
        (still,) = self._media_reader.stills(spec, Stretch((seconds, seconds), (seconds,)))
        return box_around(self.tracker().follow([decode_picture(still.jpeg)], 0, point)[0])

    def tracker(self) -> "Tracker":
        if not has_local_models():
            raise missing_extra("Proposing a box from a click", "local")
        with self._loading:
            return self._tracker

    def transcript(self, path: Path) -> Transcript:
        """Return what has been transcribed so far."""
        found, digest = Transcript([], []), content_digest(path)
        for block in _blocks(path):
            if (kept := self._heard.get(self._key(digest, block))) is None:
                found.missing.append(block)
            else:
                found.lines.extend(map(Line.model_validate, json.loads(kept)))
        return found

    def listen(self, path: Path, seconds: float) -> Transcript:
        """Transcribe the part that holds a moment. Runs on the whole file use the same parts."""
        if not has_local_models():
            raise missing_extra("Transcribing", "local")
        blocks, digest = _blocks(path), content_digest(path)
        block = next((block for block in blocks if seconds < block[1]), blocks[-1])
        samples, lines = self._media_reader.sound(path, digest, *block), []
        if audible_spans(samples):
            with self._loading:
                transcriber = self._transcriber
            with open_store(None, "create") as store:
                caller = Caller(store, [transcriber], CallOptions())
                lines = transcribe(caller, transcriber, samples, block, digest)
        record = json.dumps([line.model_dump() for line in lines])
        self._heard.put(self._key(digest, block), record.encode())
        return self.transcript(path)

    def _key(self, digest: str, block: Span) -> str:
        # Made without the transcriber, which takes seconds to import.
        config = self._configured.get(TRANSCRIBER) or ModelConfig(model=TRANSCRIBER)
        return f"lines {config.model} {config.revision} {digest} {block}"

    @cached_property
    def _configured(self) -> dict[str, ModelConfig]:
        return read_config().models

    @cached_property
    def _tracker(self) -> "Tracker":
        from anchor_av.models.segmenting.registry import open_segmenter

        return open_segmenter(TRACKER, self._configured).tracker

    @cached_property
    def _transcriber(self) -> Model:
        return open_model(TRANSCRIBER, self._configured, "transcriber")


def _blocks(path: Path) -> list[Span]:
    if not (info := probe(path)).has_sound:
        raise MediaError(f"{path} has no sound track, so there is nothing to transcribe.")
    return blocks_of((0.0, info.duration))
