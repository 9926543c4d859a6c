// An operation's arguments, as rows of a form. What a row does not show of a schema is kept.

import { Failure, on } from "../vyre.js";

const PLAIN = ["string", "integer", "number", "boolean", "array", "object"];
const schemas = new WeakMap();

const part = (row, name) => row.querySelector(`[data-part=${name}]`);
const isWord = (value) => typeof value === "string" && /^[^,\s]([^,\n]*[^,\s])?$/.test(value);

function typeOf(schema) {
  if (schema.enum?.every(isWord)) return "choice";
  return PLAIN.includes(schema.type) && !schema.enum ? schema.type : "other";
}

function showChoices(row) {
  const choices = part(row, "choices");
  choices.required = part(row, "type").value === "choice";
  choices.closest(".field").hidden = !choices.required;
}

function addRow(operation, name, schema, required) {
  const row = document.getElementById("argument").content.firstElementChild.cloneNode(true);
  const type = typeOf(schema);
  schemas.set(row, schema);
  if (type !== "other") row.querySelector("[value=other]").remove();
  part(row, "name").value = name;
  part(row, "type").value = type;
  part(row, "choices").value = type === "choice" ? schema.enum.join(", ") : "";
  part(row, "description").value = schema.description ?? "";
  part(row, "required").checked = required;
  showChoices(row);
  operation.querySelector(".arguments").append(row);
  return row;
}

export function showArguments(operation) {
  const { properties = {}, required = [] } = JSON.parse(operation.dataset.args).input ?? {};
  for (const [name, schema] of Object.entries(properties)) {
    addRow(operation, name, schema, required.includes(name));
  }
}

function schemaOf(row) {
  const before = schemas.get(row);
  const type = part(row, "type").value;
  const description = part(row, "description").value;
  let schema = before;
  if (type !== typeOf(before)) schema = { type: type === "choice" ? "string" : type };
  if (type === "choice") {
    schema = { ...schema, enum: part(row, "choices").value.split(",").map((one) => one.trim()).filter(Boolean) };
  }
  if (schema === before && description === (before.description ?? "")) return before;
  return { ...schema, description: description || undefined };
}

/** The JSON Schema that the rows stand for, or nothing if there never was an argument. */
export function inputOf(operation) {
  const before = JSON.parse(operation.dataset.args).input;
  const properties = new Map();
  const asked = new Set();
  for (const row of operation.querySelectorAll(".argument")) {
    const name = part(row, "name").value.trim();
    if (properties.has(name)) throw new Failure({ code: "invalid", message: `Two arguments are named ${name}.` });
    properties.set(name, schemaOf(row));
    if (part(row, "required").checked) asked.add(name);
  }
  if (!properties.size && !before?.properties) return before;
  const kept = (before?.required ?? []).filter((name) => asked.has(name) || !(name in (before.properties ?? {})));
  const required = [...new Set([...kept, ...asked])];
  return { ...before, properties: Object.fromEntries(properties), required: required.length ? required : undefined };
}

on("change", ".argument [data-part=type]", (select) => showChoices(select.closest(".argument")));
on("click", "[data-add-argument]", (button) => {
  part(addRow(button.closest(".operation"), "", { type: "string" }, false), "name").focus();
});
on("click", "[data-remove-argument]", (button) => {
  button.closest(".operation").querySelector("[data-add-argument]").focus();
  button.closest(".argument").remove();
});
document.querySelectorAll(".operation").forEach(showArguments);
