// The page of one node, or of a whole site: both servers give an overview with a list of nodes.

import { describeAlarm, isSounding, showOpenAlarms } from "./alarms.js";
import { call } from "./api.js";
import { showBanner } from "./banner.js";
import { describeCamera, refreshPictures, showCameras } from "./cameras.js";
import { $, capitalised, counted, fullTime, joined, setText, showRows } from "./dom.js";
import { refreshHistory } from "./history.js";
import { refreshMaskPicture } from "./masks.js";
import { withoutJumps } from "./pointer.js";
import { setSound } from "./sound.js";

const TICKS_FOR_HISTORY = 4;

let overview = { name: "minefire", nodes: [] };
let view = overview;

// With an `error`, the overview is the last one that arrived.
function describe(error) {
  const nodes = overview.nodes.map((node) => ({
    ...node,
    error: error ?? node.error,
    api: overview.is_site ? `api/nodes/${encodeURIComponent(node.name)}` : "api",
    prefix: overview.is_site ? `${node.name} / ` : "",
  }));
  const known = nodes.filter((node) => node.status);
  const cameras = known.flatMap((node) => node.status.cameras.map((camera) => describeCamera(node, camera)));
  const alarms = known.flatMap((node) => [
    ...node.status.cameras.flatMap((camera) => camera.alarms.map((alarm) => [camera.name, alarm])),
    ...node.status.ended_alarms.map((alarm) => [alarm.camera, alarm]),
  ].map(([camera, alarm]) => describeAlarm(node, camera, node.records[alarm.id], alarm)));
  return { ...overview, error, nodes, cameras, alarms };
}

function problemsOf(node, list, level) {
  return (node.error ? [] : node.status[list]).map(({ camera, kind, message }) => ({
    level,
    key: `${level}/${node.name}/${camera}/${kind}`,
    message: joined([joined([node.prefix && node.name, camera], " / "), message], ": "),
  }));
}

function showProblems({ error, nodes, cameras }) {
  const silent = nodes.filter((node) => node.error && !error).map((node) => ({
    level: "fault",
    key: `silent/${node.name}`,
    message: `${node.name}: No contact${node.last_contact ? ` since ${fullTime(node.last_contact)}` : ""}. ${node.error}`,
  }));
  const mutes = cameras.filter((camera) => camera.mutedUntil).map((camera) => ({
    level: "muted",
    key: `muted/${camera.key}`,
    message: joined([`${camera.name}: No alarms until ${camera.mutedUntil}`, camera.mute?.reason, camera.mute?.by]),
  }));
  const unlisted = nodes.filter(({ status }) => status?.ended_alarm_count > status?.ended_alarms.length).map((node) => ({
    level: "warning",
    key: `unlisted/${node.name}`,
    message: `${node.name}: ${node.status.ended_alarm_count} ended alarms are not acknowledged. The newest are shown.`,
  }));
  const faults = nodes.flatMap((node) => problemsOf(node, "faults", "fault"));
  const warnings = nodes.flatMap((node) => problemsOf(node, "warnings", "warning"));
  const problems = [...silent, ...faults, ...mutes, ...unlisted, ...warnings];
  showRows($("#problems"), "#problem", problems, (row, { level, message }) => {
    row.dataset.state = level;
    setText(".tag", capitalised(level), row);
    setText(".message", message, row);
  });
}

function describeModel({ status, lags }) {
  if (!status?.model.name) return status ? "No model" : "";
  const { name, engine, follows, waiting } = status.model;
  const alias = follows.match(/^models:.*@(.*)/)?.[1] ?? "champion";
  const comparison = lags === null ? "not compared with the registry" : `${lags ? "is not" : "is"} the ${alias}`;
  return joined([name, overview.is_site ? comparison : engine, waiting && `${waiting} waits for the alarm to end`]);
}

function fillNode(row, node) {
  const cameras = node.status?.cameras ?? [];
  const watched = cameras.filter((camera) => camera.state === "watching" && !camera.muted_seconds).length;
  const isFaulty = node.error || node.status.faults.length || cameras.some((camera) => camera.state !== "watching");
  const hasAlarm = view.alarms.some((alarm) => alarm.node.name === node.name);
  row.dataset.state = hasAlarm ? "alarm" : isFaulty ? "fault" : watched < cameras.length ? "muted" : "ok";
  row.classList.toggle("lags", Boolean(node.lags));
  setText(".name", node.name, row);
  setText(".tag", node.error ? "No contact" : hasAlarm ? "Alarm" : `Watching ${watched} of ${cameras.length}`, row);
  setText(".model", describeModel(node), row);
}

function showShadow(shadow) {
  $("#shadow").hidden = !shadow?.model.name;
  if (!shadow) return;
  setText("#shadow", `In shadow: ${shadow.model.name}. It differs on ${shadow.frames_that_differ} of `
    + `${counted(shadow.frames, "frame")}. Alarms by both: ${shadow.alarms_by_both}, by the active model `
    + `only: ${shadow.alarms_by_active_only}, by the shadow only: ${shadow.alarms_by_shadow_only}.`);
}

function show(error) {
  view = describe(error);
  const { name, user, is_site, nodes, cameras, alarms } = view;
  setSound(alarms.some(isSounding));
  withoutJumps(() => {
    showBanner(view);
    document.body.classList.toggle("site", Boolean(is_site));
    document.body.classList.toggle("viewer", user?.role === "viewer");
    setText("#name", name);
    setText("#user", user?.name ? joined([user.name, user.role !== user.name && user.role], ", ") : "");
    showOpenAlarms(alarms);
    showProblems(view);
    showCameras(cameras);
    if (is_site) {
      showRows($("#nodes"), "#node", nodes.map((node) => ({ ...node, key: node.name })), fillNode);
    } else if (nodes.length) {
      setText("#model", describeModel(nodes[0]));
      showShadow(nodes[0].status.shadow);
    }
  });
}

async function refreshOverview() {
  try {
    overview = await call("api/overview");
    show();
  } catch (error) {
    // Whatever went wrong, an old "No alarm" must not stay on the screen.
    show(error.message || "No answer.");
  }
}

// One request of each kind at a time, so that answers cannot arrive out of order.
function oneAtATime(refresh) {
  let running;
  return () => (running ??= refresh().finally(() => (running = null)));
}

const pollOverview = oneAtATime(refreshOverview);
const pollHistory = oneAtATime(() => refreshHistory(() => view));
const pollBoth = () => pollOverview().then(pollHistory);
let ticks = 0;

new Worker("timer.js").onmessage = () => {
  ++ticks % TICKS_FOR_HISTORY || document.hidden ? pollOverview() : pollBoth();
  refreshPictures();
  refreshMaskPicture();
};
addEventListener("acted", pollBoth);
pollBoth();
