from fractions import Fraction

import numpy as np
import pytest

from anchor_av.media.frames import sample_frames
from anchor_av.media.probe import probe
from support.clips import write_clip

TIMES = [Fraction(n, 25) for n in range(3)]
CORNERS = np.array([[(200, 40, 40), (40, 200, 40)], [(40, 40, 200), (230, 230, 230)]], np.uint8)


def quarters(number, size):
    return CORNERS.repeat(size[1] // 2, axis=0).repeat(size[0] // 2, axis=1)


def corners_of(pixels):
    return pixels[[4, -5]][:, [4, -5]].astype(int)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.mkv"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotated_and_mirrored_video_comes_out_upright(make_media, name, turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    path = make_media(name, video={"times": TIMES, "draw": quarters, "prepare": prepare})
    expected = np.rot90(CORNERS, turns)[:, :: -1 if mirrored else 1]
    pixels = sample_frames(path, [0.08], max_side=80)[0].pixels
    assert pixels.shape == ((80, 48, 3) if turns % 2 else (48, 80, 3))
    assert pixels.flags.c_contiguous
    assert corners_of(pixels) == pytest.approx(expected.astype(int), abs=5)
    assert probe(path).size == ((96, 160) if turns % 2 else (160, 96))


@pytest.mark.parametrize(
    ("aspect", "degrees", "size"),
    [(Fraction(2), 0, (320, 96)), (Fraction(1, 2), 0, (80, 96)), (Fraction(2), 90, (96, 320))],
)
def test_non_square_pixels_are_made_square_before_turning(make_media, aspect, degrees, size):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = aspect
        stream.set_display_rotation(degrees)

    path = make_media("clip.mp4", video={"times": TIMES, "prepare": prepare})
    assert probe(path).size == size
    assert sample_frames(path, [0])[0].pixels.shape == (size[1], size[0], 3)


@pytest.mark.parametrize("max_side", [80, 512])
@pytest.mark.parametrize("colour_range", [1, 2], ids=["limited", "full"])
@pytest.mark.parametrize(("matrix", "tag"), [("ITU601", 6), ("ITU709", 1), ("BT2020", 9)])
def test_colours_follow_the_matrix_and_range(make_media, matrix, tag, colour_range, max_side):
    def prepare(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = tag, colour_range

    convert = {"dst_colorspace": matrix, "dst_color_range": colour_range}
    video = {"times": TIMES, "draw": quarters, "prepare": prepare, "convert": convert}
    (frame,) = sample_frames(make_media("clip.mp4", video=video), [0], max_side)
    assert corners_of(frame.pixels) == pytest.approx(CORNERS.astype(int), abs=4)


@pytest.mark.parametrize(
    ("max_side", "shape"), [(4000, (120, 160, 3)), (100, (75, 100, 3)), (1, (1, 1, 3))]
)
def test_frames_shrink_in_proportion_and_never_grow(tmp_path, max_side, shape):
    (frame,) = sample_frames(write_clip(tmp_path / "clip.mp4", seconds=0.1), [0], max_side)
    assert (frame.pixels.shape, frame.pixels.dtype) == (shape, np.uint8)
