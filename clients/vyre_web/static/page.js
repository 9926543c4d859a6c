// Small behaviours of every page: toasts, dialogs, times and copying.

/** Handles an event on whatever matches `selector`, now or later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The nodes of a message, with what stands between backticks set as code. */
export const ticked = (text) =>
  text.split(/`([^`\n]+)`/).map((part, n) => (n % 2 ? element("code", {}, part) : part)).filter(Boolean);

export function toast(text, tone = "") {
  const toasts = document.getElementById("toasts");
  const note = element("p", { className: `toast ${tone}` }, ...ticked(text));
  toasts.hidePopover();
  toasts.showPopover(); // Showing it again puts it above any dialog.
  toasts.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 10_000 : 4000);
}

/** Goes to another page, and shows a toast there. */
export function go(url, text) {
  if (text) sessionStorage.setItem("toast", text);
  location.assign(url);
}

export function closed(dialog) {
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}

export async function confirmed(question, verb) {
  const dialog = document.getElementById("confirmation");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector("[value=yes]").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  await closed(dialog);
  return dialog.returnValue === "yes";
}

/** Writes each time in the reader's own zone and language. */
export function localize(root) {
  const now = new Date();
  for (const time of root.querySelectorAll("time[datetime]")) {
    const date = new Date(time.dateTime);
    const format = { hour: "numeric", minute: "2-digit" };
    if (date.toDateString() !== now.toDateString()) Object.assign(format, { day: "numeric", month: "short" });
    if (date.getFullYear() !== now.getFullYear()) format.year = "numeric";
    time.textContent = date.toLocaleString([], format);
    time.title = date.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
  }
  return root;
}

on("click", "[data-open]", (button) => document.getElementById(button.dataset.open).showModal());
on("click", "dialog [data-close]", (button) => button.closest("dialog").close());
on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  toast("Copied.");
});

localize(document);
if (sessionStorage.getItem("toast")) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
