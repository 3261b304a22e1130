// Everything from the node is set as text, never as markup.

const POLL_MS = 1000;
const VIEW_MS = 500;
const TIMEOUT_MS = 5000;
const ALARMS_PER_PAGE = 10;
const EVENTS_SHOWN = 20;

const $ = (selector, root = document) => root.querySelector(selector);
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const onCamera = ({ camera, message }) => (camera ? `${camera}: ${message}` : message);
const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});

let alarmsShown = ALARMS_PER_PAGE;
let lastContact;

function setText(selector, text, root) {
  const element = $(selector, root);
  if (element.textContent !== text) element.textContent = text;
}

// Rows are kept between polls, so that a click, the focus and the pictures survive.
function showRows(list, template, items, keyOf, fill) {
  const unused = new Map([...list.children].map((row) => [row.dataset.key, row]));
  items.forEach((item, index) => {
    const key = keyOf(item);
    const row = unused.get(key) ?? $(template).content.firstElementChild.cloneNode(true);
    unused.delete(key);
    row.dataset.key = key;
    if (list.children[index] !== row) list.insertBefore(row, list.children[index] ?? null);
    fill(row, item);
  });
  unused.forEach((row) => row.remove());
}

async function call(path, options = {}) {
  // Relative to the origin, as fetch refuses an address that holds the login.
  const url = new URL(`api/${path}`, location.origin + location.pathname);
  const reply = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.status === 204 ? null : reply.json();
}

async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  try {
    await call(path, { method: "POST", headers, body: JSON.stringify(body) });
    $("#refusal").hidden = true;
  } catch (error) {
    setText("#refusal", `That did not reach the node: ${error.message}`);
    $("#refusal").hidden = false;
  }
  refresh();
}

function showBanner(state, headline, detail) {
  $("#banner").dataset.state = state;
  setText("#headline", headline);
  setText("#detail", detail);
  document.title = `${headline} · ${$("#node").textContent}`;
}

function showSummary({ cameras, faults }) {
  const names = (chosen) => chosen.map((camera) => camera.name).join(", ");
  const alarming = cameras.filter((camera) => camera.alarms.length);
  const unwatched = cameras.filter((camera) => camera.state !== "watching");
  const muted = cameras.filter((camera) => camera.muted_seconds);
  const alarms = cameras.flatMap((camera) => camera.alarms);
  const unacknowledged = alarms.filter((alarm) => !alarm.acknowledged);
  if (alarms.length) {
    const labels = [...new Set(alarms.map((alarm) => alarm.label))].sort().join(" and ");
    showBanner("alarm", `${capitalised(labels)} alarm`, names(alarming) + (unacknowledged.length ? "" : " · acknowledged"));
  } else if (unwatched.length) {
    showBanner("fault", faults.length ? "Fault" : "Starting", `Not watching ${names(unwatched)}`);
  } else if (muted.length) {
    showBanner("muted", "Muted", `No alarms will come from ${names(muted)}`);
  } else {
    showBanner("ok", "No alarm", `Watching ${counted(cameras.length, "camera")}`);
  }
  $("#acknowledge").hidden = !unacknowledged.length;
  $("#acknowledge").onclick = () => unacknowledged.forEach((alarm) => post(`alarms/${alarm.id}/acknowledge`));
}

function showModels({ model, shadow }) {
  const waiting = model.waiting ? ` · ${model.waiting} waits for the alarm to end` : "";
  setText("#model", model.name ? `${model.name} · ${model.engine}${waiting}` : "No model");
  $("#shadow").hidden = !shadow?.model.name;
  if (shadow) {
    setText("#shadow", `In shadow: ${shadow.model.name}. It differs on ${shadow.frames_that_differ} of `
      + `${counted(shadow.frames, "frame")}. Alarms by both: ${shadow.alarms_by_both}, by the active model `
      + `only: ${shadow.alarms_by_active_only}, by the shadow only: ${shadow.alarms_by_shadow_only}.`);
  }
}

function fillProblem(row, problem) {
  row.dataset.state = problem.level;
  setText(".tag", capitalised(problem.level), row);
  setText(".message", onCamera(problem), row);
}

function describeCamera({ alarms, state, muted_seconds }) {
  if (alarms.length) return ["alarm", capitalised(alarms.map((alarm) => alarm.label).join(" and "))];
  if (state !== "watching") return ["fault", capitalised(state)];
  return muted_seconds ? ["muted", `Muted for ${Math.ceil(muted_seconds / 60)} min`] : ["ok", "Watching"];
}

function fillCamera(card, camera) {
  const path = `cameras/${encodeURIComponent(camera.name)}`;
  const [state, label] = describeCamera(camera);
  const isMuted = camera.muted_seconds > 0;
  card.dataset.state = state;
  card.dataset.view = `api/${path}/live.jpg`;
  setText(".name", camera.name, card);
  setText(".tag", label, card);
  setText(".rate", `${camera.fps.toFixed(1)} fps`, card);
  setText(".cover", { lost: "No picture", stalled: "Not analysed" }[camera.state] ?? "", card);
  setText(".mute", isMuted ? "Unmute" : "Mute", card);
  $("img", card).alt = `Live view of ${camera.name}`;
  $("select", card).hidden = isMuted;
  $(".mute", card).onclick = () => {
    if (camera.alarms.length && !confirm(`Muting ${camera.name} ends its alarm, for the PLC too. Go on?`)) return;
    post(`${path}/mute`, { minutes: isMuted ? 0 : Number($("select", card).value) });
  };
}

function fillAlarm(row, record) {
  const { id, label, camera, time } = record.event;
  const image = $("img", row);
  row.classList.toggle("open", record.is_open);
  setText(".title", `${capitalised(label)} on ${camera}`, row);
  setText(".when", `${clock.format(new Date(time))} · ${record.is_open ? "ongoing" : "ended"}`, row);
  if (record.has_snapshot && image.hidden) {
    image.src = $(".snapshot", row).href = `api/alarms/${id}/boxes.jpg`;
    image.hidden = false;
  }
  $(".clip", row).href = `api/alarms/${id}/clip.mp4`;
  $(".clip", row).hidden = !record.has_clip;
  for (const button of row.querySelectorAll("button")) {
    const { verdict } = button.dataset;
    button.setAttribute("aria-pressed", record.verdict === verdict);
    button.onclick = () => post(`alarms/${id}/mark`, { verdict });
  }
}

function fillEvent(row, { event }) {
  setText("time", clock.format(new Date(event.time)), row);
  setText(".message", onCamera(event), row);
}

async function refresh() {
  try {
    const paths = ["status", `alarms?limit=${alarmsShown + 1}`, `events?limit=${EVENTS_SHOWN}`];
    const [status, alarms, events] = await Promise.all(paths.map((path) => call(path)));
    const problems = [
      ...status.faults.map((problem) => ({ ...problem, level: "fault" })),
      ...status.warnings.map((problem) => ({ ...problem, level: "warning" })),
    ];
    const idOf = (record) => record.event.id;
    setText("#node", status.node);
    showSummary(status);
    showModels(status);
    showRows($("#problems"), "#problem", problems, ({ camera, kind }) => `${camera}/${kind}`, fillProblem);
    showRows($("#cameras"), "#camera", status.cameras, (camera) => camera.name, fillCamera);
    showRows($("#alarms"), "#alarm", alarms.records.slice(0, alarmsShown), idOf, fillAlarm);
    showRows($("#events"), "#event", events.records, idOf, fillEvent);
    $("#older").hidden = alarms.records.length <= alarmsShown;
    document.body.classList.remove("unreachable");
    lastContact = new Date();
  } catch (error) {
    // Whatever went wrong, an old "No alarm" must not stay on the screen.
    console.warn(error);
    document.body.classList.add("unreachable");
    const since = lastContact ? ` since ${clock.format(lastContact)}` : "";
    showBanner("fault", "No contact with the node", `Nothing is known of its cameras${since}`);
  }
}

function refreshViews() {
  for (const card of document.hidden ? [] : $("#cameras").children) {
    const image = $("img", card);
    image.onload = () => (image.hidden = false);
    image.onerror = () => (image.hidden = true);
    if (image.complete) image.src = `${card.dataset.view}?at=${Date.now()}`;
  }
}

$("#older").onclick = () => {
  alarmsShown += ALARMS_PER_PAGE;
  refresh();
};
setInterval(refreshViews, VIEW_MS);
for (;;) {
  await refresh();
  await sleep(POLL_MS);
}
