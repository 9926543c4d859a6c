import { Failure, on, prepare, read } from "../vyre.js";

const invalid = (message) => new Failure({ code: "invalid", message });
const filled = (args) => Object.fromEntries(Object.entries(args).filter(([, value]) => value));

prepare("mailbox", filled);

prepare("smtp", ({ secret, ...settings }) => {
  if (!secret) return filled(settings);
  const name = `${settings.name}-password`;
  return filled({ ...settings, password: `{{vault:${name}}}`, secrets: { [name]: secret } });
});

function headersOf(lines) {
  const byName = new Map();
  for (const line of lines) {
    const [, name, value] = line.match(/^([^:]+?)\s*:\s*(.*)$/) ?? [];
    if (!name) throw invalid("headers: write each as Name: value");
    byName.set(name.toLowerCase(), [name, value]);
  }
  return Object.fromEntries(byName.values());
}

function operationsOf(form) {
  const operations = new Map();
  for (const row of form.querySelectorAll(".operation")) {
    const { operation: name, ...given } = read(row);
    if (operations.has(name)) throw invalid(`Two operations are named ${name}.`);
    for (const control of row.elements) {
      control.dataset.errors = `operations.${name}.${control.name === "operation" ? "[key]" : control.name}`;
    }
    operations.set(name, filled(given));
  }
  return Object.fromEntries(operations);
}

prepare("http", (fields, form) => {
  const { operation, kind, method, path, description, input, ...rest } = fields;
  const { secret, scheme, offer, headers, ...settings } = rest;
  let lines = headers;
  if (secret) {
    const name = `${settings.name}-token`;
    if (scheme) lines = [...lines, `${scheme} {token}`];
    lines = lines.map((line) => line.replace("{token}", `{{vault:${name}}}`));
    settings.secrets = { [name]: secret.trim() };
  }
  return filled({ ...settings, headers: headersOf(lines), operations: operationsOf(form) });
});

on("change", "select[name=security]", ({ form, value }) => {
  const usual = { starttls: "587", tls: "465", none: "25" };
  const { port } = form.elements;
  if (Object.values(usual).includes(port.value)) port.value = usual[value];
});

on("click", ".operation [data-remove]", (button) => button.closest(".operation").remove());
on("click", "#add-operation", () => {
  const list = document.getElementById("operations");
  list.append(document.getElementById("operation").content.cloneNode(true));
  list.lastElementChild.querySelector("input").focus();
});
