"""Awkward clips in which every frame differs, and a page of nothing but a player and its parts."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image

from support.clips import numbered

# Runs of short frames among long ones, as from a phone or a screen recorder.
_GAPS_MS = [33, 17, 120, 8, 41, 400, 33, 33, 250, 12, 66, 20] * 3
FRAME_MS = np.cumsum([0, *_GAPS_MS]).tolist()
BEEP = (1.5, 2.0)

_RIG = """async ([key, segment]) => {
  const load = (name) => import(`/static/${name}.js`);
  const [{ Player }, { Stage }, { Timeline }, { h }, { stylesLoaded }] = await Promise.all(
    ["media/player", "media/stage", "media/timeline", "dom", "styles"].map(load));
  window.player?.destroy();
  window.told = [];
  const telling = (...names) => Object.fromEntries(
    names.map((name) => [name, (...what) => told.push([name, ...what])]));
  window.player = new Player(key, { segment });
  window.stage = new Stage(player, telling("onDraw", "onChange", "onSelect", "onClick"));
  window.timeline = new Timeline(player, telling("onSpan", "onNewSpan", "onSelect"));
  const style = { display: "flex", "flex-direction": "column", height: "100dvh" };
  document.body.replaceChildren(
    h("div", { style }, player.element, player.controls, timeline.element));
  await Promise.all([player.ready.catch(() => {}), stylesLoaded()]);
}"""


def rig(page, key, segment=None):
    """`player`, `stage` and `timeline` become globals, and `told` lists what they report."""
    page.evaluate(_RIG, [key, segment])
    return page


def until(page, condition):
    """Playwright's own waiting evaluates text in the page, which its content policy forbids."""
    page.evaluate(
        f"""async () => {{
          for (const began = Date.now(); !({condition}); ) {{
            if (Date.now() - began > 60_000) throw new Error("Waited in vain.");
            await new Promise((wake) => setTimeout(wake, 20));
          }}
        }}"""
    )


def drag(page, start, end, release=True):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    if release:
        page.mouse.up()


def shot(page, area):
    """The pixels on screen in an area given as Playwright gives a bounding box."""
    return np.array(Image.open(io.BytesIO(page.screenshot(clip=area))).convert("RGB"))


def marked(number, size):
    """The frame's number in bars, and a red block that lies off centre and moves."""
    picture = numbered(number, size)
    left = 8 + 2 * number
    picture[8:32, left : left + 40] = (230, 20, 20)
    return picture


def red_box(pixels):
    """Where `marked` has its block, in 0..1."""
    red = (pixels[..., 0] > 125) & (pixels[..., 0] > pixels[..., 1].astype(int) + 100)
    rows, columns = np.flatnonzero(red.any(axis=1)), np.flatnonzero(red.any(axis=0))
    height, width = red.shape
    return [
        columns[0] / width,
        rows[0] / height,
        (columns[-1] + 1) / width,
        (rows[-1] + 1) / height,
    ]


def write_awkward(
    path, codec="libx264", sound="aac", rotation=0, mirror=False, aspect=None, late_ms=0, start_ms=0
):
    """A clip at the times `FRAME_MS`, with a tone during `BEEP`. Either codec may be None.

    The picture begins `late_ms` after the sound, and the sound at `start_ms` by its own stamps.
    """
    with av.open(str(path), "w") as output:
        tracks = []
        if codec:
            video = output.add_stream(codec, 25, options={"g": "12", "b": "2M"})
            video.width, video.height = 160, 96
            video.codec_context.time_base = Fraction(1, 1000)
            video.codec_context.thread_count = 1
            if rotation or mirror:
                video.set_display_rotation(rotation, hflip=mirror)
            if aspect:
                video.codec_context.sample_aspect_ratio = aspect
            tracks.append(_pictures(video, start_ms + late_ms))
        if sound:
            tracks.append(_beep(output.add_stream(sound, 48_000, layout="mono"), start_ms))
        packets = [packet for track in tracks for packet in track]
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def _pictures(video, start_ms):
    for number, time in enumerate(FRAME_MS):
        frame = av.VideoFrame.from_ndarray(marked(number, (160, 96)), "rgb24")
        frame.pts, frame.time_base = start_ms + time, Fraction(1, 1000)
        yield from video.encode(frame)
    yield from video.encode(None)


def _beep(audio, start_ms):
    times = np.arange(4 * 48_000) / 48_000
    samples = 0.3 * np.sin(2 * np.pi * 440 * times) * ((BEEP[0] <= times) & (times < BEEP[1]))
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[np.newaxis], "flt", "mono")
    frame.sample_rate, frame.pts, frame.time_base = 48_000, 48 * start_ms, Fraction(1, 48_000)
    yield from audio.encode(frame)
    yield from audio.encode(None)
