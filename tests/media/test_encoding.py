import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from anchor_av.core.errors import MediaError
from anchor_av.media.encoding import write_video
from anchor_av.media.frames import sample_frames
from anchor_av.media.probe import MediaInfo, probe
from anchor_av.media.sound import audible_spans, read_sound
from support.clips import number_in, numbered, tone, write_clip


@pytest.mark.parametrize(("size", "written"), [((64, 48), (64, 48)), ((65, 49), (66, 50))])
def test_a_written_clip_reads_back(tmp_path, size, written):
    picture = np.full((size[1], size[0], 3), (220, 30, 60), np.uint8)
    sound = tone(2, [(0.5, 1.25)])
    path = write_clip(tmp_path / "clip.mp4", seconds=2, draw=lambda _: picture, sound=sound)
    assert probe(path) == MediaInfo("video", 2.0, written, has_sound=True)
    with av.open(str(path)) as container:
        assert container.streams.video[0].pix_fmt == "yuv420p"
    assert np.abs(sample_frames(path, [1])[0].pixels.astype(int) - picture[0, 0]).max() <= 3
    assert np.corrcoef(read_sound(path, 0, 2), sound)[0, 1] > 0.99


def test_the_same_input_gives_the_same_bytes_whatever_memory_held_before(tmp_path):
    script = "from support.audited_models import make_items; make_items('.', 1, twice=False)"
    written = set()
    for filler in ("1", "170"):
        variables = {"MALLOC_PERTURB_": filler, "PYTHONPATH": str(Path(__file__).parents[1])}
        subprocess.run([sys.executable, "-c", script], env=os.environ | variables, check=True)
        written.add(next(tmp_path.glob("*.mp4")).read_bytes())
    assert len(written) == 1


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(MediaError, match=r"gone.clip\.mp4 cannot be written"):
        write_video(tmp_path / "gone" / "clip.mp4", [numbered(0)], fps=10)


def test_no_pictures_make_no_file(tmp_path):
    with pytest.raises(ValueError, match="no pictures"):
        write_video(tmp_path / "clip.mp4", [], fps=10)
    assert not (tmp_path / "clip.mp4").exists()


def test_sound_in_pieces_gives_the_same_bytes_as_sound_in_one(tmp_path):
    sound = tone(4.5)
    whole, pieces = tmp_path / "whole.mp4", tmp_path / "pieces.mp4"
    for path, given in ((whole, sound), (pieces, iter(np.split(sound, [7, 7, 30_000])))):
        write_video(path, map(numbered, range(40)), fps=10, sound=given)
    assert pieces.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    ("fps", "count"),
    [
        (Fraction(7, 3), 21),
        (Fraction(1000, 7321), 5),
        (Fraction(1000, 7321), 1),
        (Fraction(900_000, 10_001), 900),
        (Fraction(32_000_000, 9_876_543), 32),
    ],
)
def test_a_fractional_rate_keeps_the_length_and_the_sound_in_step(tmp_path, fps, count):
    path, length = tmp_path / "clip.mp4", float(count / fps)
    beep = (length - 1, length - 0.5)
    pictures = (numbered(number, (80, 16)) for number in range(count))
    write_video(path, pictures, fps=fps, sound=tone(length, [beep]))
    with av.open(str(path)) as container:
        track = container.streams.video[0]
        assert float(track.duration * track.time_base) == pytest.approx(length, abs=0.002)
        assert container.duration / av.time_base == pytest.approx(length, abs=0.07)
        frames = [
            (frame.time, number_in(frame.to_ndarray(format="rgb24", threads=1)))
            for frame in container.decode(track)
        ]
    assert frames == [(pytest.approx(float(n / fps), abs=0.001), n) for n in range(count)]
    assert audible_spans(read_sound(path, 0, length)) == [pytest.approx(beep, abs=0.07)]
