import { Failure, call, closed, element, on, prepare, toast } from "../vyre.js";

async function show(hold) {
  const dialog = document.getElementById("revealed");
  const body = JSON.stringify({ name: dialog.dataset.name, hold });
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch("/v1/call/vault.collect", { method: "POST", headers, body });
  if (!reply.ok) return toast("It has been shown, or was approved elsewhere or too long ago.", "bad");
  const place = dialog.querySelector("pre");
  place.textContent = await reply.text();
  dialog.showModal();
  await closed(dialog);
  place.textContent = "";
}

on("vyre:done", "[data-tool='vault.reveal']", (_, { detail }) => show(detail.hold));
if (location.hash.startsWith("#h_")) {
  show(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}

let text = "";

function variable({ name, looks_secret, problem, replaces }) {
  const box = element("input", { type: "checkbox", value: name, disabled: Boolean(problem) });
  box.checked = looks_secret && !problem;
  const note = problem ?? (replaces ? "It replaces the secret of this name." : "");
  const words = element("span", {}, name, element("span", { className: "hint" }, note));
  const placeholder = replaces ? "The hosts that it has now" : "May be sent to: api.example.com";
  const hosts = element("input", { type: "text", placeholder, hidden: Boolean(problem) });
  hosts.ariaLabel = `Hosts of ${name}`;
  const label = element("label", { className: "check" }, box, words);
  return element("div", { className: "columns" }, label, element("div", { className: "field" }, hosts));
}

on("change", "#import-env [type=file]", async (picker) => {
  const [list, error] = ["#variables", "[data-error]"].map((part) => picker.form.querySelector(part));
  text = (await picker.files[0]?.text()) ?? "";
  picker.value = ""; // Its text goes as an argument, so there is nothing to upload.
  error.textContent = "";
  list.replaceChildren();
  try {
    list.append(...(await call("vault.read_env", { text })).result.variables.map(variable));
  } catch (failure) {
    if (!(failure instanceof Failure)) throw failure;
    error.textContent = failure.message;
  }
});

prepare("env", (_, form) => {
  const chosen = [...form.querySelectorAll("#variables :checked")];
  if (!chosen.length) throw new Failure({ code: "invalid", message: "Choose a file, and tick a secret." });
  const typed = (box) => box.closest(".columns").querySelector("[type=text]").value.match(/[^,\s]+/g);
  const hosts = chosen.filter(typed).map((box) => [box.value, typed(box)]);
  return { text, names: chosen.map((box) => box.value), hosts: Object.fromEntries(hosts) };
});

on("vyre:done", "[data-prepare=env]", (form) => {
  text = "";
  form.querySelector("#variables").replaceChildren();
});
