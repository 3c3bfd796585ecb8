"""Opening a local video or sound file: its two tracks, and the clock that they share."""

import math
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Discard, Disposition, Stream
from numpy.typing import NDArray

from anchor_av.core.errors import MediaError
from anchor_av.media.workers import report_progress

_Track = TypeVar("_Track", bound=Stream)

# A playlist's content lies in other files, where its digest would not see a change.
_PLAYLISTS = {"concat", "dash", "hls", "imf"}
# FFmpeg will play a text file as a film of a terminal.
_TEXT = {"adf", "bin", "idf", "tty", "xbin"}
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails
# Encoders put a run-in of up to this many seconds before zero. It is not part of the sound.
_RUN_IN = Fraction(1, 4)
_CLOCK_STEP_NS = 20_000_000


def require_file(path: Path) -> None:
    """Raise `MediaError` unless `path` is a local file with something in it that can be read."""
    try:
        status = path.stat()
        if stat.S_ISREG(status.st_mode):
            path.open("rb").close()
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        is_address = path.parts[0].endswith(":") and not path.drive
        fix = "Only local files are read: download it first." if is_address else "Fix the path."
        raise MediaError(f"{path} does not exist. {fix}") from error
    except OSError as error:
        raise MediaError(
            f"{path} cannot be opened ({error.strerror}). Check the path and its permissions."
        ) from error
    if not stat.S_ISREG(status.st_mode):
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise MediaError(f"{path} is {what}. Name a video, sound or image file.")
    if not status.st_size:
        raise MediaError(f"{path} is empty. Copy or download it again.")


def stamp_of(path: Path) -> str:
    """Return a key that changes whenever the file does.

    Raises `MediaError` as `require_file` does.
    """
    require_file(path)
    status = path.stat()
    # File times move in steps, so a second change within the step of the first would not show.
    if 0 <= (age_ns := time.time_ns() - status.st_ctime_ns) < _CLOCK_STEP_NS:
        time.sleep((_CLOCK_STEP_NS - age_ns) / 1e9)
        status = path.stat()
    marks = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return f"{path.absolute()} {marks}"


class MediaFile:
    """An open file, for one thread. `video` and `audio` are None where there is no such track.

    Zero on the file's clock is when the earlier of the two default tracks begins.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sound_place = 0
        self._open()
        starts = [_start(track) for track in self.tracks]
        self.origin = min((start for start in starts if start is not None), default=Fraction(0))
        self._clocks = {track.index: _clock(track, self.origin) for track in self.container.streams}

    def _open(self) -> None:
        self.container = _open_local(self.path)
        streams = self.container.streams
        media_reader = _default_first(
            [s for s in streams.video if not s.disposition & _NOT_FOOTAGE]
        )
        self.video = media_reader[0] if media_reader else None
        self.sound_tracks = _default_first(list(streams.audio))
        if self.video is not None and self.video.codec_context is not None:
            # Work is shared out by group of pictures. Threads inside a decoder would add nothing,
            # and would make what it does about damage depend on the number of cores.
            self.video.codec_context.thread_count = 1
        # AVI stores only the order of decoding. FFmpeg's presentation times for it are guesses.
        self.has_presentation_times = self.container.format.name != "avi"

    @property
    def audio(self) -> av.AudioStream | None:
        return self.sound_tracks[self._sound_place] if self.sound_tracks else None

    def choose_sound(self, place: int) -> None:
        """Make `audio` another of `sound_tracks`. The clock stays as it is."""
        self._sound_place = place

    @property
    def tracks(self) -> list[Stream]:
        return [track for track in (self.video, self.audio) if track is not None]

    def rewind(self) -> None:
        """Go back to the first packet, which no seek is sure to reach. Tracks are made anew."""
        self.container.close()
        self._open()

    def seek(self, seconds: float) -> bool:
        """Move to somewhere near a time, usually before it. False if the file cannot seek."""
        try:
            self.container.seek(round((self.origin + seconds) * av.time_base))
        except av.FFmpegError:
            return False
        return True

    def packets(self, *tracks: Stream) -> Iterator["av.Packet[Any]"]:
        """Yield the tracks' packets from here to the end of the file, or to where it is cut off."""
        with suppress(av.InvalidDataError):
            for packet in self.container.demux(*tracks):
                if packet.size:
                    report_progress()
                    yield packet

    def packets_alone(self, track: Stream) -> Iterator["av.Packet[Any]"]:
        # As `packets`, but quicker: until a rewind, the other tracks are not even read.
        for other in self.container.streams:
            if other.index != track.index:
                other.discard = Discard.all
        return self.packets(track)

    def seconds(self, ticks: int, track: Stream) -> float:
        """Return a track's timestamp on the file's clock."""
        tick, origin, second = self._clocks[track.index]
        return (ticks * tick - origin) / second

    def all_seconds(self, ticks: NDArray[np.float64], track: Stream) -> NDArray[np.float64]:
        tick, origin, second = map(float, self._clocks[track.index])
        return (ticks * tick - origin) / second

    def start_of(self, packet: "av.Packet[Any]") -> float | None:
        """Return when a packet is presented, if the file says."""
        ticks = self.ticks_of(packet)
        return None if ticks is None else self.seconds(ticks, packet.stream)

    def ticks_of(self, packet: "av.Packet[Any]") -> int | None:
        ticks = packet.pts if self.has_presentation_times else None
        return packet.dts if ticks is None else ticks

    def require_decoder(self, track: Stream) -> None:
        if track.codec_context is None:
            raise self.undecodable(track)

    def undecodable(self, track: Stream) -> MediaError:
        codec = f"codec {track.codec_context.name}" if track.codec_context else "unknown codec"
        return MediaError(
            f"{self.path}: its {track.type} track ({codec}) cannot be decoded. "
            "Download the file again, or convert it to H.264 and AAC."
        )

    def damaged(self, track: Stream, seconds: float) -> MediaError:
        return MediaError(
            f"{self.path}: its {track.type} track is damaged near {seconds:.2f} s. "
            "Download the file again, or leave that part out."
        )


@contextmanager
def open_source(path: Path) -> Iterator[MediaFile]:
    """Open a file, and close it whatever happens. FFmpeg's errors leave as `MediaError`."""
    require_file(path)
    source = MediaFile(path)
    try:
        _check_format(source)
        yield source
    except av.FFmpegError as error:
        raise MediaError(
            f"{path} cannot be decoded ({error.strerror}). "
            "Download it again, or convert it to H.264 and AAC."
        ) from error
    finally:
        source.container.close()


def _open_local(path: Path) -> InputContainer:
    try:
        # The prefix stops a name from being read as a protocol, and the list stops a playlist
        # from following its addresses, which it does as soon as it is opened.
        return av.open(
            f"file:{path.absolute()}",
            container_options={"protocol_whitelist": "file"},
            metadata_errors="replace",
        )
    except av.FFmpegError as error:
        raise _not_media(path) from error


def _check_format(source: MediaFile) -> None:
    form = source.container.format
    if form.name in _PLAYLISTS:
        raise MediaError(f"{source.path} is a playlist. Join its parts into one media file.")
    if not source.tracks or form.name in _TEXT or form.name.endswith(("image2", "_pipe")):
        raise _not_media(source.path)
    if source.video is not None and Flags.no_timestamps in Flags(form.flags):
        raise MediaError(
            f"{source.path} is a bare video stream, whose frames have no times. "
            "Put it in an MP4 or MKV file at its true frame rate."
        )


def _not_media(path: Path) -> MediaError:
    return MediaError(
        f"{path} is not a video, sound or image file that can be read. "
        "Check that it is the right file and that all of it was copied."
    )


def _default_first(tracks: list[_Track]) -> list[_Track]:
    """Return the tracks as a player would prefer them: those marked as default, then the rest."""
    return sorted(tracks, key=lambda track: not track.disposition & Disposition.default)


def _clock(track: Stream, origin: Fraction) -> tuple[int, int, int]:
    """Return a tick, the origin and a second as whole numbers of one unit.

    Fractions are far slower.
    """
    tick = track.time_base or Fraction(0)
    second = math.lcm(tick.denominator, origin.denominator)
    return int(tick * second), int(origin * second), second


def _start(track: Stream) -> Fraction | None:
    if track.start_time is None or track.time_base is None:
        return None
    start = track.start_time * track.time_base
    return Fraction(0) if track.type == "audio" and -_RUN_IN < start < 0 else start
