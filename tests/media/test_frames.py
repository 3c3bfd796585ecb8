import math
import os
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from anchor_av.core.errors import MediaError
from anchor_av.media import frames, index
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import encode_jpeg
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.reader import FrameSpec, LocalMediaReader, Stretch
from support.clips import number_in, numbered, tone, write_clip

STEADY = [Fraction(n, 25) for n in range(100)]
UNEVEN = [Fraction(int(ms), 1000) for ms in np.cumsum([0] + [20, 33, 170, 41, 9] * 16)]
B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:scenecut=0"}
OPEN_GROUPS = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:open-gop=1:keyint=10"}
X265 = {"x265-params": "log-level=none:pools=none:b-adapt=0:keyint=10", "preset": "ultrafast"}
VPX = {"deadline": "realtime", "cpu-used": "8"}

AWKWARD = {
    "b-frames.mp4": {"options": B_FRAMES},
    "open-groups.mp4": {"options": OPEN_GROUPS},
    "open-groups.mkv": {"options": OPEN_GROUPS},
    "open-groups.ts": {"options": OPEN_GROUPS},
    "open-groups.avi": {"options": OPEN_GROUPS},
    "no-whole-key-frames.mp4": {"options": {"x264-params": "intra-refresh=1:bframes=0:scenecut=0"}},
    "variable-rate.mp4": {"times": UNEVEN, "options": B_FRAMES},
    "variable-rate.mkv": {"times": UNEVEN, "options": B_FRAMES},
    "late.mp4": {"times": [time + 7 for time in STEADY]},
    "late.ts": {"times": [time + 3600 for time in STEADY]},
    "odd-size.mp4": {"size": (161, 97), "pix_fmt": "yuv444p"},
    "ten-bit.mkv": {"pix_fmt": "yuv420p10le"},
    "h264.flv": {"options": B_FRAMES},
    "hevc.mp4": {"codec": "libx265", "options": X265},
    "av1.mp4": {"codec": "libsvtav1", "options": {"preset": "12"}},
    "vp8.webm": {"codec": "libvpx", "options": VPX},
    "vp9-odd-size.webm": {"codec": "libvpx-vp9", "size": (161, 97), "options": VPX},
    "mpeg4.avi": {"codec": "mpeg4"},
    "mpeg4-b-frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mpeg2.ts": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "mjpeg.mov": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "animated.gif": {"codec": "gif", "pix_fmt": "rgb8"},
}


def plain_decode(path, keep=lambda number: True):
    """Every frame's time, with its pixels if they are to be kept."""
    with av.open(str(path)) as container:
        return [
            (frame.time, frame.to_ndarray(format="rgb24", threads=1) if keep(number) else None)
            for number, frame in enumerate(container.decode(video=0))
        ]


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_files_give_the_painted_frames_of_a_plain_decode(make_media, name):
    path = make_media(name, video=AWKWARD[name])
    written = AWKWARD[name].get("times", STEADY)
    times = [float(time - written[0]) for time in written]
    plain = plain_decode(path)
    everything, last = range(len(times)), len(times) - 1
    for numbers in (everything, [last, 0, 47, 47, 13], *([n] for n in range(45, 62))):
        frames = sample_frames(path, [times[n] + 0.004 for n in numbers])
        assert [number_in(frame.pixels) for frame in frames] == list(numbers)
        assert [frame.seconds for frame in frames] == pytest.approx([times[n] for n in numbers])
        for number, frame in zip(numbers, frames, strict=True):
            assert np.array_equal(frame.pixels, plain[number][1])
    assert probe(path).duration == pytest.approx(times[-1] + 0.04, abs=0.04)

    moments = tuple(time + 0.004 for time in times[3::7])
    for key_frames in (False, True):
        frames = sample_frames(path, moments, key_frames=key_frames)
        for frame in frames:
            assert frame.seconds == pytest.approx(times[number_in(frame.pixels)])
            assert np.array_equal(frame.pixels, plain[number_in(frame.pixels)][1])
        reel = FrameSpec(path, content_digest(path), 512, key_frames)
        stills = LocalMediaReader().stills(reel, Stretch((0, 9), moments))
        assert [(still.seconds, still.jpeg) for still in stills] == [
            (frame.seconds, encode_jpeg(frame.pixels)) for frame in frames
        ]


@pytest.mark.parametrize("name", ["bikes.mp4", "bunny.mp4", "cockatoo.mp4", "dog.mp4"])
def test_real_clips_give_the_frames_of_a_plain_decode(clips, name):
    plain = plain_decode(clips / name, keep=lambda number: number % 83 == 5)
    expected = [(seconds, pixels) for seconds, pixels in plain if pixels is not None]
    frames = sample_frames(clips / name, [seconds for seconds, _ in expected], max_side=2000)
    (alone,) = sample_frames(clips / name, [expected[-1][0]], max_side=2000)
    for frame, (seconds, pixels) in zip([*frames, alone], [*expected, expected[-1]], strict=True):
        assert frame.seconds == pytest.approx(seconds)
        assert np.array_equal(frame.pixels, pixels)


@pytest.mark.parametrize("name", ["open-groups.mp4", "open-groups.mkv", "open-groups.ts"])
def test_only_the_group_around_a_frame_is_decoded(make_media, monkeypatch, name):
    path = make_media(name, video=AWKWARD[name])
    decoded, decode = [], index.decode_numbered

    def counting(decoder, packet, number):
        decoded.append(number)
        return decode(decoder, packet, number)

    for module in (index, frames):
        monkeypatch.setattr(module, "decode_numbered", counting)
    for number in range(70, 82):
        decoded.clear()
        assert number_in(sample_frames(path, [number / 25])[0].pixels) == number
        assert 60 - 3 <= min(decoded) <= max(decoded) <= 85


def test_a_frame_is_on_screen_from_its_own_time_until_the_next(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    frames = sample_frames(str(path), iter([0.7 - 0.4, 0.1 + 0.2, 0.2999, 0.3999, 4.0, 4.9]))
    assert [number_in(frame.pixels) for frame in frames] == [3, 3, 2, 3, 39, 39]
    assert [frame.seconds for frame in frames] == [0.3, 0.3, 0.2, 0.3, 3.9, 3.9]
    assert sample_frames(path, []) == []


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv", "clip.ts"])
def test_pictures_that_start_after_the_sound_keep_their_delay(make_media, name):
    video = {"times": [time + 6 for time in STEADY]}
    path = make_media(name, video=video, audio={"codec": "mp2", "pieces": [(5, 10)]})
    frames = sample_frames(path, [0, 1.03, 2.03])
    assert [number_in(frame.pixels) for frame in frames] == [0, 0, 25]
    assert [frame.seconds for frame in frames] == pytest.approx([1, 1, 2], abs=0.015)


def test_the_last_frame_stays_while_the_sound_goes_on(tmp_path):
    path = write_clip(tmp_path / "clip.mp4", seconds=1, sound=tone(5))
    assert number_in(sample_frames(path, [4.9])[0].pixels) == 9


@pytest.mark.parametrize("seconds", [-0.01, math.nan, math.inf, 5.1])
def test_impossible_times_are_refused(tmp_path, seconds):
    with pytest.raises(MediaError, match=r"clip\.mp4.* no frame at"):
        sample_frames(write_clip(tmp_path / "clip.mp4"), [1, seconds])


def test_a_size_of_nothing_is_refused(tmp_path):
    with pytest.raises(ValueError, match="max_side is 0"):
        sample_frames(write_clip(tmp_path / "clip.mp4"), [1], max_side=0)


def test_sound_alone_has_no_frames(make_media):
    with pytest.raises(MediaError, match=r"talk\.m4a has sound but no picture"):
        sample_frames(make_media("talk.m4a", audio={}), [0])


def test_repeats_do_not_share_pixels(tmp_path):
    first, second = sample_frames(write_clip(tmp_path / "clip.mp4"), [0.5, 0.5])
    first.pixels[:] = 0
    assert number_in(second.pixels) == 5


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.ts", "cut.avi"])
@pytest.mark.parametrize("share", [0.55, 0.6, 0.65])
def test_a_truncated_file_is_right_up_to_where_it_stops(make_media, name, share):
    def noisy(number, size):
        pixels = np.random.default_rng(number).integers(0, 255, (*size[::-1], 3), np.uint8)
        pixels[16:] = numbered(number, size)[16:]
        return pixels

    options = {"movflags": "+faststart"} if name == "cut.mp4" else {}
    video = {"draw": noisy, "options": {"preset": "ultrafast"}}
    path = make_media(name, video=video, options=options)
    os.truncate(path, int(path.stat().st_size * share))
    end = probe(path).duration
    assert end == pytest.approx(4 * share, abs=0.2)
    early, last = sample_frames(path, [1.0, end])
    assert number_in(early.pixels) == 25
    assert number_in(last.pixels) == round(last.seconds * 25)
    assert last.seconds == pytest.approx(end, abs=0.1)
    (snapped,) = sample_frames(path, [end], key_frames=True)
    assert number_in(snapped.pixels) == round(snapped.seconds * 25)
    with pytest.raises(MediaError, match="whole file was copied"):
        sample_frames(path, [3.9])


def test_a_recording_that_begins_between_key_frames_starts_at_the_next(make_media):
    path = make_media("clip.ts", video={"options": OPEN_GROUPS})
    with av.open(str(path)) as container:
        cut = list(container.demux(video=0))[23].pos
    data = path.read_bytes()
    path.write_bytes(data[: 3 * 188] + data[cut:])
    (first,) = sample_frames(path, [0])
    (later,) = sample_frames(path, [first.seconds + 1])
    assert (number_in(first.pixels), number_in(later.pixels)) == (30, 55)


def test_frames_trimmed_by_an_edit_list_are_not_shown(make_media):
    path = make_media("clip.mp4", video={"times": [time - Fraction(1, 5) for time in STEADY]})
    frames = sample_frames(path, [0, 1])
    assert [(frame.seconds, number_in(frame.pixels)) for frame in frames] == [(0, 5), (1, 30)]
    (snapped,) = sample_frames(path, [0], key_frames=True)
    assert number_in(snapped.pixels) == 5 + round(snapped.seconds * 25) >= 5


@pytest.mark.parametrize("codec", ["mpeg4", "libx264"])
def test_false_key_frames_are_not_decoded_from(make_media, tmp_path, codec):
    honest = make_media("honest.avi", video={"codec": codec, "options": {"bf": "0"}})
    with av.open(str(honest)) as source, av.open(str(tmp_path / "clip.avi"), "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream, packet.is_keyframe = stream, True
                output.mux(packet)
    plain = plain_decode(honest)
    for number in range(50, 60):
        (frame,) = sample_frames(tmp_path / "clip.avi", [number / 25])
        assert np.array_equal(frame.pixels, plain[number][1])


def test_damage_fails_the_frames_that_it_reaches_and_no_others(make_media, damage):
    path = make_media("clip.mp4", video={"options": {"x264-params": "bframes=0:scenecut=0"}})
    assert damage(path, "video", 50) == 2.0
    frames = sample_frames(path, [1.96, 2.4])
    assert [number_in(frame.pixels) for frame in frames] == [49, 60]
    for seconds in (2.0, 2.2):
        with pytest.raises(MediaError, match=r"clip\.mp4: its video track is damaged near 2\.00"):
            sample_frames(path, [seconds])


def test_a_damaged_key_frame_is_found_without_decoding_the_file(make_media, damage, monkeypatch):
    path = make_media("clip.mp4", video={"options": {"x264-params": "bframes=0:scenecut=0"}})
    damage(path, "video", 48)
    monkeypatch.delattr(index, "_verify")
    with pytest.raises(MediaError, match=r"damaged near 1\.92"):
        sample_frames(path, [2.0])


@pytest.mark.parametrize("name", ["b-frames.mp4", "b-frames.mkv", "b-frames.ts"])
def test_snapping_gives_the_nearest_key_frame_and_its_own_time(make_media, name):
    path = make_media(name, video={"options": B_FRAMES})
    frames = sample_frames(path, [0.23, 0.25, 2.0, 4.5], key_frames=True)
    assert [number_in(frame.pixels) for frame in frames] == [0, 12, 48, 96]
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.48, 1.92, 3.84])
    with pytest.raises(MediaError, match=r"no frame at 5\.10"):
        sample_frames(path, [5.1], key_frames=True)


def test_recordings_joined_end_to_end_are_refused(make_media):
    path = make_media("joined.ts", video={})
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(MediaError, match="clock jumps backwards"):
        sample_frames(path, [1])


def test_an_index_is_reused_until_its_file_changes(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    assert index.load_index(path) is index.load_index(path)
    write_clip(path, fps=20)
    assert number_in(sample_frames(path, [1])[0].pixels) == 20


def test_threads_can_share_a_file(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: sample_frames(path, [n / 10]), range(40)))
    assert [number_in(frame.pixels) for (frame,) in results] == list(range(40))


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs a list of open files")
def test_files_are_closed_even_while_their_errors_are_kept(make_media, damage):
    path = make_media("clip.mp4", video={"options": {"bf": "0"}})
    seconds = damage(path, "video", 50)
    before, kept = len(list(Path("/dev/fd").iterdir())), []
    for _ in range(10):
        sample_frames(path, [0])
        with pytest.raises(MediaError) as caught:
            sample_frames(path, [seconds])
        kept.append(caught)
    assert len(list(Path("/dev/fd").iterdir())) <= before
