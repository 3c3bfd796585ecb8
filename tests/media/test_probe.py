import hashlib
import os
import socket
import struct
from fractions import Fraction
from pathlib import Path

import pytest
from av.stream import Disposition

from anchor_av.core.errors import MediaError
from anchor_av.media.frames import sample_frames
from anchor_av.media.probe import MediaInfo, content_digest, probe
from anchor_av.media.sound import read_sound
from support.clips import tone, write_clip

READERS = pytest.mark.parametrize(
    "read",
    [probe, lambda path: sample_frames(path, [0]), lambda path: read_sound(path, 0, 1)],
    ids=["probe", "frames", "sound"],
)


@pytest.mark.parametrize(
    ("name", "duration", "size", "has_sound"),
    [
        ("bikes.mp4", 10.0, (640, 272), False),
        ("bunny.mp4", 5.312, (1280, 720), True),
        ("cockatoo.mp4", 14.0, (1280, 720), True),
        ("dog.mp4", 1.6, (1920, 1080), True),
    ],
)
def test_real_clips(clips, name, duration, size, has_sound):
    expected = MediaInfo("video", pytest.approx(duration, abs=0.001), size, has_sound)
    assert probe(clips / name) == expected


def test_the_longer_track_sets_the_duration(tmp_path):
    assert probe(write_clip(tmp_path / "a.mp4", seconds=2, sound=tone(6))).duration == 6
    assert probe(write_clip(tmp_path / "b.mp4", seconds=6, sound=tone(2))).duration == 6


def test_cover_art_is_not_video(make_media):
    def prepare(stream):
        stream.disposition = Disposition.attached_pic

    cover = {"codec": "png", "pix_fmt": "rgb24", "times": [Fraction(0)], "prepare": prepare}
    path = make_media("song.mp3", video=cover, audio={"codec": "libmp3lame"})
    assert probe(path) == MediaInfo("audio", pytest.approx(4, abs=0.05), None, True)


@pytest.mark.parametrize("claimed_ms", [1000.0, 3_600_000.0])
def test_a_lying_header_is_not_believed(make_media, claimed_ms):
    path = make_media("clip.mkv", video={})
    honest, lie = (b"\x44\x89\x88" + struct.pack(">d", ms) for ms in (4000.0, claimed_ms))
    assert honest in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(honest, lie))
    assert probe(path).duration == 4


@READERS
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.mp4", None, "does not exist. Fix the path"),
        ("empty.mp4", b"", "is empty"),
        ("page.mp4", b"<html>Not found</html>", "is not a video, sound or image"),
        ("notes.txt", b"FFmpeg would play this as a film.\n" * 200, "is not a video, sound or"),
        ("fake.jpg", b"no picture here", "is not a video, sound or image"),
        ("words.srt", b"1\n00:00:01,000 --> 00:00:02,000\nHello\n", "is not a video, sound or"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_unusable_files_are_named_with_the_cause(tmp_path, read, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MediaError, match=f"{name} {message}"):
        read(tmp_path / name)


@READERS
def test_a_folder_is_refused(tmp_path, read):
    with pytest.raises(MediaError, match="is a folder"):
        read(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_rather_than_waited_on(tmp_path):
    os.mkfifo(tmp_path / "live.mp4")
    with pytest.raises(MediaError, match="is a pipe or a device"):
        probe(tmp_path / "live.mp4")


@pytest.mark.parametrize(
    ("known", "unknown", "kind"),
    [(b"V_MPEG4/ISO/AVC", b"V_NOBODY/KNOWS1", "video"), (b"A_AAC", b"A_XYZ", "audio")],
)
def test_an_unknown_codec_is_reported_before_any_work(make_media, known, unknown, kind):
    path = make_media("clip.mkv", video={}, audio={})
    path.write_bytes(path.read_bytes().replace(known, unknown))
    with pytest.raises(MediaError, match=rf"clip\.mkv: its {kind} track \(unknown codec\)"):
        probe(path)


def test_a_track_of_rubbish_is_reported_with_its_codec(make_media, damage):
    path = make_media("clip.mp4", video={"times": [Fraction(0)]})
    damage(path, "video", 0)
    with pytest.raises(MediaError, match=r"video track \(codec h264\) cannot be decoded"):
        probe(path)


def test_a_bare_stream_is_refused_rather_than_given_a_guessed_rate(make_media):
    with pytest.raises(MediaError, match="frames have no times"):
        probe(make_media("clip.h264", video={}))


@READERS
def test_addresses_and_playlists_never_reach_the_network(tmp_path, read):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/clip.ts"
        with pytest.raises(MediaError, match="Only local files are read"):
            read(Path(address))
        playlists = {
            "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{address}\n#EXT-X-ENDLIST",
            "list.mp4": f"ffconcat version 1.0\nfile '{address}'\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(MediaError, match=name):
                read(tmp_path / name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_playlist_of_local_files_is_refused(tmp_path):
    write_clip(tmp_path / "part.mp4")
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile part.mp4\n")
    with pytest.raises(MediaError, match="is a playlist"):
        probe(tmp_path / "list.ffconcat")


@pytest.mark.parametrize("name", ["concat:a.mp4", "100%d é?#.mp4", "-.mp4"])
def test_odd_names_are_only_names(name):
    assert probe(write_clip(Path(name), seconds=1)).duration == 1


def test_the_digest_is_of_the_bytes(tmp_path):
    path = write_clip(tmp_path / "clip.mp4")
    assert content_digest(path) == hashlib.sha256(path.read_bytes()).hexdigest()
    with pytest.raises(MediaError, match="does not exist"):
        content_digest(tmp_path / "gone.mp4")


def test_a_file_is_probed_and_hashed_once_until_it_changes(tmp_path, monkeypatch):
    path = write_clip(tmp_path / "clip.mp4")
    known = probe(path), content_digest(path)
    with monkeypatch.context() as patch:
        patch.delattr("anchor_av.media.probe.guarded")
        patch.delattr(hashlib, "file_digest")
        assert (probe(path), content_digest(path)) == known
    write_clip(path, seconds=2)
    assert probe(path).duration == 2


def test_a_change_that_keeps_the_size_and_the_date_is_noticed(tmp_path):
    path = tmp_path / "clip.mp4"
    for content in (b"one", b"two", b"six"):
        path.write_bytes(content)
        os.utime(path, (1, 1))
        assert content_digest(path) == hashlib.sha256(content).hexdigest()


def test_tags_that_are_not_utf_8_do_no_harm():
    path = Path(write_clip("clip.mp4", sound=tone(4)))
    whole = path.read_bytes()
    assert b"VideoHandler" in whole
    path.write_bytes(whole.replace(b"VideoH", b"Vid\xe9oH"))
    assert (probe(path).duration, len(sample_frames(path, [0, 1]))) == (pytest.approx(4, 0.02), 2)
