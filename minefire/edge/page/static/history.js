// Past alarms and events, under a filter that is kept in the page's address.

import { describeAlarm, fillAlarm } from "./alarms.js";
import { call } from "./api.js";
import { $, fullTime, joined, setText, showRows } from "./dom.js";
import { withoutJumps } from "./pointer.js";

const FIRST_ROWS = { alarms: 10, events: 20 };
const MORE_ROWS = 50;

const form = $("#filter");
const filter = new URLSearchParams(location.search);
let limits = { ...FIRST_ROWS };

// Days are the operator's own, and the last one counts whole.
function midnight(day, daysLater = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return date.toJSON() ?? day;
}

function query(list) {
  const { node, camera, state, from, to } = Object.fromEntries(filter);
  const terms = {
    node, camera,
    state: list === "alarms" && state,
    since: from && midnight(from),
    until: to && midnight(to, 1),
    limit: limits[list] + 1,
  };
  return `api/${list}?${new URLSearchParams(Object.entries(terms).filter(([, value]) => value))}`;
}

function showChoices(name, values) {
  const chosen = filter.get(name) ?? "";
  const options = [...new Set(["", ...values, chosen])];
  const select = form.elements[name];
  if (options.join("\n") === [...select.options].map((option) => option.value).join("\n")) return;
  select.replaceChildren(...options.map((value) => new Option(value || "Any", value, false, value === chosen)));
}

function fillEvent(row, { event, node }) {
  const place = joined([node.prefix && node.name, event.camera], " / ");
  const why = event.type === "muted" && event.reason;
  setText("time", fullTime(event.time), row);
  setText(".message", joined([joined([place, event.message], ": "), why, event.by]), row);
}

function show({ nodes, alarms: open }, records) {
  // The site's records name their node, and a node's own need not.
  const nodeOf = (record) => nodes.find((node) => node.name === record.node) ?? nodes[0];
  const alarms = records.alarms.map((record) => {
    const alarm = describeAlarm(nodeOf(record), record.event.camera, record);
    return open.find(({ key }) => key === alarm.key) ?? alarm;
  });
  const events = records.events.map((record) => ({ ...record, key: record.node + record.event.id, node: nodeOf(record) }));
  showRows($("#alarms"), "#alarm", alarms.slice(0, limits.alarms), fillAlarm);
  showRows($("#events"), "#event", events.slice(0, limits.events), fillEvent);
  for (const list in limits) $(`#older-${list}`).hidden = records[list].length <= limits[list];
}

export async function refreshHistory(latestView) {
  const { nodes } = latestView();
  if (!nodes.length) return;
  const chosen = nodes.filter((node) => node.name === (filter.get("node") ?? node.name));
  showChoices("node", nodes.map((node) => node.name));
  showChoices("camera", chosen.flatMap((node) => node.status?.cameras.map((camera) => camera.name) ?? []));
  try {
    const [alarms, events] = await Promise.all([call(query("alarms")), call(query("events"))]);
    withoutJumps(() => {
      $("#history-error").hidden = true;
      show(latestView(), { alarms: alarms.records, events: events.records });
    });
  } catch (error) {
    withoutJumps(() => {
      setText("#history-error", `The history is not up to date. ${error.message}`);
      $("#history-error").hidden = false;
    });
  }
}

for (const name of ["state", "from", "to"]) form.elements[name].value = filter.get(name) ?? "";
form.onchange = ({ target }) => {
  target.value ? filter.set(target.name, target.value) : filter.delete(target.name);
  history.replaceState(null, "", `?${filter}`);
  limits = { ...FIRST_ROWS };
  dispatchEvent(new Event("acted"));
};
for (const list in limits) {
  $(`#older-${list}`).onclick = () => {
    limits[list] += MORE_ROWS;
    dispatchEvent(new Event("acted"));
  };
}
