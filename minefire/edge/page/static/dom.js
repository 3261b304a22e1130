// Helpers for text and lists. Everything from a node is set as text, never as markup.

export const $ = (selector, root = document) => root.querySelector(selector);
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (parts, separator = " · ") => parts.filter(Boolean).join(separator);

const timeOfDay = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const toTheMinute = new Intl.DateTimeFormat(undefined, timeOfDay);
const toTheSecond = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...timeOfDay, second: "2-digit" });
export const shortTime = (time) => toTheMinute.format(new Date(time));
export const fullTime = (time) => toTheSecond.format(new Date(time));

export function duration(from, to) {
  const seconds = Math.max(Math.round((new Date(to) - new Date(from)) / 1000), 0);
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${seconds % 60} s` : `${seconds} s`;
}

export function listed(names, most = 3) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

export function setText(selector, text, root) {
  const element = $(selector, root);
  if (element.textContent !== text) element.textContent = text;
}

// Loads a picture once, and again after a failure.
export function setPicture(image, address) {
  image.hidden = !address;
  image.onerror = () => setTimeout(() => image.removeAttribute("src"), 5000);
  if (address && image.getAttribute("src") !== address) image.src = address;
}

// Rows are kept between polls, so that a click, the focus and the pictures survive. Each item has a `key`.
export function showRows(list, template, items, fill) {
  const keys = new Set(items.map((item) => item.key));
  const rows = new Map([...list.children].map((row) => [row.dataset.key, row]));
  rows.forEach((row, key) => keys.has(key) || row.remove());
  let next = list.firstElementChild;
  for (const item of items) {
    const row = rows.get(item.key) ?? $(template).content.firstElementChild.cloneNode(true);
    row.dataset.key = item.key;
    if (row === next) next = row.nextElementSibling;
    else list.insertBefore(row, next);
    fill(row, item);
  }
}

// Not modal, so that the banner stays in view and can be pressed.
export function openDialog(dialog) {
  document.querySelectorAll("dialog").forEach((other) => other.close());
  $(".cancel", dialog).onclick = () => dialog.close();
  dialog.onkeydown = (event) => event.key === "Escape" && dialog.close();
  dialog.show();
}
