// Checks a Flow as it is typed, marks the lines that have problems, and shows a dry run.

import { call, element, onSubmit, read, ticked } from "../vyre.js";

const PAUSE_MS = 400;
const text = document.querySelector("#editor textarea");
const gutter = document.getElementById("gutter");
const report = document.getElementById("problems");
let problems = [];
let timer;

function numberLines() {
  const lines = text.value.split("\n");
  const faulty = new Set(problems.map(({ line }) => line));
  const number = (_, index) =>
    element("span", { className: faulty.has(index + 1) ? "faulty" : "" }, String(index + 1));
  gutter.replaceChildren(...lines.map(number));
  gutter.scrollTop = text.scrollTop;
}

function goTo(line) {
  const lines = text.value.split("\n");
  const end = lines.slice(0, line).join("\n").length;
  text.focus();
  text.setSelectionRange(end - (lines[line - 1] ?? "").length, end);
  text.scrollTop = (line - 4) * gutter.firstChild.offsetHeight;
}

/** A field for each input that the Flow declares or reads, such as `input.data.subject`. */
function offerInputs(declared) {
  const used = [...text.value.matchAll(/(?<![\w.])input((?:\.\w+\b(?!\())+)/g)].map(([, path]) => path.slice(1));
  const paths = [...new Set([...Object.keys(declared), ...used])];
  const inputs = document.getElementById("inputs");
  const field = (path) => {
    const made = document.getElementById("input").content.firstElementChild.cloneNode(true);
    made.querySelector(".field-label").textContent = path;
    made.querySelector("input").name = `input.${path}`;
    return inputs.querySelector(`[name="input.${CSS.escape(path)}"]`)?.closest(".field") ?? made;
  };
  const fields = paths.filter((path) => !paths.some((other) => other.startsWith(`${path}.`))).map(field);
  const same = fields.length === inputs.children.length && fields.every((one) => one.isConnected);
  if (!same) inputs.replaceChildren(...fields);
  inputs.hidden = !fields.length;
}

async function check() {
  const asked = text.value;
  const found = await call("flows.check", { text: asked }).then(
    ({ result }) => result,
    (failure) => ({ problems: [{ line: 1, message: failure.message }] }),
  );
  if (text.value !== asked) return;
  problems = found.problems;
  if (found.outline) offerInputs(found.outline.inputs);
  const entry = ({ line, message }) =>
    element("button", { type: "button", onclick: () => goTo(line) }, ...ticked(`Line ${line}: ${message}`));
  const fine = element("p", { className: "muted" }, "No problems.");
  report.replaceChildren(...(problems.length ? problems.map(entry) : [fine]));
  numberLines();
}

text.addEventListener("input", () => {
  numberLines();
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE_MS);
});
text.addEventListener("scroll", () => (gutter.scrollTop = text.scrollTop));
numberLines();
check();

const OUTCOMES = {
  done: ["Worked out", "good"],
  would: ["Would happen", "accent"],
  failed: ["Would fail", "bad"],
  unknown: ["Depends on a step that was not taken", "warn"],
};

/** A term and its value for each plain value inside `value`. */
function listed(value, path = []) {
  if (value === null || value === undefined) return [];
  if (typeof value !== "object") return [element("dt", {}, path.join(".") || "gives"), element("dd", { className: "text" }, String(value))];
  return Object.entries(value).flatMap(([name, inner]) => listed(inner, [...path, name]));
}

function tried({ title, state, error, step, result }) {
  const [words, tone] = OUTCOMES[state];
  const facts = error
    ? element("p", { className: "error" }, error.message)
    : element("dl", { className: "flows-fields" }, ...listed(state === "would" ? step : result));
  const body = element("div", { className: "grow" }, element("p", {}, title), facts);
  const badge = element("span", { className: `badge ${tone}` }, words);
  return element("li", {}, element("div", { className: "flows-node" }, body, badge));
}

onSubmit("#dry-run", async (form) => {
  const list = document.getElementById("tried");
  list.replaceChildren();
  const { result } = await call("flows.dry_run", { text: text.value, input: read(form).input ?? {} });
  list.append(...result.steps.map(tried));
});
