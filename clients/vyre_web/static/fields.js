// Reads a form's fields as typed arguments, and puts a tool's errors beside them.

import { Failure } from "./api.js";
import { ticked, toast } from "./page.js";

const pieces = (separator) => (text) =>
  text.split(separator).map((piece) => piece.trim()).filter(Boolean);

const READERS = {
  number: (text) => (text === "" ? null : Number(text)),
  list: pieces(/[,\n]/),
  lines: pieces("\n"),
  addresses: pieces(/(?<=@[^,;]*)[,;]/), // A comma in a name, before its address, separates nothing.
  json: (text) => (text.trim() ? JSON.parse(text) : null),
  "datetime-local": (text) => (text ? new Date(text).toISOString() : null),
  password: (text) => text,
  textarea: (text) => text,
};

export const controls = (root) => [...root.querySelectorAll(":is(input, select, textarea)[name]")];

export function isChanged(control) {
  if (["checkbox", "radio"].includes(control.type)) return control.checked !== control.defaultChecked;
  if (!control.options) return control.value !== control.defaultValue;
  const first = Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
  return control.options.length > 0 && control.selectedIndex !== first;
}

export const isEdited = (root) => controls(root).some(isChanged);

function valueOf(control, all) {
  if (control.type === "checkbox") {
    if (!control.hasAttribute("value")) return control.checked;
    return all.filter((c) => c.name === control.name && c.checked).map((c) => c.value);
  }
  try {
    return (READERS[control.dataset.type] ?? ((text) => text.trim()))(control.value);
  } catch (error) {
    throw new Failure({ code: "invalid", message: `${control.name}: ${error.message}` });
  }
}

/** An empty field is left out, unless it had a value before. A dot in a name nests. */
export function read(root) {
  const args = JSON.parse(root.getAttribute("data-args") ?? "{}");
  const all = controls(root).filter((control) => !control.matches(":disabled, [type=file]"));
  for (const control of all) {
    if (control.type === "radio" && !control.checked) continue;
    if (root.hasAttribute("data-changes-only") && !isChanged(control)) continue;
    const value = valueOf(control, all);
    const keepsEmpty = isChanged(control) || (control.required && value === "");
    if ((value === "" || value === null) && !keepsEmpty) continue;
    const path = control.name.split(".");
    const name = path.pop();
    const within = (outer, key) =>
      Object.hasOwn(outer, key) ? outer[key] : (outer[key] = Object.create(null));
    path.reduce(within, args)[name] = value;
  }
  return args;
}

export function clearErrors(form) {
  for (const error of form.querySelectorAll(".error")) error.textContent = "";
  for (const control of controls(form)) control.removeAttribute("aria-invalid");
}

/** `to[1]` is the field `to` or `args.to`, and `smtp.host` is `host`. */
function controlAt(form, place) {
  const path = `.${place.replaceAll(/\[\d+\]/g, "")}.`;
  const nameOf = (control) => control.dataset.errors ?? control.name.replace(/^args\./, "");
  const named = controls(form).filter((control) => control.closest(".field") && control.checkVisibility());
  const fits = named.filter((control) => path.includes(`.${nameOf(control)}.`));
  return fits.sort((a, b) => nameOf(b).length - nameOf(a).length)[0];
}

export function showError(form, failure) {
  const general = [];
  for (const fault of failure.message.split(/; (?=\S+: )/)) {
    const [, place, why] = fault.match(/^(\S+): (.*)$/s) ?? [];
    const control = place && controlAt(form, place);
    if (!control) {
      general.push(fault);
      continue;
    }
    control.setAttribute("aria-invalid", "true");
    const mismatch = why.startsWith("String should match pattern") && control.title;
    const words = mismatch || why[0].toUpperCase() + why.slice(1);
    control.closest(".field").querySelector(":scope > .error").replaceChildren(...ticked(words));
  }
  form.querySelector("[aria-invalid]")?.focus();
  const summary = form.querySelector("[data-error]");
  if (summary) summary.replaceChildren(...ticked(general.join("; ")));
  else if (general.length) toast(general.join("; "), "bad");
}
