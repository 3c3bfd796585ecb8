"""Files whose plain decode is not what a person sees or hears."""

import struct
import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import anchor_av
from anchor_av.media.frames import sample_frames
from anchor_av.media.probe import probe
from anchor_av.media.proxy import Proxies
from anchor_av.media.reader import LocalMediaReader
from anchor_av.media.sound import SAMPLE_RATE, audible_spans, read_sound
from anchor_av.running import sources
from anchor_av.running.store import open_store
from support.clips import hdr_signal
from support.runs import item, reply, write_items

PQ, HLG = 16, 18
COLOURS = np.array(
    [[(223, 30, 32), (40, 200, 40), (50, 60, 210)], [(30,) * 3, (128,) * 3, (200, 150, 120)]]
)
LIGHT = (COLOURS / 255) ** 2.4
LEVEL = 0.3 / np.sqrt(2)


def note(times):
    return 0.3 * np.sin(2 * np.pi * 440 * times)


def spread(gains, signal=note):
    return lambda times: np.outer(signal(times), gains)


def squares(path):
    return sample_frames(path, [0])[0].pixels[8::16, 8::16].astype(int)


def assert_has_the_colours(pixels, within):
    """Compares light, since rounding moves the code of a vivid colour's darkest part a long way."""
    assert (pixels / 255) ** 2.4 == pytest.approx(LIGHT, abs=within)


def proxy_of(path):
    proxies = Proxies(LocalMediaReader())
    while proxies.prepare(path, encode=False) is not None:
        time.sleep(0.05)
    return proxies.find(path, encode=False)


@pytest.mark.parametrize(
    ("layout", "gains"),
    [
        ("stereo", [1, -1]),
        ("stereo", [-0.7, 1]),
        ("5.1", [0, 0, 1, 0, 0, 0]),
        ("5.1", [0.02, 0.02, 1, 0, 0.01, 0.01]),
        ("7.1", [0, 0, 1, 0, 0, 0, 0, 0]),
    ],
    ids=["opposite", "nearly opposite", "centre", "centre and echo", "centre of 7.1"],
)
def test_sound_that_the_mean_would_lose_keeps_its_level(make_media, layout, gains):
    audio = {"layout": layout, "signal": spread(gains), "pieces": [(0, 1)], "rate": 16_000}
    path = make_media("clip.m4a", audio=audio)
    expected = note(0.2 + np.arange(8000) / SAMPLE_RATE)
    assert np.abs(read_sound(path, 0.2, 0.7)) == pytest.approx(np.abs(expected), abs=0.03)
    assert probe(path).remixed


@pytest.mark.parametrize(
    ("layout", "gains"), [("stereo", [1, 0]), ("stereo", [1, -0.3]), ("5.1", [1, 1, 1, 0, 0, 0])]
)
def test_ordinary_sound_is_exactly_the_mean_of_its_channels(make_media, layout, gains):
    audio = {"codec": "pcm_f32le", "rate": 16_000, "layout": layout, "signal": spread(gains)}
    path = make_media("clip.wav", audio=audio)
    channels = spread(gains)(np.arange(SAMPLE_RATE) / SAMPLE_RATE).astype(np.float32)
    assert np.array_equal(read_sound(path, 0, 1), channels.mean(axis=1))
    assert not probe(path).remixed


def test_real_clips_need_no_correction(clips):
    assert {(info.hdr, info.remixed) for info in map(probe, clips.glob("*.mp4"))} == {(False,) * 2}


def test_one_shot_of_opposite_phase_is_heard_too(make_media):
    def signal(times):
        return np.c_[note(times), np.where((times >= 1) & (times < 2), -1, 1) * note(times)]

    path = make_media("clip.wav", audio={"codec": "pcm_s16le", "signal": signal})
    assert audible_spans(read_sound(path, 0, 4)) == [(0, 4)]
    assert read_sound(path, 1.1, 1.9).std() == pytest.approx(LEVEL, rel=0.05)


@pytest.mark.parametrize("name", ["clip.mov", "clip.mkv"])
def test_a_silent_first_track_does_not_hide_a_brief_sound_in_the_second(make_media, name):
    track = {"codec": "pcm_s16le", "rate": 8000, "layout": "mono", "pieces": [(0, 40)]}
    brief = {**track, "signal": lambda times: note(times) * (np.abs(times - 13) < 0.25)}
    path = make_media(name, audio=[{**track, "pieces": [(0, 1)]}, brief])
    assert audible_spans(read_sound(path, 10, 15)) == [pytest.approx((2.75, 3.25), abs=0.02)]
    assert (probe(path).duration, probe(path).remixed) == (40, True)


def test_a_first_track_with_any_sound_is_the_one_that_is_heard(make_media):
    track = {"codec": "pcm_s16le", "rate": 8000, "layout": "mono", "pieces": [(0, 40)]}
    brief = {**track, "signal": lambda times: note(times) * (np.abs(times - 13) < 0.25)}
    path = make_media("clip.mkv", audio=[brief, {**track, "signal": note}])
    assert not read_sound(path, 0, 5).any()
    assert not probe(path).remixed


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_video_keeps_its_colours(make_hdr, transfer):
    path = make_hdr(transfer, LIGHT)
    assert squares(path)[0, 0] == pytest.approx([223, 30, 32], abs=6)
    assert_has_the_colours(squares(path), within=0.02)
    assert_has_the_colours(sample_frames(path, [0], max_side=36)[0].pixels[6::12, 6::12], 0.05)
    assert probe(path).hdr


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_highlights_are_bright_and_stay_apart(make_hdr, transfer):
    white, brighter, brightest = squares(make_hdr(transfer, np.ones(3) * [[[1], [2], [4.5]]]))[0]
    assert (white > 230).all()
    assert (white < brighter).all()
    assert (brighter < brightest).all()


@pytest.mark.parametrize("name", ["photo.png", "photo.avif"])
def test_hdr_images_keep_their_colours(name):
    signal = np.rint(255 * hdr_signal(PQ, LIGHT)).astype(np.uint8)
    chunks = PngInfo()
    chunks.add(b"cICP", bytes([9, PQ, 0, 1]))
    picture = Image.fromarray(signal.repeat(16, axis=0).repeat(16, axis=1))
    picture.save(name, pnginfo=chunks, quality=100, subsampling="4:4:4")
    path = Path(name)
    usual, hdr = (b"nclx" + struct.pack(">HH", *tags) for tags in [(1, 13), (9, PQ)])
    path.write_bytes(path.read_bytes().replace(usual, hdr))
    assert_has_the_colours(squares(path), within=0.05)
    assert probe(path).hdr


def test_the_studio_plays_hdr_as_models_see_it(make_hdr):
    proxy = proxy_of(make_hdr(HLG, LIGHT, "yuv420p"))
    assert not probe(proxy).hdr
    assert_has_the_colours(squares(proxy), within=0.05)


def test_the_studio_plays_the_track_that_models_hear(make_media):
    track = {"pieces": [(0, 1)], "rate": 16_000}
    path = make_media("clip.m4a", audio=[track, {**track, "signal": spread([1, -1])}])
    with av.open(str(proxy_of(path))) as proxy:
        heard = np.hstack([frame.to_ndarray().mean(axis=0) for frame in proxy.decode(audio=0)])
    assert heard.std() == pytest.approx(LEVEL, rel=0.1)


@pytest.mark.parametrize(
    ("fault", "audio", "holds"),
    [("hdr", "none", False), ("remixed", "native", False), ("remixed", "none", True)],
)
def test_a_reply_to_a_plain_decode_holds_unless_what_was_sent_was_wrong(
    server, make_media, make_hdr, monkeypatch, fault, audio, holds
):
    sound = {"signal": spread([1, -1]), "pieces": [(0, 1)]}
    video = {"times": [0, 1], "size": (32, 32)}
    path = make_hdr(PQ, LIGHT) if fault == "hdr" else make_media("a.mp4", video=video, audio=sound)
    write_items(item(media=str(path), reference=[]))
    server.models["m"] = reply()
    Path("anchor.toml").write_text('[models."openai/m"]\ninputs = ["text", "image", "audio"]\n')

    def response_key():
        anchor_av.run("items.jsonl", "openai/m", "run", settings=anchor_av.Settings(audio=audio))
        with open_store(Path("run")) as store:
            (row,) = store.rows().values()
        return row.response_key

    corrected, plain = response_key(), replace(probe(path), hdr=False, remixed=False)
    monkeypatch.setattr(sources, "probe", lambda path: plain)
    assert (response_key() == corrected) == holds
