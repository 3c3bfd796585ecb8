// The row of buttons under a player: play, step, time, speed and volume.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { clockText } from "./measures.js";

const SPEEDS = [0.25, 0.5, 0.75, 1, 1.5, 2, 4];
// Carried from one item to the next.
const liked = { playbackRate: 1, volume: 1, muted: false };

/**
 * @param {import("./player.js").Player} player
 * @param {HTMLVideoElement} video
 */
export function controlsOf(player, video) {
  const play = iconButton("play", "Play", () => player.toggle());
  const back = iconButton("left", "Previous frame", () => player.stepFrames(-1));
  const forward = iconButton("right", "Next frame", () => player.stepFrames(1));
  const now = h("span", {}, clockText(0));
  const length = h("span", { class: "faint" });
  const speed = h(
    "select",
    { class: "quiet", "aria-label": "Speed", title: "Speed", value: liked.playbackRate },
    SPEEDS.map((rate) => h("option", { value: rate }, `${rate}×`)),
  );
  const mute = iconButton("sound", "Mute", () => like({ muted: !liked.muted }));
  const volume = h("input", { type: "range", min: 0, max: 1, step: 0.05, "aria-label": "Volume" });
  speed.addEventListener("change", () => like({ playbackRate: Number(speed.value) }));
  volume.addEventListener("input", () => like({ volume: volume.valueAsNumber, muted: false }));

  /** @param {Partial<typeof liked>} change */
  function like(change) {
    Object.assign(liked, change);
    Object.assign(video, liked, { defaultPlaybackRate: liked.playbackRate });
    volume.valueAsNumber = liked.muted ? 0 : liked.volume;
    mute.ariaPressed = String(liked.muted);
    fill(mute, icon(liked.muted ? "muted" : "sound"));
  }

  function refresh() {
    const { info, playing } = player;
    play.title = play.ariaLabel = playing ? "Pause" : "Play";
    fill(play, icon(playing ? "pause" : "play"));
    play.disabled = speed.disabled = !player.playable;
    back.disabled = forward.disabled = !info?.seconds;
    mute.disabled = volume.disabled = !info?.has_sound;
    mute.title = info && !info.has_sound ? "This file has no sound" : "Mute";
    length.textContent = info ? ` / ${clockText(info.seconds)}` : "";
  }

  like({});
  queueMicrotask(refresh);
  player.addEventListener("state", refresh);
  player.addEventListener("time", () => fill(now, clockText(player.seconds)));
  const time = h(
    "span",
    { class: "player-time", role: "timer", "aria-label": "Time" },
    now,
    length,
  );
  const group = {
    class: "player-controls",
    "data-repeats": true,
    role: "group",
    "aria-label": "Playback",
  };
  return h("div", group, back, play, forward, time, speed, mute, volume);
}

/**
 * @param {Parameters<typeof icon>[0]} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  const attributes = { type: "button", class: "quiet", "aria-label": label, title: label, onclick };
  return h("button", attributes, icon(name));
}
