import sys

import numpy as np
import pytest
from scenedetect import ContentDetector, detect

from anchor_av.core.errors import MediaError, SetupError
from anchor_av.media.frames import sample_frames
from anchor_av.media.scenes import count_scenes, scene_cuts
from support.clips import write_clip

GREYS = (40, 220)


def film(cuts, seconds):
    def draw(time):
        return np.full((48, 64, 3), GREYS[sum(cut <= time for cut in cuts) % 2], np.uint8)

    return write_clip("film.mp4", seconds=seconds, fps=5, draw=draw)


def test_cuts_are_found_and_a_scene_under_five_seconds_is_not_one():
    assert scene_cuts(film([2, 8, 14], 20), "key") == [8, 14]


def test_cuts_in_real_footage_are_the_librarys_own(clips):
    times = np.arange(15) / 10
    shots = [
        [frame.pixels[:120, :160] for frame in sample_frames(clips / name, times, 320)] * 4
        for name in ("cockatoo.mp4", "bunny.mp4", "dog.mp4")
    ]
    pictures = [picture for shot in shots for picture in shot]
    path = write_clip("film.mp4", seconds=18, draw=lambda time: pictures[round(time * 10)])
    scenes = detect(str(path), ContentDetector(27, 5.0))
    assert len(scenes) > 1
    assert scene_cuts(path, "key") == pytest.approx([s.seconds for s, _ in scenes[1:]], abs=0.002)


@pytest.mark.parametrize(("window", "count"), [((0, 30), 3), ((7.9, 14.1), 1), ((7, 14), 2)])
def test_a_cut_at_the_edge_of_a_window_adds_no_scene(window, count):
    assert count_scenes([8, 14], window) == count


def test_cuts_are_kept_and_only_finding_new_ones_needs_the_extra(monkeypatch):
    path = film([6], 8)
    assert scene_cuts(path, "key") == [6]
    monkeypatch.setitem(sys.modules, "scenedetect", None)
    assert scene_cuts(path, "key") == [6]
    with pytest.raises(SetupError, match=r"pip install .*anchor-av\[build\]"):
        scene_cuts(path, "another key")


def test_a_file_that_is_not_a_video_is_named(tmp_path):
    (path := tmp_path / "film.mp4").write_text("Not found")
    with pytest.raises(MediaError, match=r"film\.mp4"):
        scene_cuts(path, "key")
