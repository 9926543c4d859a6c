// Brings the page up to date in place, without disturbing what a person is doing.

import { Failure, load } from "./api.js";
import { controls, isChanged, isEdited } from "./fields.js";
import { element, localize, toast } from "./page.js";

const ARMING_MS = 500;
const POINTER_REST_MS = 1500;

let pointerMoved = -Infinity;
let turn = Promise.resolve();
let queued = false;
let behind = false;
const arming = new WeakMap();

addEventListener("pointermove", () => (pointerMoved = performance.now()), { passive: true });

/** A click meant for what was here a moment ago must not land on Approve. */
export function arm(root) {
  for (const button of root.querySelectorAll(".hold:not(.stale) [data-approve]")) {
    button.disabled = true;
    clearTimeout(arming.get(button));
    arming.set(button, setTimeout(() => (button.disabled = !!button.closest(".stale")), ARMING_MS));
  }
}

/** While the person acts on these items, live updates leave them alone. */
export async function whileBusy(items, work) {
  if (items.some((item) => item.hasAttribute("aria-busy"))) return;
  for (const item of items) item.setAttribute("aria-busy", "true");
  try {
    await work();
  } finally {
    for (const item of items) item.removeAttribute("aria-busy");
    if (behind) refreshLive();
  }
}

const keyOf = (node) => node.getAttribute?.("data-key") ?? node.getAttribute?.("id");

function patch(shown, fresh, acted) {
  if (!(shown instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("[data-keep], dialog[open]") || (shown.matches("form") && isEdited(shown))) return;
  const isOwn = (name) => name === "open" && shown.matches("details");
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (isOwn(name) || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  if (shown.matches("[data-steady]")) patchSteadily(shown, fresh, acted);
  else patchChildren(shown, fresh, acted);
}

function patchChildren(shown, fresh, acted) {
  const kindOf = (node) => `${node.nodeName} ${keyOf(node) ?? ""}`;
  const spare = Map.groupBy([...shown.childNodes].reverse(), kindOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kindOf(node))?.pop(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  // Only elements are kept in their places: moving one would take its focus and close its dialog.
  let next = shown.firstChild;
  for (const [old, node] of pairs) {
    while (old instanceof Element && next && !(next instanceof Element)) next = next.nextSibling;
    if (old && old === next) next = next.nextSibling;
    else shown.insertBefore(old ?? node, next);
    if (old) patch(old, node, acted);
  }
}

/**
 * In a steady list, only the person's own act moves or replaces an item, and new ones go at the end.
 * `acted` is null in a live update.
 */
function patchSteadily(list, fresh, acted) {
  const current = new Map([...fresh.children].map((item) => [keyOf(item), item]));
  let moved = false;
  for (const item of [...list.children]) {
    const now = current.get(keyOf(item));
    const gone = !now && !("partial" in list.dataset);
    const changed = now && now.dataset.version !== item.dataset.version;
    const cleared = gone && (acted || document.hidden) && !isEdited(item);
    const inert = !item.nextElementSibling && !item.querySelector("[data-approve], form");
    current.delete(keyOf(item));
    if (acted?.includes(item) || cleared || (changed && inert)) {
      swap(item, now);
      moved = true;
    } else if (item.hasAttribute("aria-busy")) behind = true;
    else if (changed || gone) markStale(item, !gone);
  }
  for (const item of current.values()) {
    list.append(item);
    arm(item);
  }
  if (moved) arm(list);
  list.dispatchEvent(new Event("change", { bubbles: true }));
}

function swap(item, fresh) {
  const focused = item.contains(document.activeElement);
  const heir = fresh ?? item.nextElementSibling ?? item.previousElementSibling;
  if (fresh) item.replaceWith(fresh);
  else item.remove();
  if (focused) heir?.focus({ preventScroll: true });
  for (const typed of fresh ? controls(item).filter(isChanged) : []) {
    const control = controls(fresh).find(({ name }) => name === typed.name);
    if (!control) continue;
    Object.assign(control, { value: typed.value, checked: typed.checked });
    control.dispatchEvent(new Event("vyre:edited", { bubbles: true }));
  }
}

/** Keeps an item's size and words, takes away its buttons, and offers to catch up. */
export function markStale(item, changed) {
  if (item.hasAttribute("aria-busy") || item.dataset.stale === String(changed)) return;
  item.dataset.stale = changed;
  item.classList.add("stale");
  item.querySelector(".stale-notice")?.remove();
  for (const control of item.querySelectorAll("button, [data-select]")) {
    Object.assign(control, { disabled: true, checked: false });
  }
  const words = changed ? "This has changed since it was shown." : "This no longer needs you.";
  const button = element("button", { className: "button" }, changed ? "Show it as it is now" : "Dismiss");
  button.addEventListener("click", () => refresh([item]));
  // The button is on the left, away from where the item's own buttons were.
  item.append(element("div", { className: "stale-notice", role: "status" }, button, words));
  item.dispatchEvent(new Event("change", { bubbles: true }));
}

function inTurn(work) {
  turn = turn.then(work, work);
  return turn;
}

/** Updates the whole page after the person's own act. `acted` are the steady items acted on. */
export function refresh(acted = []) {
  return inTurn(async () => {
    try {
      const fresh = localize(await load(location.href));
      patch(document.getElementById("main"), fresh.getElementById("main"), acted);
      showWaiting(fresh.querySelector("[data-waiting]")?.textContent ?? "");
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      toast(error.message, "bad");
    }
  });
}

/** Updates the live regions. Many calls at once cost one request. */
export function refreshLive() {
  if (queued) return;
  queued = true;
  inTurn(async () => {
    queued = behind = false;
    const fresh = await load(location.href).then(localize, () => null);
    for (const region of fresh ? document.querySelectorAll("[data-live]") : []) {
      const aiming = performance.now() - pointerMoved < POINTER_REST_MS;
      const now = fresh.getElementById(region.id);
      if (aiming && !region.matches("[data-steady]") && region.querySelector(":is(a, button):hover")) {
        setTimeout(refreshLive, POINTER_REST_MS);
      } else if (now) patch(region, now, null);
    }
    if (fresh) showWaiting(fresh.querySelector("[data-waiting]")?.textContent ?? "");
  });
}

export function showWaiting(count) {
  for (const badge of document.querySelectorAll("[data-waiting]")) badge.textContent = count;
  document.title = (count ? `(${count}) ` : "") + document.title.replace(/^\(\d+\) /, "");
}
