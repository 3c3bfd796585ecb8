"""Read sound as 16 kHz mono samples, write WAV files, and find where sound is audible."""

import io
import math
import wave
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from anchor_av.core.errors import MediaError
from anchor_av.core.spans import Span, merge
from anchor_av.media.pictures import read_still
from anchor_av.media.source import MediaFile, open_source, require_file, stamp_of

# The mean of the channels is used unless it has less than this share of the loudest one's level.
_LEAST_KEPT = 1 / 5
# In a fraction of a second, bass can be out of phase by chance, but never this exactly.
_CANCELLED = 1 / 30


def mixing_weights(covariance: NDArray[np.float64]) -> tuple[float, ...] | None:
    """Return a weight for each channel, or None where their mean will do.

    Channels that oppose the loudest one are inverted, and the sum is given the loudest one's level.
    """
    loudest = int(covariance.diagonal().argmax())
    power = covariance[loudest, loudest]
    if covariance.mean() >= _LEAST_KEPT**2 * power:
        return None
    opposed = covariance[loudest] < -0.5 * np.sqrt(power * covariance.diagonal())
    signs = np.where(opposed, -1.0, 1.0)
    # Channels may still cancel each other. The loudest alone then has the level that is wanted.
    if (summed := signs @ covariance @ signs) < power / 2:
        return tuple(float(channel == loudest) for channel in range(len(signs)))
    return tuple((signs * np.sqrt(power / summed)).tolist())


def mix(channels: NDArray[np.float32], weights: tuple[float, ...] | None) -> NDArray[np.float32]:
    """Mix samples of shape (samples, channels). A broadcast may change its channels midway."""
    if weights is None or len(weights) != channels.shape[1]:
        return np.asarray(channels.mean(axis=1))
    return np.asarray((channels * np.array(weights, np.float32)).sum(axis=1))


def restore_cancelled(mixed: NDArray[np.float32], first: NDArray[np.float32], block: int) -> None:
    """Put the first channel in place of the mix, in each block of samples where the mix lost it.

    An edited video can have one shot whose phase is opposite to the rest.
    """
    for start in range(0, len(mixed), block):
        part = slice(start, start + block)
        if len(alone := first[part]) > block // 10 and mixed[part].std() < _CANCELLED * alone.std():
            mixed[part] = alone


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
# Packets that cannot be decoded become silence, up to this much of any second.
_MOST_LOST_SECONDS = 0.2
# A track's channels are compared at this many places, for this long at each.
_SURVEYED_PLACES = 8
_SURVEYED_SECONDS = 1.0
_FRAMES_HEARD = 400
_MIXES_KEPT = 256


class Mix(NamedTuple):
    """How a file's sound becomes one channel. The default is the mean of its default track."""

    # A place among `Source.sound_tracks`.
    track: int = 0
    weights: tuple[float, ...] | None = None


def read_sound(path: str | Path, start: float, end: float) -> Samples:
    """Return the sound from `start` to `end` on the file's clock, in one channel.

    There are exactly `round((end - start) * SAMPLE_RATE)` samples. They are zero wherever the
    track has not begun, has a gap or has ended. Raises `MediaError` if there is no sound track,
    if more than a moment of it is damaged between those times, or if the times are impossible.
    """
    path = Path(path)
    check_span(path, start, end)
    require_file(path)
    if read_still(path) is not None:
        raise _no_track(path)
    samples = np.zeros(round((end - start) * SAMPLE_RATE), np.float32)
    first_channel = np.zeros_like(samples)
    track, weights = find_mix(path)
    with open_source(path) as source:
        source.choose_sound(track)
        for place, channels in _resampled(source, start, end):
            first, last = max(0, place), min(len(samples), place + len(channels))
            if first < last:
                samples[first:last] = mix(channels, weights)[first - place : last - place]
                first_channel[first:last] = channels[first - place : last - place, 0]
    restore_cancelled(samples, first_channel, SAMPLE_RATE // 5)
    return np.clip(samples, -1, 1, out=samples)


def find_mix(path: Path) -> Mix:
    """Choose the first sound track that is not silent, and weights that keep its sound.

    One mix serves the whole file, so that a moment sounds the same in every span that holds it.
    """
    return _find_mix(path, stamp_of(path))


@lru_cache(_MIXES_KEPT)
def _find_mix(path: Path, stamp: str) -> Mix:
    with open_source(path) as source:
        for place in range(len(source.sound_tracks)):
            source.choose_sound(place)
            if _audio_channels(source) == 1 and len(source.sound_tracks) == 1:
                break
            if (covariance := _survey(source)) is not None:
                return Mix(place, mixing_weights(covariance))
    return Mix()


def _audio_channels(source: MediaFile) -> int:
    codec = source.audio and source.audio.codec_context
    return codec.channels if codec else 0


def _survey(source: MediaFile) -> NDArray[np.float64] | None:
    """Return the covariance of the channels at places spread over the track.

    None if it is silent.
    """
    step = (source.container.duration or 0) / av.time_base / _SURVEYED_PLACES
    spans = [(n * step, n * step + _SURVEYED_SECONDS) for n in range(_SURVEYED_PLACES)]
    found = [
        covariance
        for span in merge(spans, gap=2 * _MARGIN_SECONDS)
        for covariance in _audible_covariances(source, *span)
    ]
    if not found and (len(source.sound_tracks) > 1 or _audio_channels(source) > 2):
        # The sound may lie between those places. Lone stereo is mended as it is read.
        found = list(islice(_audible_covariances(source, 0, math.inf), _FRAMES_HEARD))
    if not found:
        return None
    return np.asarray(sum(each for each in found if each.shape == found[0].shape))


def _audible_covariances(
    source: MediaFile, start: float, end: float
) -> Iterator[NDArray[np.float64]]:
    """Yield one for each frame in which any channel is audible.

    Damage is left for reading to report.
    """
    if not start:
        source.rewind()
    with suppress(MediaError, av.FFmpegError):
        for _, piece in _resampled(source, start, end):
            centred = piece - piece.mean(axis=0, dtype=np.float64)
            covariance = centred.T @ centred
            if covariance.diagonal().max() > len(piece) * 10 ** (AUDIBLE_FLOOR_DBFS / 10):
                yield covariance


def check_span(path: Path, start: float, end: float) -> None:
    if not 0 <= start <= end < math.inf:
        raise MediaError(
            f"{path} has no sound from {start} to {end} s. Times run forwards, from 0 up."
        )


def encode_wav(sound: Samples | Iterable[Samples]) -> bytes:
    """Return a 16-bit, 16 kHz mono WAV file.

    Sound that is given in pieces is taken one at a time.
    """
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
    """Return the inverse of `encode_wav`. Raises `MediaError` for any other kind of data."""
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
    """Return where the level is above `AUDIBLE_FLOOR_DBFS`, in seconds from the first sample.

    The level is measured in windows of 10 ms, and gaps of up to 0.2 s are joined.
    """
    size = SAMPLE_RATE // _WINDOWS_PER_SECOND
    windows = samples[: len(samples) // size * size].reshape(-1, size)
    # Taken about each window's mean, because a constant offset cannot be heard.
    loud = windows.std(axis=1) > 10 ** (AUDIBLE_FLOOR_DBFS / 20)
    edges = np.flatnonzero(np.diff(loud, prepend=False, append=False)).tolist()
    joined = merge(zip(edges[::2], edges[1::2], strict=True), gap=_JOINED_GAP_WINDOWS)
    return [(first / _WINDOWS_PER_SECOND, last / _WINDOWS_PER_SECOND) for first, last in joined]


def _resampled(source: MediaFile, start: float, end: float) -> Iterator[tuple[int, Samples]]:
    """Yield pieces of shape (samples, channels), each with how many samples after `start` it
    begins.
    """
    stretch = None
    for seconds, frame in chain(_decode(source, start, end), [(end, None)]):
        if stretch and (frame is None or not stretch.continues_with(seconds - start, frame)):
            yield from stretch.add(None)
            stretch = None
        if frame is not None:
            stretch = stretch or _Stretch(seconds - start, frame)
            yield from stretch.add(frame)


class _Stretch:
    """Unbroken sound in one format, as it is resampled."""

    def __init__(self, seconds: float, first: av.AudioFrame) -> None:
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

    def add(self, frame: av.AudioFrame | None) -> Iterator[tuple[int, Samples]]:
        """Resample a frame, or for None give what the resampler still holds."""
        if frame is not None:
            self._next_seconds += frame.samples / frame.sample_rate
        for piece in self._resampler.resample(frame):
            yield self._place, np.asarray(piece.to_ndarray().reshape(piece.samples, -1), np.float32)
            self._place += piece.samples


def _form(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def _no_track(path: Path) -> MediaError:
    return MediaError(f"{path} has no sound track. Use a file with sound, or go without it.")


def _audio_of(source: MediaFile) -> av.AudioStream:
    if source.audio is None:
        raise _no_track(source.path)
    source.require_decoder(source.audio)
    return source.audio


def _decode(
    source: MediaFile, start: float, end: float
) -> Iterator[tuple[float, av.AudioFrame | None]]:
    """Yield timed frames that cover a span and a margin around it, with None for a
    damaged packet.
    """
    packets = _packets_from_before(source, start - _MARGIN_SECONDS)
    track = _audio_of(source)
    seconds = 0.0
    lost: list[Span] = []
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
            lost = [*(span for span in lost if span[0] > seconds - 1), (seconds, ends)]
            is_brief = packet.duration and sum(b - a for a, b in lost) <= _MOST_LOST_SECONDS
            # More silence would be a false finding. A last packet is merely cut off.
            is_within = ends >= start and lost[0][0] < end
            if not is_brief and is_within and next(packets, None) is not None:
                raise source.damaged(track, max(0.0, lost[0][0])) from error
            yield seconds, None
            continue
        for frame in frames:
            if frame.pts is not None:
                seconds = source.seconds(frame.pts, track)
            yield seconds, frame
            seconds += frame.samples / frame.sample_rate


def _packets_from_before(
    source: MediaFile, seconds: float
) -> Iterator["av.Packet[av.AudioStream]"]:
    """Return the track's packets, beginning no later than a time unless the track itself does."""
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
