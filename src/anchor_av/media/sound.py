"""Sound as 16 kHz mono samples: reading it from media, WAV files, and where it is audible."""

import io
import math
import wave
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from anchor_av.core.errors import MediaError
from anchor_av.core.spans import Span, merge
from anchor_av.media.pictures import read_still
from anchor_av.media.source import Source, open_source, require_file

SAMPLE_RATE = 16_000
# One channel, from -1 to 1.
Samples = NDArray[np.float32]

# A window is audible if its RMS level is above this many decibels relative to full scale.
AUDIBLE_FLOOR_DBFS = -60.0
_WINDOWS_PER_SECOND = 100
_JOINED_GAP_WINDOWS = 20

# Decoders and the resampler are only right once they have had some of the sound on either side.
_MARGIN_SECONDS = 0.5
# Matroska rounds times to the millisecond, so a disagreement this small means nothing.
_ROUNDING_SECONDS = 0.002
# Vorbis and phones stamp odd frames a little early or late. Following each would chop the sound,
# so a step of up to this size is believed only once it has lasted for some frames.
_JITTER_SECONDS = 0.03
_JITTER_FRAMES = 4
_PCM_SCALE = 32768


def read_sound(path: str | Path, start: float, end: float) -> Samples:
    """The sound from `start` to `end` on the file's clock, as the mean of its channels.

    There are exactly `round((end - start) * SAMPLE_RATE)` samples. They are zero wherever the
    track has not begun, has a gap or has ended. Raises `MediaError` if there is no sound track,
    if it is damaged between those times, or if the times are impossible.
    """
    path = Path(path)
    check_span(path, start, end)
    require_file(path)
    if read_still(path) is not None:
        raise _no_track(path)
    samples = np.zeros(round((end - start) * SAMPLE_RATE), np.float32)
    with open_source(path) as source:
        stretch = None
        for seconds, frame in _decode(source, start, end):
            if stretch is None or not stretch.continues_with(seconds - start, frame):
                if stretch is not None:
                    stretch.add(None)
                stretch = _Stretch(samples, seconds - start, frame)
            stretch.add(frame)
        if stretch is not None:
            stretch.add(None)
    return np.clip(samples, -1, 1, out=samples)


def check_span(path: Path, start: float, end: float) -> None:
    if not 0 <= start <= end < math.inf:
        raise MediaError(
            f"{path} has no sound from {start} to {end} s. Times run forwards, from 0 up."
        )


def encode_wav(sound: Samples | Iterable[Samples]) -> bytes:
    """A 16-bit, 16 kHz mono WAV file. Sound that is given in pieces is taken one at a time."""
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(2)
        file.setframerate(SAMPLE_RATE)
        for samples in [sound] if isinstance(sound, np.ndarray) else sound:
            pcm = np.rint(samples * _PCM_SCALE).clip(-_PCM_SCALE, _PCM_SCALE - 1)
            file.writeframes(pcm.astype(np.int16).tobytes())
    return buffer.getvalue()


def decode_wav(data: bytes) -> Samples:
    """The inverse of `encode_wav`. Raises `MediaError` for any other kind of data."""
    wrong = MediaError(
        f"These {len(data)} bytes are not a whole 16-bit, 16 kHz mono WAV file. "
        "Other sound can be read from a file with `read_sound`."
    )
    try:
        with wave.open(io.BytesIO(data)) as file:
            form = file.getparams()
            pcm = file.readframes(form.nframes)
    except (wave.Error, EOFError) as error:
        raise wrong from error
    if form[:3] != (1, 2, SAMPLE_RATE) or len(pcm) != 2 * form.nframes:
        raise wrong
    return np.frombuffer(pcm, np.int16).astype(np.float32) / np.float32(_PCM_SCALE)


def audible_spans(samples: Samples) -> list[Span]:
    """Where the level is above `AUDIBLE_FLOOR_DBFS`, in seconds from the first sample.

    The level is measured in windows of 10 ms, and gaps of up to 0.2 s are joined.
    """
    size = SAMPLE_RATE // _WINDOWS_PER_SECOND
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    # Taken about each window's mean, because a constant offset cannot be heard.
    loud = windows.std(axis=1) > 10 ** (AUDIBLE_FLOOR_DBFS / 20)
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)).tolist()
    joined = merge(zip(edges[::2], edges[1::2], strict=True), gap=_JOINED_GAP_WINDOWS)
    return [(first / _WINDOWS_PER_SECOND, last / _WINDOWS_PER_SECOND) for first, last in joined]


class _Stretch:
    """Unbroken sound in one format, resampled into its place among `samples`."""

    def __init__(self, samples: Samples, seconds: float, first: av.AudioFrame) -> None:
        self._samples = samples
        self._place = round(seconds * SAMPLE_RATE)
        self._next_seconds = seconds
        self._frames_astray = 0
        self._form = _form(first)
        # Channels are kept apart here, since FFmpeg's own mixing refuses layouts without names.
        self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE)

    def continues_with(self, seconds: float, frame: av.AudioFrame) -> bool:
        step = abs(seconds - self._next_seconds)
        self._frames_astray = self._frames_astray + 1 if step > _ROUNDING_SECONDS else 0
        is_steady = step <= _JITTER_SECONDS and self._frames_astray <= _JITTER_FRAMES
        return is_steady and _form(frame) == self._form

    def add(self, frame: av.AudioFrame | None) -> None:
        """Write a frame, or for None what the resampler still holds."""
        if frame is not None:
            self._next_seconds += frame.samples / frame.sample_rate
        for piece in self._resampler.resample(frame):
            mono = piece.to_ndarray().reshape(piece.samples, -1).mean(axis=1)
            first, last = max(0, self._place), min(len(self._samples), self._place + len(mono))
            if first < last:
                self._samples[first:last] = mono[first - self._place : last - self._place]
            self._place += len(mono)


def _form(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _no_track(path: Path) -> MediaError:
    return MediaError(f"{path} has no sound track. Use a file with sound, or go without it.")


def _audio_of(source: Source) -> av.AudioStream:
    if source.audio is None:
        raise _no_track(source.path)
    source.require_decoder(source.audio)
    return source.audio


def _decode(source: Source, start: float, end: float) -> Iterator[tuple[float, av.AudioFrame]]:
    """Timed frames that cover a span and a margin around it."""
    packets = _packets_from_before(source, start - _MARGIN_SECONDS)
    track = _audio_of(source)
    seconds = 0.0
    for packet in packets:
        if (begins := source.start_of(packet)) is not None:
            seconds = begins
        ends = seconds + float((packet.duration or 0) * packet.time_base)
        if seconds > end + _MARGIN_SECONDS:
            return
        if packet.duration and ends < start - _MARGIN_SECONDS:
            continue
        try:
            frames = track.decode(packet)
        except av.FFmpegError as error:
            # Silence in its place would be a false finding. A last packet is merely cut off.
            if ends >= start and seconds < end and next(packets, None) is not None:
                raise source.damaged(track, seconds) from error
            continue
        for frame in frames:
            if frame.pts is not None:
                seconds = source.seconds(frame.pts, track)
            yield seconds, frame
            seconds += frame.samples / frame.sample_rate


def _packets_from_before(source: Source, seconds: float) -> Iterator["av.Packet[av.AudioStream]"]:
    """The track's packets, beginning no later than a time unless the track itself does."""
    track = _audio_of(source)
    if seconds <= 0:
        return source.packets(track)
    # A seek follows the picture, and the sound stored beside it can be well ahead.
    back = 0.0
    while back < seconds and source.seek(seconds - back):
        packets = source.packets(track)
        if (first := next(packets, None)) is not None:
            begins = source.start_of(first)
            if begins is not None and begins <= seconds:
                return chain([first], packets)
        back = 4 * back + 1
    source.rewind()
    return source.packets(_audio_of(source))
