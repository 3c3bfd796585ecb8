"""The editor and the scorer see the same picture, in a real browser."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from anchor_av import sample_frames
from support.playing import FRAME_MS, drag, marked, red_box, rig, shot, until, write_awkward
from support.studio import Caller, serving, write_records

# How each is written, and whether the browser is given the file itself.
CLIPS = {
    "turned.mp4": ({"rotation": 90}, True),
    "late-and-wide.mp4": ({"rotation": 180, "late_ms": 500, "aspect": Fraction(3, 2)}, True),
    "shifted.mp4": ({"rotation": 270, "start_ms": 1400}, False),
    "trimmed.mp4": ({"rotation": 90, "start_ms": -500}, False),
    "mirrored.mov": ({"codec": "mpeg4", "rotation": 90, "mirror": True, "late_ms": 300}, False),
    "open.webm": ({"codec": "libvpx", "sound": "libopus"}, True),
}
STEP_THROUGH = """async (way) => {
  const times = [];
  while (times.at(-1) !== player.seconds) {
    times.push(player.seconds);
    await player.stepFrames(way);
  }
  return times;
}"""


def on_screen(page):
    return shot(page, page.locator(".player-picture").bounding_box())


def assert_same(screen, decoded):
    """Neighbouring frames differ in at least a tenth of the picture."""
    height, width = decoded.shape[:2]
    assert screen.shape[1] / screen.shape[0] == pytest.approx(width / height, rel=0.01)
    small = np.array(Image.fromarray(screen).resize((width, height)), int)
    assert (np.abs(small - decoded).max(axis=2) > 90).mean() < 0.02


def point_in(area, x, y):
    return area["x"] + x * area["width"], area["y"] + y * area["height"]


@pytest.mark.parametrize("name", ["turned.mp4", "mirrored.mov"])
def test_a_drawn_box_is_saved_on_the_pixels_that_the_scorer_decodes(visit, name):
    path = write_awkward(Path(name), **CLIPS[name][0])
    step = {"cue": "visual", "spans": [[1.3, 3]], "description": "A red block."}
    with serving(write_records([{"media": name, "reference": [step]}])) as studio:
        page = visit(f"{studio.url}/#/edit?id=q0")
        until(page, "document.querySelector('[aria-label=Play]:enabled')")
        until(page, "document.querySelector('.player-time').innerText.startsWith('0:01')")
        before = page.locator(".player-time").inner_text()
        page.keyboard.press("ArrowRight")
        until(page, f"document.querySelector('.player-time').innerText !== {before!r}")
        page.wait_for_timeout(300)
        screen, area = on_screen(page), page.locator(".player-picture").bounding_box()
        left, top, right, bottom = red_box(screen)
        page.keyboard.press("n")
        with page.expect_response(lambda r: r.request.method == "PUT"):
            drag(page, point_in(area, left, top), point_in(area, right, bottom))
        (box,) = Caller(studio.url).read("document", id="q0")["document"]["reference"][0]["boxes"]
    (frame,) = sample_frames(path, [box["seconds"]])
    assert frame.seconds == pytest.approx(box["seconds"], abs=1e-6)
    assert_same(screen, frame.pixels)
    pixel = 1 / np.array(frame.pixels.shape[1::-1] * 2)
    assert (np.abs(np.subtract(box["xyxy"], red_box(frame.pixels))) <= pixel).all()
    assert page.faults == []


@pytest.mark.parametrize("name", CLIPS)
def test_steps_and_seeks_show_the_frames_that_the_scorer_decodes(play, name):
    options, direct = CLIPS[name]
    path = write_awkward(Path(name), **options)
    true = sorted({frame.seconds for frame in sample_frames(path, np.arange(0, 4.2, 0.004), 8)})
    page = play(path)
    until(page, "player.playable")
    served = page.request.get(page.evaluate("player.picture.querySelector('video').src")).body()
    assert (served == path.read_bytes()) == direct
    assert page.evaluate(STEP_THROUGH, 1) == pytest.approx(true, abs=1e-6)
    # The first of these is the last frame before a key frame, which browsers tend to overshoot.
    for asked in (true[11], 0, true[19] - 0.001, 3.95):
        seconds = page.evaluate("(t) => player.seek(t).then(() => player.seconds)", asked)
        (frame,) = sample_frames(path, [asked])
        assert seconds == pytest.approx(frame.seconds, abs=1e-6)
        assert_same(on_screen(page), frame.pixels)
    # In play no frame of the server's can stand in, so the browser's own clock has to be right.
    page.evaluate("player.playSpan([0.9, 1.2])")
    seen = page.evaluate(
        """() => new Promise((done) => {
          const [video, seen] = [player.picture.querySelector("video"), []];
          const watch = (_, { mediaTime }) => {
            seen.push(mediaTime);
            video.requestVideoFrameCallback(watch);
          };
          video.requestVideoFrameCallback(watch);
          player.addEventListener("state", () => player.playing || done(seen));
        })"""
    )
    assert all(np.abs(np.subtract(true, time)).min() < 0.0011 for time in seen)
    assert page.evaluate("player.picture.querySelector('video').src").endswith("encode=false")
    assert page.faults == []


def test_play_stops_at_the_end_of_the_segment_and_steps_go_back(play):
    page = play(write_awkward(Path("clip.mp4")), segment=[0.6, 0.94])
    assert page.evaluate("player.seconds") == 0.219
    page.get_by_role("button", name="Play", exact=True).click()
    until(page, "!player.playing && player.seconds === 0.935")
    assert page.evaluate(STEP_THROUGH, -1) == [time / 1000 for time in FRAME_MS[9::-1]]


def test_a_file_that_the_browser_refuses_is_encoded_for_it(play):
    page = play(write_awkward(Path("clip.mp4")))
    page.route("**/media/file?*encode=false", lambda route: route.fulfill(body="Not a video."))
    rig(page, page.evaluate("player.key"))
    until(page, "player.playable")
    assert page.evaluate("player.picture.querySelector('video').src").endswith("encode=true")


def test_a_dropped_connection_is_waited_out_and_encodes_nothing(play):
    page = play(write_awkward(Path("clip.mp4")))
    until(page, "player.playable")
    page.context.set_offline(True)
    # The browser itself reports this only after half a minute of trying.
    page.evaluate(
        """() => {
          const video = player.picture.querySelector("video");
          const value = { code: MediaError.MEDIA_ERR_NETWORK };
          Object.defineProperty(video, "error", { value, configurable: true });
          video.dispatchEvent(new Event("error"));
          delete video.error;
        }"""
    )
    until(page, "player.element.innerText.includes('Waiting for it')")
    page.context.set_offline(False)
    until(page, "player.playable")
    assert page.evaluate("player.picture.querySelector('video').src").endswith("encode=false")


def test_frames_can_be_stepped_through_when_no_copy_can_be_kept(play, monkeypatch):
    monkeypatch.setenv("ANCHOR_CACHE_GB", "0")
    page = play(write_awkward(Path("old.mov"), codec="mpeg4"))
    until(page, "player.element.innerText.includes('Raise ANCHOR_CACHE_GB')")
    assert page.evaluate("player.stepFrames(3).then(() => player.seconds)") == 0.17
    assert page.get_by_role("button", name="Play", exact=True).is_disabled()
    page.evaluate("document.querySelector('.player-note').hidden = true")
    assert_same(on_screen(page), marked(3, (160, 96)))


def test_a_photograph_is_shown_upright(play):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(marked(5, (160, 96))).save("photo.tiff", exif=turned)
    page = play("photo.tiff")
    assert_same(on_screen(page), np.rot90(marked(5, (160, 96)), -1))
    assert page.faults == []


def test_sound_alone_plays(play):
    page = play(write_awkward(Path("talk.mp3"), codec=None, sound="mp3"))
    until(page, "player.playable")
    page.mouse.click(5, 5)
    page.evaluate("player.playSpan([1, 1.2])")
    until(page, "!player.playing && player.seconds === 1.2")
    assert page.faults == []


def test_a_broken_or_missing_file_is_explained_in_the_player(play):
    Path("cut.mp4").write_bytes(write_awkward(Path("whole.mp4")).read_bytes()[:900])
    page = play("cut.mp4")
    assert "cut.mp4 is not a video" in page.locator(".player").inner_text()
    Path("cut.mp4").unlink()
    rig(page, page.evaluate("player.key"))
    assert "cut.mp4 does not exist" in page.locator(".player").inner_text()
