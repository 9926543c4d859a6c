// Checks a Flow as it is typed, marks the lines that have problems, and shows a dry run.

import { call, element, onSubmit, read } from "../vyre.js";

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

async function check() {
  const asked = text.value;
  const found = await call("flows.check", { text: asked }).then(
    ({ result }) => result.problems,
    (failure) => [{ line: 1, message: failure.message }],
  );
  if (text.value !== asked) return;
  problems = found;
  const entry = ({ line, message }) =>
    element("button", { type: "button", onclick: () => goTo(line) }, `Line ${line}: ${message}`);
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

function tried({ title, state, error, step, result }) {
  const [words, tone] = OUTCOMES[state];
  const facts = error?.message ?? JSON.stringify(state === "would" ? step : result, null, 2);
  const body = element("div", { className: "grow" }, element("p", {}, title), element("pre", {}, facts));
  const badge = element("span", { className: `badge ${tone}` }, words);
  return element("li", {}, element("div", { className: "flows-node" }, body, badge));
}

onSubmit("#dry-run", async (form) => {
  const list = document.getElementById("tried");
  list.replaceChildren();
  const { result } = await call("flows.dry_run", { text: text.value, input: read(form).input ?? {} });
  list.append(...result.steps.map(tried));
});
