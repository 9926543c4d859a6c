// The import page: a preview that follows each choice, then the import with its progress.

import { showError, clearErrors } from "../fields.js";
import { Failure, element, follow, go, on, onSubmit, outcome, read, upload } from "../vyre.js";

const KINDS = ["text", "number", "money", "date", "choice", "email", "sealed"];
const form = document.querySelector("#import");
const control = (name) => form.elements.namedItem(name);
const progress = form.querySelector("progress");
const fields = JSON.parse(form.dataset.fields ?? "null");
let columns = new Map();
let kinds = new Map();
let latest = 0;

const send = (tool, advance) => {
  const chosen = { columns: Object.fromEntries(columns), kinds: Object.fromEntries(kinds) };
  return upload(tool, { ...read(form), ...chosen }, control("file").files[0], advance);
};

function chooser({ header, field, kind }) {
  const options = fields
    ? fields.map(({ key, name }) => new Option(name, key, false, key === field))
    : KINDS.map((one) => new Option(one[0].toUpperCase() + one.slice(1), one, false, one === kind));
  const unmatched = field || columns.has(header) ? [] : [new Option("Choose…", "?", false, true)];
  const select = element("select", { ariaLabel: `Column ${header}` }, ...unmatched, new Option("Leave out", ""), ...options);
  select.addEventListener("change", () => {
    if (fields || !select.value) return columns.set(header, select.value || null);
    columns.delete(header);
    kinds.set(header, select.value);
  });
  return select;
}

function show(plan) {
  if (control("sheet").length === 1) control("sheet").append(...plan.sheets.map((name) => new Option(name)));
  const heads = plan.columns.map((one) =>
    element("th", { scope: "col" }, element("span", {}, one.currency ? `${one.header} (${one.currency})` : one.header), chooser(one)));
  const rows = Array.from({ length: Math.min(plan.rows, 5) }, (_, row) =>
    element("tr", {}, ...plan.columns.map(({ sample }) => element("td", {}, String(sample[row] ?? "")))));
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...rows));
  const lines = plan.problem_count
    ? [element("strong", {}, `To settle first: ${plan.problem_count.toLocaleString()}`), ...plan.problems.map(({ message }) => element("p", {}, message))]
    : [`${plan.rows.toLocaleString()} rows are ready to import.`];
  const verdict = element("div", { className: `banner ${plan.problem_count ? "bad" : "good"}`, role: "status" }, ...lines);
  form.querySelector("#preview").replaceChildren(verdict, element("div", { className: "table records-table records-preview" }, table));
  if (plan.problems.some(({ option }) => option && control(option))) form.querySelector("details").open = true;
}

on("change", "#import", async (_, { target }) => {
  const [file] = control("file").files;
  if (!file) return;
  if (["file", "sheet", "header_row", "separator", "encoding"].includes(target.name)) [columns, kinds] = [new Map(), new Map()];
  if (target.name === "file") control("sheet").length = 1;
  if (!fields) control("name").value ||= file.name.replace(/\.\w+$/, "");
  const turn = ++latest;
  try {
    const { result } = await send("records.preview");
    if (turn !== latest) return;
    clearErrors(form);
    show(result);
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    if (turn !== latest) return;
    clearErrors(form);
    form.querySelector("details").open = true;
    showError(form, error);
  }
});

onSubmit("#import", async () => {
  const ended = new AbortController();
  follow("records.progress", () => ({}), (step) => step?.rows && (progress.value = 0.3 + (0.7 * step.done) / step.rows), ended.signal);
  progress.hidden = false;
  try {
    const result = await outcome(await send("records.import", (part) => (progress.value = 0.2 * part)));
    if (result) go(`/records/${result.type}`, `Imported ${result.rows.toLocaleString()} rows.`);
  } finally {
    ended.abort();
    progress.hidden = true;
  }
});
