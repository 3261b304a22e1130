// The cameras' cards, their live pictures and the mute dialog.

import { act } from "./api.js";
import { $, capitalised, counted, joined, openDialog, setText, shortTime, showRows } from "./dom.js";
import { editMasks } from "./masks.js";

const PICTURE_MS = 400;
const PICTURE_TIMEOUT_MS = 5000;
const PICTURES_AT_ONCE = 3; // A browser opens six connections, and the alarms must never wait for one.
const COVERS = { lost: "No picture", "no-key-frame": "No picture", stalled: "Not analysed" };

let muting;
const inView = new Map(); // For each card on the screen, when its picture was last asked for
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) isIntersecting ? inView.set(target, 0) : inView.delete(target);
});

export function describeCamera(node, status) {
  const end = status.mute?.until ?? Date.parse(node.last_contact) + status.muted_seconds * 1000;
  return {
    ...status, node,
    key: `${node.name}/${status.name}`,
    name: node.prefix + status.name,
    path: `${node.api}/cameras/${encodeURIComponent(status.name)}`,
    mutedUntil: status.muted_seconds > 0 && shortTime(end),
  };
}

function describeState({ node, alarms, state, mutedUntil }) {
  const labels = capitalised([...new Set(alarms.map((alarm) => alarm.label))].join(" and "));
  const fault = node.error ? "No contact" : state !== "watching" && capitalised(state);
  if (labels) return [alarms.every((alarm) => alarm.acknowledged) ? "alarm" : "new", joined([labels, fault])];
  if (fault) return ["fault", fault];
  return mutedUntil ? ["muted", ""] : ["ok", "Watching"];
}

function fillCamera(card, camera) {
  const [state, label] = describeState(camera);
  const cover = camera.node.error ? "No contact" : COVERS[camera.state];
  const masks = camera.masks.length + camera.drawn_masks.length;
  observer.observe(card);
  card.dataset.state = state;
  card.dataset.picture = camera.node.error ? "" : `${camera.path}/live.jpg`;
  setText(".name", camera.name, card);
  setText(".state", label, card);
  setText(".muted", camera.mutedUntil ? `Muted until ${camera.mutedUntil}` : "", card);
  setText(".rate", joined([!camera.node.error && `${camera.fps.toFixed(1)} fps`, masks && counted(masks, "mask")]), card);
  setText(".cover", cover ?? "", card);
  $("img", card).alt = `Live view of ${camera.name}`;
  $(".mute", card).hidden = Boolean(camera.mutedUntil);
  $(".mute", card).onclick = () => askToMute(camera);
  $(".unmute", card).hidden = !camera.mutedUntil;
  $(".unmute", card).onclick = () => act(`unmute ${camera.name}`, `${camera.path}/mute`, { minutes: 0 });
  $(".edit-masks", card).onclick = () => editMasks(camera);
  if (camera.key === muting) warnOfAlarm(camera);
}

function warnOfAlarm(camera) {
  $("#mute-warning").hidden = !camera.alarms.length;
}

function askToMute(camera) {
  const form = $("#mute form");
  muting = camera.key;
  form.reset();
  form.onsubmit = async (event) => {
    event.preventDefault();
    const body = { minutes: Number(form.minutes.value), reason: form.reason.value.trim() };
    if (await act(`mute ${camera.name}`, `${camera.path}/mute`, body)) $("#mute").close();
  };
  setText("#mute-title", `Mute ${camera.name}`);
  warnOfAlarm(camera);
  openDialog($("#mute"));
}

export function showCameras(cameras) {
  showRows($("#cameras"), "#camera", cameras, fillCamera);
}

// Only those on the screen, in turn.
export function refreshPictures() {
  if (document.hidden) return;
  const now = performance.now();
  const cards = [...inView].filter(([card]) => card.dataset.picture).sort(([, a], [, b]) => a - b);
  const isLoading = ([card, asked]) => !$("img", card).complete && now - asked < PICTURE_TIMEOUT_MS;
  const due = cards.filter((entry) => !isLoading(entry) && now - entry[1] > PICTURE_MS);
  for (const [card] of due.slice(0, Math.max(PICTURES_AT_ONCE - cards.filter(isLoading).length, 0))) {
    const image = $("img", card);
    image.onload = image.onerror = (event) => {
      image.hidden = event.type === "error";
      refreshPictures();
    };
    image.src = `${card.dataset.picture}?at=${Date.now()}`;
    inView.set(card, now);
  }
}
