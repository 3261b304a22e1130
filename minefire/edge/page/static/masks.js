// Draws a camera's masks on its live picture, tries them on its last alarm, and saves them.

import { act, call } from "./api.js";
import { $, counted, fullTime, openDialog, setText } from "./dom.js";

const TRIAL_TIMEOUT_MS = 300_000;
const MIN_CORNERS = 3;

const dialog = $("#masks");
const drawing = $("svg", dialog);
let camera;
let hasPicture; // Not `naturalWidth`, which is 0 while the next picture loads.
let areas; // Each a list of [x, y] in fractions of the picture. Clicks add to the last.

const masks = () => areas.filter((corners) => corners.length);

function shape(tag, attribute, value, kind = "") {
  const element = document.createElementNS(drawing.namespaceURI, tag);
  element.setAttribute(attribute, value);
  element.setAttribute("class", kind);
  return element;
}

function change(changed) {
  areas = changed;
  drawing.replaceChildren(
    ...camera.masks.map((corners) => shape("path", "d", `M${corners.join(" ")}z`, "fixed")),
    ...masks().map((corners) => shape("polygon", "points", corners.join(" "))),
    shape("path", "d", areas.at(-1).map((corner) => `M${corner}h0`).join(""), "corners"),
  );
  const isUnfinished = masks().some((corners) => corners.length < MIN_CORNERS);
  for (const button of ["#next-mask", "#try-masks", "#save-masks"]) $(button).disabled = isUnfinished;
  setText("#trial", "");
}

function describeTrial({ time, alarms_without, alarms_with }) {
  const clip = `The clip of ${fullTime(time)}`;
  if (!alarms_without) return `${clip} raises no alarm even without these masks, so it cannot test them.`;
  return `${clip} raises ${counted(alarms_without, "alarm")} without these masks, and ${alarms_with || "none"} with them.`;
}

export function editMasks(chosen) {
  camera = chosen;
  change([...camera.drawn_masks, []]);
  setText("#masks-title", `Masks of ${camera.name}`);
  $("img", dialog).removeAttribute("src");
  hasPicture = false;
  openDialog(dialog);
  refreshMaskPicture();
}

export function refreshMaskPicture() {
  const image = $("img", dialog);
  if (dialog.open && image.complete) image.src = `${camera.path}/live.jpg?at=${Date.now()}`;
}

$("img", dialog).onload = () => (hasPicture = true);
drawing.onclick = ({ clientX, clientY }) => {
  const { x, y, width, height } = drawing.getBoundingClientRect();
  const fraction = (value) => Number(Math.min(Math.max(value, 0), 1).toFixed(3));
  const corner = [fraction((clientX - x) / width), fraction((clientY - y) / height)];
  if (hasPicture) change([...areas.slice(0, -1), [...areas.at(-1), corner]]);
};
$("#next-mask").onclick = () => change([...masks(), []]);
$("#undo-corner").onclick = () => change([...masks().slice(0, -1), masks().at(-1)?.slice(0, -1) ?? []]);
$("#remove-masks").onclick = () => change([[]]);
$("#try-masks").onclick = async () => {
  const tried = areas;
  setText("#trial", "Replaying the clip…");
  const result = await call(`${camera.path}/try-masks`, { masks: masks() }, TRIAL_TIMEOUT_MS)
    .then(describeTrial, (error) => `Could not try the masks. ${error.message}`);
  if (areas === tried) setText("#trial", result);
};
$("#save-masks").onclick = async () => {
  if (await act(`save the masks of ${camera.name}`, `${camera.path}/masks`, { masks: masks() })) dialog.close();
};
