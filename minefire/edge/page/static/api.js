// Requests to the server, and a notice when an operator's action fails.

import { $, setText } from "./dom.js";

const TIMEOUT_MS = 5000;
const NOTICE_MS = 30_000;

let noticeTimer;

export async function call(path, body, timeout = TIMEOUT_MS) {
  // Relative to the origin, as fetch refuses an address that holds the login.
  const url = new URL(path, location.origin + location.pathname);
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(url, { ...post, signal: AbortSignal.timeout(timeout) }).catch(() => {
    throw new Error("No answer.");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply.status === 204 ? null : reply.json();
}

// `action` completes "Could not ...". Resolves to whether it was done.
export async function act(action, path, body = {}) {
  const notice = $("#failure");
  const dismiss = () => (notice.hidden = true);
  try {
    await call(path, body);
    dismiss();
    return true;
  } catch (error) {
    setText("span", `Could not ${action}. ${error.message}`, notice);
    notice.hidden = false;
    $("button", notice).onclick = dismiss;
    clearTimeout(noticeTimer);
    noticeTimer = setTimeout(dismiss, NOTICE_MS);
    return false;
  } finally {
    dispatchEvent(new Event("acted"));
  }
}
