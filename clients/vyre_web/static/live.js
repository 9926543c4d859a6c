// Streams that reconnect, and the regions of a page that follow them.

import { stream } from "./api.js";
import { refreshLive } from "./refresh.js";

const LONGEST_PAUSE_MS = 5000;
const followed = new Map();

// A browser allows a host six connections, and with all of them taken nothing loads. So a tab that
// is out of view gives up its streams, except the one that raises notifications.
const restsWhenHidden = (tool) => tool !== "gate.watch";
const visibilityChange = (then, options) => document.addEventListener("visibilitychange", then, options);

/**
 * Hands each item of a stream to `receive`, and null whenever it has connected, until `signal`
 * aborts. `args` is a function, so that a new connection can resume where the last one ended.
 */
export async function follow(tool, args, receive, signal) {
  const notice = document.getElementById("offline");
  for (let pause = 250; !signal?.aborted; pause = Math.min(pause * 2, LONGEST_PAUSE_MS)) {
    const hidden = new AbortController();
    if (restsWhenHidden(tool)) {
      while (document.hidden) await new Promise((resolve) => visibilityChange(resolve, { once: true }));
      visibilityChange(() => hidden.abort(), { signal: hidden.signal });
    }
    const either = AbortSignal.any([hidden.signal, signal ?? hidden.signal]);
    const opened = () => {
      pause = 250;
      notice.hidden = true;
      receive(null);
    };
    try {
      for await (const item of stream(tool, args(), either, opened)) receive(item);
    } catch (error) {
      if (signal?.aborted || error.code === "not_found") return;
      if (hidden.signal.aborted) continue;
      const out = error.code === "unauthenticated";
      notice.textContent = out ? "You are signed out. Reload the page to sign in." : "Reconnecting…";
      notice.hidden = !out && pause < 1000;
      if (out) return;
    } finally {
      hidden.abort();
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

/**
 * Like `follow`, but all tabs share one connection.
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
    if (document.hidden && restsWhenHidden(tool)) return;
    const { signal } = (attempt = new AbortController());
    navigator.locks
      .request(name, steal ? { steal } : { signal }, () => follow(tool, () => args, share, signal))
      .catch(() => signal.aborted || lead(false));
  };
  visibilityChange(() => (!document.hidden || restsWhenHidden(tool)) && lead(true));
  lead(!document.hidden);
}

export function followRegions() {
  for (const { dataset } of document.querySelectorAll("[data-live]")) {
    const args = JSON.parse(dataset.args ?? "{}");
    for (const tool of dataset.live.split(" ").filter(Boolean)) listen(tool, args, refreshLive);
  }
}
