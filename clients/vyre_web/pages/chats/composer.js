// Writing a message: the draft, attachments, and stopping an answer.

import { Failure, call, element, on, onSubmit, toast, upload } from "../vyre.js";
import { thread, toEnd } from "./log.js";

const DRAFT_MS = 800;

const form = document.getElementById("chat-composer");
const tray = document.getElementById("chat-attached");
const uploads = new Map(); // Each chip, and the promise of its file.
let timer;
let saving = Promise.resolve();

function report(error) {
  if (!(error instanceof Failure)) throw error;
  toast(error.message, "bad");
}

function saveDraft() {
  clearTimeout(timer);
  timer = undefined;
  const { value: text } = form.elements.text;
  // The words are still in the box, and the next key tries again.
  saving = saving.then(() => call("threads.save_draft", { id: thread, text })).catch(() => {});
}

function detach(chip) {
  uploads.delete(chip);
  chip.remove();
  tray.hidden = !uploads.size;
}

function attach(files) {
  for (const file of files) {
    const chip = element("button", { type: "button", className: "button", title: "Remove" }, file.name);
    const advance = (part) => (chip.textContent = `${file.name} ${Math.round(part * 100)}%`);
    const sent = upload("threads.attach", { id: thread, name: file.name }, file, advance);
    uploads.set(chip, sent);
    sent.then(() => (chip.textContent = `${file.name} ×`), (error) => (detach(chip), report(error)));
    chip.addEventListener("click", () => detach(chip));
    tray.append(chip);
    tray.hidden = false;
  }
}

onSubmit("#chat-composer", async () => {
  const box = form.elements.text;
  const [text, chips] = [box.value, [...uploads.keys()]];
  if (!text.trim() && !chips.length) return;
  clearTimeout(timer);
  const files = (await Promise.all(uploads.values())).map(({ result }) => result.id);
  await saving;
  await call("threads.send", { id: thread, text, files });
  if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
  chips.forEach(detach);
  toEnd();
});

on("input", "#chat-composer textarea", () => {
  clearTimeout(timer);
  timer = setTimeout(saveDraft, DRAFT_MS);
});
on("focusout", "#chat-composer textarea", () => timer && saveDraft());
on("click", "#chat-stop", () => call("threads.interrupt", { id: thread }).catch(report));
on("click", "#chat-attach", () => document.getElementById("chat-picker").click());
on("change", "#chat-picker", (picker) => {
  attach(picker.files);
  picker.value = "";
});
on("paste", "#chat-composer", (_, event) => attach(event.clipboardData.files));
on("dragover", ".chat-talk:has(#chat-composer)", (_, event) => event.preventDefault());
on("drop", ".chat-talk:has(#chat-composer)", (_, event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  attach(event.dataTransfer.files);
});
on("click", "[data-mention]", ({ dataset }) => {
  const box = form.elements.text;
  box.setRangeText(`${dataset.mention} `, box.selectionStart, box.selectionEnd, "end");
  box.focus();
});
