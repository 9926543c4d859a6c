// The conversation. Words appear as they stream, and the server then redraws what has changed.

import { Failure, element, follow, load, localize, on } from "../vyre.js";

const REDRAW_MS = 1000;
const NEAR_END_PX = 60;

const log = document.getElementById("chat-log");
const items = document.getElementById("chat-items");
const scroller = document.getElementById("chat-scroll");
const earlier = document.getElementById("chat-earlier");
export const thread = log.dataset.thread;

let settled; // The server redraws from this frame on.
let received; // The last frame that is on the page, or waits in `undrawn`.
let undrawn = [];
let timer;
let drawing = Promise.resolve();
let waiting = false;
let atEnd = true;

async function fetchLog(query) {
  const page = localize(await load(`/chats/${thread}/log?${query}`));
  const fresh = page.getElementById("items");
  if (!fresh) throw new Failure({ code: "not_found", message: "This chat is gone." });
  return [fresh, page.getElementById("queued")];
}

function appendText({ n, block, text }) {
  let passage = items.lastElementChild;
  if (!passage?.matches(`.chat-text[data-block="${block}"]`)) {
    passage = element("div", { className: "chat-text" }, element("div", { className: "prose" }));
    Object.assign(passage.dataset, { n, block });
    items.append(passage);
  }
  const end = [...passage.querySelectorAll(".prose, p, li, td, pre > code")].at(-1);
  const gap = end.matches("code") ? "" : (passage.dataset.gap ?? ""); // Markdown drops it.
  passage.dataset.gap = "";
  end.append(element("span", { className: "text" }, gap + text));
}

async function draw() {
  if (undrawn.some(({ type }) => type === "retract")) {
    const turn = [...items.querySelectorAll("[data-type=turn_start]")].at(-1);
    if (turn) settled = Math.min(settled, turn.dataset.n - 1);
    undrawn = undrawn.filter(({ type }) => type !== "retract");
  }
  const [fresh, queued] = await fetchLog(settled === undefined ? "" : `after=${settled}`);
  const { after, last } = fresh.dataset;
  if (settled === undefined) showEarlier(after);
  while (Number(items.lastElementChild?.dataset.n) > Number(after)) {
    const old = items.lastElementChild;
    if (old.open) fresh.querySelector(`#${old.id}`)?.setAttribute("open", "");
    old.remove();
  }
  items.append(...fresh.children);
  document.getElementById("chat-queued").replaceChildren(...queued.children);
  settled = fresh.dataset.settled;
  received = Math.max(received ?? 0, Number(last));
  undrawn = undrawn.filter((frame) => frame.n > Number(last) || frame.type === "retract");
  for (const frame of undrawn) if (frame.type === "text") appendText(frame);
  log.dataset.drawn = last;
}

function redraw() {
  clearTimeout(timer);
  timer = undefined;
  if (waiting) return;
  waiting = true;
  drawing = drawing.then(async () => {
    waiting = false;
    try {
      await draw();
    } catch (error) {
      if (!(error instanceof Failure)) throw error; // A new connection draws again.
    }
  });
}

function receive(frame) {
  if (frame === null) return void (undrawn.length && redraw());
  if (frame.n <= received) return;
  received = frame.n;
  if (frame.type === "usage") return;
  undrawn.push(frame);
  if (frame.type === "text") appendText(frame);
  if (["text", "thinking"].includes(frame.type)) timer ??= setTimeout(redraw, REDRAW_MS);
  else redraw();
  log.dispatchEvent(new CustomEvent("vyre:frame", { bubbles: true, detail: frame }));
}

function showEarlier(after) {
  earlier.dataset.before = after;
  earlier.hidden = after === "0";
}

async function loadEarlier() {
  const { before } = earlier.dataset;
  const [fresh] = await fetchLog(`before=${before}`);
  if (before !== earlier.dataset.before) return;
  showEarlier(fresh.dataset.after);
  const below = scroller.scrollHeight - scroller.scrollTop;
  items.prepend(...fresh.children);
  scroller.scrollTop = scroller.scrollHeight - below;
}

export function toEnd() {
  atEnd = true;
  scroller.scrollTop = scroller.scrollHeight;
}

// A hidden tab gives up its connection, and later resumes from the number that it has.
let following;
function connect() {
  following?.abort();
  if (document.hidden) return;
  following = new AbortController();
  follow("threads.follow", () => ({ id: thread, after: received }), receive, following.signal);
}

async function showLinked() {
  const wanted = Number(location.hash.match(/^#n(\d+)$/)?.[1]);
  if (!wanted) return;
  atEnd = false;
  while (Number(earlier.dataset.before) >= wanted) await loadEarlier();
  [...items.children].find(({ dataset }) => Number(dataset.n) >= wanted)?.scrollIntoView();
}

on("click", "#chat-earlier", loadEarlier);
let lastTop = 0;
scroller.addEventListener("scroll", () => {
  const near = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR_END_PX;
  if (near || scroller.scrollTop < lastTop) atEnd = near;
  lastTop = scroller.scrollTop;
});
new ResizeObserver(() => atEnd && toEnd()).observe(scroller.firstElementChild);

drawing = draw().then(() => {
  document.addEventListener("visibilitychange", connect);
  connect();
  return showLinked();
});
