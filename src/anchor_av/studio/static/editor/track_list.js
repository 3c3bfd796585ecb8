// The tracks of the chosen step, or of the item itself.

import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { deleteTrack, moveTrack, relabel, visitTrack } from "./box_actions.js";
import { addButton, iconButton, rows, setText } from "./controls.js";
import { counted, someTracks, tracksOf } from "./item.js";

/** @import { Desk } from "./desk.js" */
/** @import { Keyed } from "./item.js" */

/**
 * @param {Desk} desk
 * @param {() => void} draw Takes up the drawing tool.
 */
export function trackList(desk, draw) {
  const list = h("div", { class: "stack" });
  const showRows = rows(list, (index) => trackRow(desk, index));
  const more = h("small", { class: "faint" });
  const add = addButton("Draw a box", draw, "Draw a box (N)");
  const element = h(
    "div",
    { class: "line" },
    h("span", {}, "Boxes"),
    h("div", { class: "stack" }, list, more, add),
  );
  const show = () => {
    const tracks = someTracks(desk.boxes, desk.place.track);
    const others = tracksOf(desk.boxes).size - tracks.length;
    showRows(tracks);
    more.hidden = !others;
    more.textContent = `and ${others} more: click one in the picture, or press T`;
    add.hidden = desk.kind === "audio";
    element.hidden = add.hidden && !tracks.length;
  };
  return { element, show };
}

/**
 * @param {Desk} desk
 * @param {number} index
 */
function trackRow(desk, index) {
  let id = "";
  const label = h("input", {
    "aria-label": `Label of box ${index + 1}`,
    placeholder: "Name it, then Enter",
    dir: "auto",
    onfocus: () => desk.track?.id !== id && visitTrack(desk, id),
    oninput: () => {
      const text = label.value;
      if (desk.track?.id !== id) desk.choose({ track: id });
      relabel(desk, text, label);
    },
  });
  label.addEventListener("keydown", ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) label.blur();
  });
  const count = h("span");
  const keys = h("small", { class: "keys" }, icon("diamond"), count);
  const remove = iconButton("trash", `Delete box ${index + 1} and its track`, () => {
    desk.choose({ track: id });
    deleteTrack(desk);
  });
  const into = h("select", {
    "aria-label": `Move box ${index + 1} into a step`,
    onchange: () => {
      // Choosing the track draws this list again.
      const step = Number(into.value);
      desk.choose({ track: id });
      moveTrack(desk, step);
    },
  });
  const element = h("div", { class: "track" }, label, into, keys, remove);
  /** @param {Keyed} track */
  const show = (track) => {
    id = track.id;
    setText(label, track.label);
    const steps = desk.item.reference.map((_, value) =>
      h("option", { value, disabled: value === desk.place.step }, `Step ${value + 1}`),
    );
    into.hidden = steps.length <= Number(desk.step !== null);
    fill(into, h("option", { value: "", hidden: true, selected: true }, "Move"), steps);
    count.textContent = track.keys.length.toLocaleString();
    keys.title = counted(track.keys.length, "key frame");
    element.ariaCurrent = id === desk.place.track ? "true" : null;
  };
  return { element, show };
}
