// Forms that call a tool: <form data-tool="vault.put">.

import { Failure, call, download, upload } from "./api.js";
import { approveInDialog } from "./approve.js";
import { clearErrors, read, showError } from "./fields.js";
import { confirmed, go, on, toast } from "./page.js";
import { refresh, whileBusy } from "./refresh.js";

const preparers = new Map();

/** Lets a script turn the fields of <form data-prepare="NAME"> into the tool's arguments. */
export function prepare(name, change) {
  preparers.set(name, change);
}

/** Runs `work` when a form is submitted, one run at a time, and shows its Failure in the form. */
export function onSubmit(selector, work) {
  on("submit", selector, async (form, event) => {
    event.preventDefault();
    if (form.hasAttribute("aria-busy")) return;
    clearErrors(form);
    form.setAttribute("aria-busy", "true");
    try {
      await work(form, event);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      showError(form, error);
    } finally {
      form.removeAttribute("aria-busy");
    }
  });
}

/** Gives a reply's result, after approval if it is held; null if it was cancelled or still waits. */
export async function outcome(reply, form) {
  return reply.held ? approveInDialog(reply.held.id, form) : reply.result;
}

async function uploadEach(form, args, picker) {
  const progress = form.querySelector("progress");
  const files = [...picker.files];
  let result;
  progress.hidden = false;
  try {
    for (const [index, file] of files.entries()) {
      const named = picker.name ? { [picker.name]: file.name, ...args } : args;
      const advance = (part) => (progress.value = (index + part) / files.length);
      result = await outcome(await upload(form.dataset.tool, named, file, advance));
      if (!result) break;
    }
  } finally {
    progress.hidden = true;
  }
  return result;
}

async function send(form, submitter) {
  let args = read(form);
  if (submitter?.name) args[submitter.name] = submitter.value;
  if (form.dataset.prepare) args = await preparers.get(form.dataset.prepare)(args, form);
  const picker = form.querySelector("input[type=file]");
  if (picker?.files.length) return uploadEach(form, args, picker);
  if ("download" in form.dataset) return download(form.dataset.tool, args).then(() => ({}));
  const reply = await call(form.dataset.tool, args);
  return reply.held && "leaveHeld" in form.dataset ? reply.held : outcome(reply, form);
}

onSubmit("form[data-tool]", async (form, { submitter }) => {
  const { confirm, done, then = "refresh" } = form.dataset;
  if (confirm && !(await confirmed(confirm, submitter.textContent || submitter.ariaLabel))) return;
  const item = form.closest("[data-steady] > *");
  await whileBusy(item ? [item] : [], async () => {
    const result = await send(form, submitter);
    if (!result) return;
    if (then !== "stay") HTMLFormElement.prototype.reset.call(form);
    form.closest("dialog")?.close();
    form.dispatchEvent(new CustomEvent("vyre:done", { bubbles: true, detail: result }));
    if (then.startsWith("/")) {
      return go(then.replaceAll(/\{(\w+)\}/g, (_, name) => encodeURIComponent(result[name])), done);
    }
    if (then === "refresh") await refresh(item ? [item] : []);
    if (done) toast(done);
  });
});

on("keydown", "form[data-tool] textarea", (textarea, event) => {
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) {
    textarea.form.querySelector("[type=submit]").click();
  }
});

// <fieldset data-when="NAME=VALUE"> shows, and counts, only while that is chosen.
function showChosen(form) {
  for (const part of form.querySelectorAll("fieldset[data-when]")) {
    const [name, value] = part.dataset.when.split("=");
    part.hidden = part.disabled = !new FormData(form).getAll(name).includes(value);
  }
}

on("change", "form", showChosen);
on("reset", "form", (form) => setTimeout(showChosen, 0, form));
