"""Which tracks of a file a browser plays on the same clock as ours, as they are.

Browsers differ, and say nothing when they shift a clock, so whatever is in doubt is made anew.
"""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from anchor_av.media.hdr import HDR_TRANSFERS
from anchor_av.media.index import Index
from anchor_av.media.sound import Mix, find_mix
from anchor_av.media.source import Source, open_source

_MP4 = "mov,mp4,m4a,3gp,3g2,mj2"
# By container: the codecs that browsers take in it. Bare MP3 is left out, because browsers seek
# in it by guessing a byte from a time.
_TAKEN = {
    _MP4: {"h264", "vp9", "av1", "aac", "mp3", "opus", "flac"},
    "webm": {"vp8", "vp9", "av1", "opus", "vorbis"},
    "wav": {"pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_u8"},
    "flac": {"flac"},
    "ogg": {"opus", "vorbis"},
}
_PIXEL_FORMATS = {"yuv420p", "yuvj420p"}
# Browsers play packets of sound end to end, so a gap puts all that follows out of step.
_DRIFT_SECONDS = 0.03


class Plan(NamedTuple):
    """With `direct` the file itself is played. Otherwise its proxy copies or encodes each track."""

    direct: bool
    copy_picture: bool
    copy_sound: bool


def plan_playback(path: Path, index: Index | None) -> Plan:
    """`index` is None for sound alone."""
    with open_source(path) as source:
        form = source.container.format.name
        if form == "matroska,webm" and path.suffix.lower() == ".webm":
            form = "webm"
        codecs = {track.codec_context.codec.canonical_name for track in source.tracks}
        alone = len(source.container.streams.video) + len(source.container.streams.audio)
        is_taken = codecs <= _TAKEN.get(form, set()) and alone == len(source.tracks)
        picture = index is None or _picture_is_plain(source, index, turns=form == _MP4)
        source.rewind()
        sound = source.audio is None or (
            find_mix(path) == Mix() and _sound_is_unbroken(source, source.audio)
        )
        return Plan(
            direct=is_taken and picture and sound and source.origin == 0,
            copy_picture=picture and bool(codecs & {"h264", "vp9", "av1"}),
            copy_sound=sound and "aac" in codecs and form in (_MP4, "matroska,webm"),
        )


def _picture_is_plain(source: Source, index: Index, *, turns: bool) -> bool:
    """Whether each packet gives a frame at a time of its own, shown as browsers will show it."""
    assert source.video is not None
    shape, times = index.display, index.shown_seconds
    mirrored = shape.transpose ^ shape.flip_x ^ shape.flip_y
    turned = shape.transpose or shape.flip_x or shape.flip_y
    return (
        source.video.codec_context.pix_fmt in _PIXEL_FORMATS
        # Each browser maps HDR in its own way, and people should see what models see.
        and source.video.codec_context.color_trc not in HDR_TRANSFERS
        and source.has_presentation_times
        and len(index.shown) == len(index.sizes)
        and bool((np.diff(times) > 0).all())
        and (source.audio is not None or times[0] == 0)
        # A full decode may have found the packets' own times to be out of order.
        and not (index.verified and _reorders(index))
        and not mirrored
        and (not turned or (turns and not _turns_itself(source, source.video)))
    )


def _reorders(index: Index) -> bool:
    return bool((np.diff(index.shown) < 0).any())


def _turns_itself(source: Source, track: av.VideoStream) -> bool:
    """Whether a rotation is noted in the coded pictures, where browsers do not look for one."""
    bare = av.CodecContext.create(track.codec_context.codec, "r")
    assert isinstance(bare, av.VideoCodecContext)
    bare.extradata = track.codec_context.extradata
    frames = bare.decode(next(source.packets(track))) + bare.decode(None)
    return any("DISPLAYMATRIX" in frame.side_data for frame in frames)


def _sound_is_unbroken(source: Source, track: av.AudioStream) -> bool:
    codec = track.codec_context
    # MP4 hides a gap by lengthening the packet before it, so fixed lengths come from the codec.
    is_fixed = codec.codec.canonical_name in ("aac", "mp3") and codec.frame_size
    expected = None
    for packet in source.packets_alone(track):
        if (start := source.start_of(packet)) is None:
            return False
        expected = min(0.0, start) if expected is None else expected
        if abs(start - expected) > _DRIFT_SECONDS:
            return False
        if is_fixed:
            expected += codec.frame_size / codec.sample_rate
        else:
            expected = start + float((packet.duration or 0) * packet.time_base)
    return True
