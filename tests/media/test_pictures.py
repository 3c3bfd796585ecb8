import io

import numpy as np
import pytest
from PIL import ExifTags, Image

from anchor_av.core.errors import MediaError
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import decode_picture, encode_jpeg
from anchor_av.media.probe import MediaInfo, probe
from anchor_av.media.sound import read_sound
from support.clips import number_in, numbered


def test_jpeg_keeps_the_picture():
    pixels = numbered(613)
    assert np.abs(decode_picture(encode_jpeg(pixels)).astype(int) - pixels).max() <= 8
    assert len(encode_jpeg(pixels, quality=20)) < len(encode_jpeg(pixels))


@pytest.mark.parametrize("data", [b"", b"words", encode_jpeg(numbered(1))[:700]], ids=len)
def test_other_bytes_are_not_a_picture(data):
    with pytest.raises(MediaError, match="not a whole picture"):
        decode_picture(data)


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "webp", "bmp", "tiff"])
def test_an_image_is_on_screen_at_every_time(tmp_path, suffix):
    Image.fromarray(numbered(77)).save(path := tmp_path / f"still.{suffix}")
    assert probe(path) == MediaInfo("image", 0.0, (160, 120), has_sound=False)
    frames = sample_frames(path, [0, 30], max_side=80)
    assert [(f.seconds, f.pixels.shape, number_in(f.pixels)) for f in frames] == [
        (0.0, (60, 80, 3), 77)
    ] * 2
    with pytest.raises(MediaError, match="no sound track"):
        read_sound(path, 0, 1)


def test_a_photograph_is_turned_by_its_exif(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(numbered(77))).save(path := tmp_path / "photo.jpg", exif=exif)
    assert probe(path).size == (160, 120)
    assert number_in(sample_frames(path, [0])[0].pixels) == 77


@pytest.mark.parametrize(
    ("mode", "colour", "shown"),
    [("RGBA", (9, 9, 9, 0), 255), ("I;16", 0x8000, 128), ("L", 50, 50)],
)
def test_transparent_deep_and_grey_pictures_become_rgb(mode, colour, shown):
    Image.new(mode, (2, 1), colour).save(buffer := io.BytesIO(), "PNG")
    assert decode_picture(buffer.getvalue()).tolist() == [[[shown] * 3] * 2]


def test_half_an_image_is_refused(tmp_path):
    (path := tmp_path / "half.jpg").write_bytes(encode_jpeg(numbered(1))[:700])
    with pytest.raises(MediaError, match=r"half\.jpg cannot be read as an image"):
        probe(path)


def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path):
    (path := tmp_path / "huge.ppm").write_bytes(b"P6 20000 9000 255 ")
    with pytest.raises(MediaError, match="over the limit of 178,956,970 pixels"):
        probe(path)
