import math
import os
from fractions import Fraction

import av
import numpy as np
import pytest

from anchor_av.core.errors import MediaError
from anchor_av.media.frames import sample_frames
from anchor_av.media.sound import SAMPLE_RATE, audible_spans, decode_wav, encode_wav, read_sound
from support.clips import number_in, tone, write_clip

SMALL_VIDEO = {"times": [Fraction(n, 5) for n in range(40)], "size": (32, 32)}


def sweep(times):
    """A rising note, which matches itself at one offset only."""
    return 0.4 * np.sin(2 * np.pi * (200 * times + 90 * times**2))


def assert_is_sweep(samples, start, within_ms=1.0):
    expected = sweep(start + np.arange(len(samples)) / SAMPLE_RATE)
    lag = np.correlate(samples, expected, "full").argmax() - (len(samples) - 1)
    assert abs(lag) / SAMPLE_RATE * 1000 <= within_ms
    assert np.corrcoef(np.roll(samples, -lag), expected)[0, 1] > 0.95
    assert samples.std() == pytest.approx(expected.std(), rel=0.1)


@pytest.mark.parametrize(
    ("name", "audio", "video"),
    [
        ("aac.mp4", {"rate": 44_100}, SMALL_VIDEO),
        ("aac.m4a", {"layout": "mono", "rate": 16_000}, None),
        ("opus.webm", {"codec": "libopus"}, {**SMALL_VIDEO, "codec": "libvpx"}),
        ("opus.ogg", {"codec": "libopus"}, None),
        ("flac.mkv", {"codec": "flac", "rate": 44_100}, SMALL_VIDEO),
        ("surround.flac", {"codec": "flac", "layout": "7.1"}, None),
        ("unnamed-channels.wav", {"codec": "pcm_s16le", "layout": "11 channels"}, None),
        ("telephone.wav", {"codec": "pcm_u8", "layout": "mono", "rate": 8000}, None),
        ("pcm.avi", {"codec": "pcm_s16le"}, {**SMALL_VIDEO, "codec": "mpeg4"}),
        ("song.mp3", {"codec": "libmp3lame", "rate": 44_100}, None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sound_comes_from_the_right_moment(make_media, name, audio, video):
    path = make_media(name, video=video, audio={"pieces": [(0, 6)], "signal": sweep, **audio})
    for start in (0.0, 0.7, 3.3333, 5.6):
        samples = read_sound(path, start, start + 0.3)
        assert (samples.shape, samples.dtype) == ((4800,), np.float32)
        assert_is_sweep(samples, start)


@pytest.mark.parametrize(
    ("name", "codec"), [("clip.mov", "pcm_s16le"), ("clip.mkv", "flac"), ("clip.ts", "libopus")]
)
@pytest.mark.parametrize(("video_start", "sound_start"), [(2, 3), (3, 2)])
def test_sound_and_pictures_share_a_clock(make_media, name, codec, video_start, sound_start):
    video = {"times": [video_start + Fraction(n, 25) for n in range(100)]}
    audio = {"codec": codec, "pieces": [(sound_start, 7)], "signal": sweep}
    path = make_media(name, video=video, audio=audio)
    (frame,) = sample_frames(path, [3.02])
    written_at = video_start + number_in(frame.pixels) / 25
    assert frame.seconds == pytest.approx(3, abs=0.02)
    assert_is_sweep(read_sound(path, frame.seconds, frame.seconds + 0.3), written_at)
    assert read_sound(path, 0, 0.9).any() == (sound_start < video_start)


def test_gaps_and_the_time_after_the_end_are_silent(make_media):
    audio = {"codec": "pcm_s16le", "pieces": [(0, 1), (3, 4)], "signal": sweep}
    path = make_media("gap.mkv", audio=audio)
    assert audible_spans(read_sound(path, 0, 6)) == [(0, 1), (3, 4)]
    assert audible_spans(read_sound(path, 2.5, 3.5)) == [(0.5, 1)]
    assert not read_sound(path, 1.6, 2.4).any()
    assert_is_sweep(read_sound(path, 0, 4)[56_000:60_000], 3.5)


def test_stray_timestamps_are_ignored_but_a_lasting_step_is_followed(tmp_path):
    with av.open(str(path := tmp_path / "jitter.mkv"), "w") as output:
        stream = output.add_stream("pcm_f32le", SAMPLE_RATE, layout="mono")
        for number in range(100):
            first = 320 * number + (240 if number >= 50 else 0)
            packet = av.Packet(
                sweep((first + np.arange(320)) / SAMPLE_RATE).astype("<f4").tobytes()
            )
            packet.stream, packet.time_base = stream, Fraction(1, SAMPLE_RATE)
            packet.pts = packet.dts = first + (160 if number % 7 == 3 else 0)
            output.mux(packet)
    samples, expected = read_sound(path, 0, 2), sweep(np.arange(32_000) / SAMPLE_RATE)
    assert np.allclose(samples[:16_000], expected[:16_000], atol=1e-5)
    assert np.allclose(samples[20_000:], expected[20_000:], atol=1e-5)


def test_a_truncated_track_is_right_up_to_where_it_stops(make_media):
    path = make_media("cut.m4a", audio={"signal": sweep}, options={"movflags": "+faststart"})
    os.truncate(path, path.stat().st_size // 2)
    ((start, end),) = audible_spans(read_sound(path, 0, 4))
    assert (start, end) == (0, pytest.approx(2, abs=0.4))


@pytest.mark.parametrize("place", [0, 1, 100])
def test_one_bad_packet_loses_only_its_own_moment(make_media, damage, place):
    path = make_media("clip.m4a", audio={"signal": sweep})
    whole = read_sound(path, 0, 4)
    seconds = damage(path, "audio", place)
    assert (seconds < 0) == (place == 0)
    changed = np.flatnonzero(np.abs(read_sound(path, 0, 4) - whole) > 0.05) / SAMPLE_RATE
    assert (np.abs(changed - seconds) < 0.05).all()
    assert audible_spans(read_sound(path, 0, 4)) == [(pytest.approx(0, abs=0.05), 4)]


def test_scattered_bad_packets_add_up_to_damage(make_media, damage):
    path = make_media("clip.m4a", audio={"signal": sweep})
    for place in range(100, 140, 3):
        damage(path, "audio", place)
    with pytest.raises(MediaError, match="audio track is damaged near 2"):
        read_sound(path, 0, 4)


def test_lasting_damage_is_an_error_not_silence(make_media, damage):
    path = make_media("clip.m4a", audio={"signal": sweep})
    seconds, *_ = [damage(path, "audio", place) for place in range(100, 112)]
    assert_is_sweep(read_sound(path, 3, 3.3), 3)
    with pytest.raises(MediaError, match=f"audio track is damaged near {seconds:.2f} s"):
        read_sound(path, 1, 3)


@pytest.mark.parametrize("name", ["bunny.mp4", "dubbed.mp4"])
def test_a_part_of_a_real_clip_equals_that_part_of_the_whole(clips, name):
    whole, part = read_sound(clips / name, 0, 5.2), read_sound(clips / name, 4.8, 5.2)
    assert np.corrcoef(whole[-len(part) :], part)[0, 1] > 0.98


def test_a_track_of_digital_silence_has_nothing_audible(clips):
    assert audible_spans(read_sound(clips / "cockatoo.mp4", 0, 14)) == []


def test_a_missing_track_is_an_error_not_silence(tmp_path):
    with pytest.raises(MediaError, match=r"clip\.mp4 has no sound track"):
        read_sound(write_clip(tmp_path / "clip.mp4"), 0, 1)


@pytest.mark.parametrize(("start", "end"), [(-1, 1), (2, 1), (math.nan, 1), (0, math.inf)])
def test_impossible_spans_are_refused(tmp_path, start, end):
    with pytest.raises(MediaError, match="Times run forwards"):
        read_sound(write_clip(tmp_path / "clip.mp4", seconds=1, sound=tone(1)), start, end)


@pytest.mark.parametrize(
    ("samples", "expected"),
    [
        (tone(0), []),
        (tone(1, []), []),
        (tone(1, []) + 0.2, []),
        (tone(1), [(0, 1)]),
        (tone(1) * 0.006, [(0, 1)]),
        (tone(1) * 0.004, []),
        (tone(3, [(0.5, 1), (1.2, 1.5), (1.8, 2.07)]), [(0.5, 1.5), (1.8, 2.07)]),
    ],
    ids=["nothing", "silence", "offset", "tone", "-58 dB", "-61 dB", "gaps"],
)
def test_audible_spans(samples, expected):
    assert audible_spans(samples) == expected


def test_wav_keeps_samples_and_clips_what_is_too_loud(tmp_path):
    samples = np.concatenate([tone(0.5), np.float32([1.5, -1.5])])
    (tmp_path / "sound.wav").write_bytes(wav := encode_wav(samples))
    assert decode_wav(wav) == pytest.approx(samples.clip(-1, 1), abs=1e-4)
    assert np.array_equal(read_sound(tmp_path / "sound.wav", 0, 0.5), decode_wav(wav)[:-2])
    assert encode_wav(decode_wav(wav)) == wav


def test_other_data_is_not_taken_for_our_wav(make_media):
    stereo = make_media("stereo.wav", audio={"codec": "pcm_s16le"}).read_bytes()
    for data in (b"", b"not a sound at all", encode_wav(tone(1))[:-101], stereo):
        with pytest.raises(MediaError, match="16 kHz mono WAV"):
            decode_wav(data)
