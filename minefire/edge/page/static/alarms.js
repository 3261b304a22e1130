// An alarm's row, among the open alarms and in the history.

import { act } from "./api.js";
import { $, capitalised, duration, fullTime, joined, setPicture, setText, showRows } from "./dom.js";
import { underPointer } from "./pointer.js";

const NO_CLIP = { recording: "Clip is still recording", lost: "Clip was lost" };

// Alarms of a node that is out of contact cannot be acknowledged, so their sound can be stopped here.
const silenced = new Set();

export const isSounding = (alarm) => !alarm.acknowledged && !(alarm.node.error && silenced.has(alarm.key));
export const acknowledge = (alarm) => act(`acknowledge the ${alarm.name}`, `${alarm.path}/acknowledge`);

// `status` is the newer of the two, and on the site's page an alarm's record may not have arrived yet.
export function describeAlarm(node, camera, record, status) {
  const { id, label } = status ?? record.event;
  const path = `${node.api}/alarms/${id}`;
  const ended = status?.ended ?? record?.ended;
  return {
    key: `${node.name}/${id}`,
    name: `${label} alarm on ${node.prefix}${camera}`,
    node, camera, label, record, path, ended,
    isOpen: Boolean(status),
    started: record?.event.time ?? status.started,
    reason: status?.reason ?? record?.event.reason,
    acknowledged: (status ?? record).acknowledged,
    acknowledgedBy: (status ?? record).acknowledged_by,
    picture: (record?.has_snapshot ?? true) && `${path}/boxes.jpg`,
  };
}

function describeState({ node, isOpen, acknowledged, ended }) {
  if (!isOpen) return ["past", ""];
  const state = acknowledged ? "alarm" : "new";
  if (node.error) return [state, "No contact: last known state"];
  return [state, acknowledged ? "Acknowledged" : ended ? "Ended, not acknowledged" : "New"];
}

export function fillAlarm(row, alarm) {
  const { node, record, started, ended } = alarm;
  const [state, tag] = describeState(alarm);
  const length = started && duration(started, ended ?? node.last_contact);
  row.dataset.state = state;
  setText(".title", capitalised(alarm.name), row);
  setText(".tag", tag, row);
  setText(".reason", capitalised(alarm.reason ?? ""), row);
  setText(".when", started ? `${fullTime(started)} · ${ended ? "lasted" : "ongoing for"} ${length}` : "", row);
  setText(".who", joined([
    alarm.acknowledged ? joined(["Acknowledged", alarm.acknowledgedBy], " by ") : !tag && "Not acknowledged",
    record?.verdict && joined([record.verdict === "true" ? "Marked real" : "Marked false", record.marked_by], " by "),
  ]), row);
  setPicture($("img", row), alarm.picture);
  if (alarm.picture) $(".snapshot", row).href = alarm.picture;
  $(".clip", row).href = `${alarm.path}/clip.mp4`;
  $(".clip", row).hidden = !record?.has_clip;
  setText(".no-clip", !record || record.has_clip ? "" : NO_CLIP[record.clip] ?? "No clip", row);
  $(".acknowledge", row).disabled = alarm.acknowledged;
  $(".acknowledge", row).onclick = () => acknowledge(alarm);
  $(".silence", row).hidden = !(alarm.isOpen && node.error && isSounding(alarm));
  $(".silence", row).onclick = () => silenced.add(alarm.key);
  for (const button of row.querySelectorAll("[data-verdict]")) {
    const isPressed = record?.verdict === button.dataset.verdict;
    const action = `${isPressed ? "clear the mark of" : "mark"} the ${alarm.name}`;
    button.ariaPressed = isPressed;
    button.title = isPressed ? "Press again to clear the mark" : "";
    button.onclick = () => act(action, `${alarm.path}/mark`, { verdict: isPressed ? null : button.dataset.verdict });
  }
}

// New alarms come first. While the pointer is on the list its order holds, and they are added at the end.
export function showOpenAlarms(alarms) {
  const list = $("#open-alarms");
  const shown = underPointer("#open-alarms") ? [...list.children].map((row) => row.dataset.key) : [];
  const place = ({ key }) => (shown.includes(key) ? shown.indexOf(key) : shown.length);
  const inOrder = [...alarms].sort((a, b) =>
    place(a) - place(b) || a.acknowledged - b.acknowledged || new Date(b.started) - new Date(a.started));
  $("#open").hidden = !alarms.length;
  showRows(list, "#alarm", inOrder, fillAlarm);
}
