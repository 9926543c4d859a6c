// Streams that reconnect, and the regions of a page that follow them.

import { stream } from "./api.js";
import { refreshLive } from "./refresh.js";

const LONGEST_PAUSE_MS = 5000;
const followed = new Map();

/**
 * Hands each item of a stream to `receive`, and null whenever it has connected, until `signal`
 * aborts. `args` is a function, so that a new connection can resume where the last one ended.
 */
export async function follow(tool, args, receive, signal) {
  const notice = document.getElementById("offline");
  for (let pause = 250; !signal?.aborted; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const opened = () => {
      pause = 250;
      notice.hidden = true;
      receive(null);
    };
    try {
      for await (const item of stream(tool, args(), signal, opened)) receive(item);
    } catch (error) {
      if (signal?.aborted || error.code === "not_found") return;
      const out = error.code === "unauthenticated";
      notice.textContent = out ? "You are signed out. Reload the page to sign in." : "Reconnecting…";
      notice.hidden = !out && pause < 1000;
      if (out) return;
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/**
 * Like `follow`, but all tabs share one connection, since a browser allows a host only six.
 * `receive` also learns whether this tab holds it.
 */
export function listen(tool, args, receive) {
  const name = `${tool} ${JSON.stringify(args)}`;
  if (followed.has(name)) return void followed.get(name).add(receive);
  const receivers = new Set([receive]);
  followed.set(name, receivers);
  const channel = new BroadcastChannel(name);
  const tell = (item, leading) => receivers.forEach((each) => each(item, leading));
  channel.onmessage = ({ data }) => {
    document.getElementById("offline").hidden = true;
    tell(data, false);
  };
  const share = (item) => {
    channel.postMessage(item);
    tell(item, true);
  };

  // The tab in view takes the connection over, because a phone freezes the others.
  let attempt;
  const lead = (steal) => {
    attempt?.abort();
    const { signal } = (attempt = new AbortController());
    navigator.locks
      .request(name, steal ? { steal } : { signal }, () => follow(tool, () => args, share, signal))
      .catch(() => signal.aborted || lead(false));
  };
  document.addEventListener("visibilitychange", () => document.hidden || lead(true));
  lead(!document.hidden);
}

export function followRegions() {
  for (const { dataset } of document.querySelectorAll("[data-live]")) {
    const args = JSON.parse(dataset.args ?? "{}");
    for (const tool of dataset.live.split(" ").filter(Boolean)) listen(tool, args, refreshLive);
  }
}
