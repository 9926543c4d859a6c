// Fills the form of an HTTP connection from an OpenAPI file. The person then checks it and signs.

import { Failure, element, on, onSubmit, read, upload } from "../vyre.js";
import { showArguments } from "./arguments.js";

const main = document.querySelector("form[data-prepare=http]");
const dialog = document.getElementById("openapi-form");
const picks = dialog.querySelector(".connection-picks");

async function propose(pick) {
  const name = read(main).name || "api";
  const [file] = dialog.elements.file.files;
  return (await upload("connections.read_openapi", { name, pick }, file)).result;
}

function choice({ name, kind, method, path, summary }) {
  const about = element("span", { className: "hint" }, `${method} ${path} · ${kind}`);
  const box = element("input", { type: "checkbox", value: name });
  return element("label", { className: "check" }, box, element("span", {}, summary || name, about));
}

on("change", "#openapi-form [type=file]", async () => {
  const error = dialog.querySelector("[data-error]");
  error.textContent = "";
  picks.replaceChildren();
  dialog.setAttribute("aria-busy", "true");
  try {
    picks.append(...(await propose([])).operations.map(choice));
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    error.textContent = failure.message;
  } finally {
    dialog.removeAttribute("aria-busy");
    document.getElementById("openapi-found").hidden = !picks.children.length;
  }
});

on("input", "#openapi-form [name=filter]", ({ value }) => {
  const words = value.toLowerCase().split(" ");
  for (const row of picks.children) {
    row.hidden = !words.every((word) => row.textContent.toLowerCase().includes(word));
  }
});

function addOperation(name, given) {
  const row = document.getElementById("operation").content.firstElementChild.cloneNode(true);
  row.dataset.args = JSON.stringify(given);
  const shown = { ...given, operation: name };
  for (const control of row.elements) {
    if (control.name in shown) control.value = shown[control.name];
  }
  showArguments(row);
  document.getElementById("operations").append(row);
}

function suggestLogin({ headers, basic, oauth }) {
  const fields = main.elements;
  fields.login.value = oauth ? "oauth" : basic ? "basic" : "header";
  fields["oauth.authorize_url"].value = oauth?.authorize_url ?? "";
  fields["oauth.token_url"].value = oauth?.token_url ?? "";
  const [header] = Object.keys(headers ?? {});
  if (header && header !== "Authorization") {
    fields.scheme.append(element("option", { value: `${header}:`, selected: true }, `${header}: …`));
  }
  fields.login.dispatchEvent(new Event("change", { bubbles: true }));
}

onSubmit("#openapi-form", async () => {
  const pick = [...picks.querySelectorAll(":checked")].map((box) => box.value);
  if (!pick.length) throw new Failure({ code: "invalid", message: "Tick at least one operation." });
  const { settings } = await propose(pick);
  if (!main.elements.base_url.value) {
    main.elements.base_url.value = settings.base_url;
    suggestLogin(settings);
  }
  for (const row of main.querySelectorAll(".operation")) {
    if (!row.elements.operation.value) row.remove();
  }
  for (const [name, given] of Object.entries(settings.operations)) addOperation(name, given);
  dialog.closest("dialog").close();
});
