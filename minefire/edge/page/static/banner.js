// The one line that says how things stand, and the tab's title.

import { acknowledge } from "./alarms.js";
import { $, capitalised, counted, fullTime, joined, listed, setPicture, setText } from "./dom.js";

const names = (items) => listed(items.map((item) => item.name));

// The oldest, so that the button keeps its meaning as more arrive. One that has ended waits for the others.
function nextToAcknowledge(alarms) {
  const waiting = alarms.filter((alarm) => !alarm.acknowledged);
  const isPast = (alarm) => Boolean(alarm.ended || alarm.node.error);
  return waiting.sort((a, b) => isPast(a) - isPast(b) || new Date(a.started) - new Date(b.started))[0];
}

function summarise({ is_site, error, time, nodes, cameras, alarms }, next) {
  if (error) {
    const known = alarms.length ? `Last known: ${names(alarms)}` : "Nothing is known of the cameras";
    const since = time && `Last contact ${fullTime(time)}`;
    return [alarms.length ? "alarm" : "fault", `No contact with the ${is_site ? "site" : "node"}`, joined([known, since, error])];
  }
  const silent = nodes.filter((node) => node.error);
  const unwatched = cameras.filter((camera) => !camera.node.error && camera.state !== "watching");
  const muted = cameras.filter((camera) => camera.mutedUntil);
  const faulty = nodes.filter((node) => node.status?.faults.length);
  const faults = joined([
    silent.length && `No contact with ${names(silent)}`,
    unwatched.length && `Not watching ${names(unwatched)}`,
  ]) || (faulty.length && `See the faults of ${names(faulty)}`);
  if (next) {
    const more = alarms.filter((alarm) => !alarm.acknowledged).length - 1;
    const headline = joined([capitalised(next.name), more && `and ${more} more`], ", ");
    const open = alarms.length > 1 && counted(alarms.length, "open alarm");
    return ["new", headline, joined([next.ended ? "Ended, not acknowledged" : "Not acknowledged", open, faults])];
  }
  if (alarms.length) {
    const labels = [...new Set(alarms.map((alarm) => alarm.label))].sort().join(" and ");
    const places = names(cameras.filter((camera) => camera.alarms.length));
    return ["alarm", `${capitalised(labels)} alarm, acknowledged`, joined([places, faults])];
  }
  const mutes = muted.length && `No alarms will come from ${names(muted)}`;
  if (faults) return ["fault", silent.length || faulty.length ? "Fault" : "Starting", joined([faults, mutes])];
  if (mutes) return ["muted", "Muted", mutes];
  return ["ok", "No alarm", `Watching ${counted(cameras.length, "camera")}`];
}

export function showBanner(view) {
  const next = nextToAcknowledge(view.alarms);
  const [state, headline, detail] = summarise(view, next);
  const button = $("#acknowledge");
  $("#banner").dataset.state = state;
  setText("#headline", headline);
  setText("#detail", detail);
  setPicture($("#banner img"), next?.picture);
  button.hidden = !next;
  button.dataset.alarm = next?.key;
  button.onclick = () => acknowledge(next);
  document.title = joined([state === "new" && "NEW", headline, view.name]);
}

// The styles keep the focus and the dialogs below the banner.
new ResizeObserver(([{ target }]) => {
  document.documentElement.style.setProperty("--banner-height", `${target.offsetHeight}px`);
}).observe($("#banner"));
