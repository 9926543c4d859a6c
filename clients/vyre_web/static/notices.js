// Tells of new holds on every page: by the count in the navigation, and on the desktop.

import { call, load } from "./api.js";
import { listen } from "./live.js";
import { showWaiting } from "./refresh.js";

let counting;

function recount() {
  counting ??= setTimeout(async () => {
    counting = null;
    const count = await load("/waiting").catch(() => null);
    if (count) showWaiting(count.body.textContent);
  }, 100);
}

async function notify(id) {
  if (window.Notification?.permission !== "granted") return;
  const { result: hold } = await call("gate.get", { id });
  const helper = hold.chain.findLast((link) => /^(agent|flow):/.test(link.id));
  const inView = document.hasFocus() && (location.pathname === "/" || document.querySelector("form[aria-busy]"));
  if (inView || hold.state !== "held") return;
  const title = helper ? `${helper.name} needs you` : "A request needs you";
  new Notification(title, { body: hold.content.title, tag: id }).onclick = () => {
    window.focus();
    if (location.pathname !== "/") window.open(`/holds/${id}`);
  };
}

export function watchHolds() {
  const button = document.getElementById("notify");
  button.hidden = window.Notification?.permission !== "default";
  button.addEventListener("click", async () => {
    button.hidden = (await Notification.requestPermission()) !== "default";
  });
  showWaiting(document.querySelector("[data-waiting]").textContent);
  listen("gate.watch", {}, (change, leading) => {
    if (!document.querySelector("[data-live~='gate.watch']")) recount();
    // A phone's browser refuses to make a notification this way.
    if (leading && change?.move === "prepared") notify(change.id).catch(console.warn);
  });
}
