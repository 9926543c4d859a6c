import { Failure, call, on, prepare, read } from "../vyre.js";
import { inputOf } from "./arguments.js";

const invalid = (message) => new Failure({ code: "invalid", message });
const filled = (args) => Object.fromEntries(Object.entries(args).filter(([, value]) => value));

prepare("mailbox", filled);

const stored = (name) => `{{vault:${name}}}`;

/** With none ticked, personal accounts are for all members, which is the default. */
const shared = ({ people, ...rest }) => (people?.length ? { ...rest, people } : rest);

prepare("smtp", ({ secret, imap, ...settings }) => {
  if (imap?.host) settings.imap = filled({ ...imap, ca: imap.ca ?? settings.ca });
  if (settings.accounts === "personal") {
    Object.assign(settings, { from: null, username: null, password: stored("password") });
    delete settings.imap?.watch;
  } else if (secret) {
    const name = `${settings.name}-password`;
    Object.assign(settings, { password: stored(name), secrets: { [name]: secret } });
  }
  return shared(filled(settings));
});

prepare("preset", async ({ typed = {}, people, ...answers }) => {
  const { result } = await call("connections.from_preset", answers);
  const secrets = Object.entries(result.secrets).map(([asked, name]) => [name, typed[asked].trim()]);
  return shared({ ...result.settings, people, secrets: Object.fromEntries(secrets) });
});

on("vyre:done", "[data-tool='connections.link']", (form, { detail }) => {
  if (detail.sign_in) location.assign(`${form.dataset.page}?sign-in`);
});
on("vyre:done", "[data-tool='connections.authorize']", (_, { detail }) => location.assign(detail.url));
for (const form of document.querySelectorAll("form[data-at-once]")) {
  history.replaceState(null, "", location.pathname);
  form.requestSubmit(form.querySelector("[type=submit]"));
}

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
    const card = filled({ ...given.card, amount: given.card.amount.field && filled(given.card.amount) });
    const success = given.success?.field && given.success;
    operations.set(name, filled({ ...given, input: inputOf(row), success, card: Object.keys(card).length && card }));
  }
  return Object.fromEntries(operations);
}

prepare("http", (fields, form) => {
  const { operation, kind, method, path, description, ...others } = fields;
  const { encoding, idempotency_header, success, card, ...rest } = others;
  const { secret, scheme, offer, login, basic, oauth, headers, ...settings } = rest;
  const personal = settings.accounts === "personal" && login !== "oauth";
  const what = { header: "token", basic: "password", oauth: "client-secret" }[login];
  const name = personal ? what : `${settings.name}-${what}`;
  if (secret) settings.secrets = { [name]: secret.trim() };
  let lines = headers;
  if (login === "basic") {
    const password = secret || personal ? stored(name) : basic.password;
    settings.basic = personal ? { password } : { ...basic, password };
  } else if (login === "oauth") {
    settings.oauth = secret ? { ...oauth, client_secret: stored(name) } : oauth;
  } else if (secret || (personal && !lines.join().includes("{{vault:"))) {
    if (scheme) lines = [...lines, `${scheme} {token}`];
    lines = lines.map((line) => line.replace("{token}", stored(name)));
  }
  return shared(filled({ ...settings, headers: headersOf(lines), operations: operationsOf(form) }));
});

on("change", "select[name=security]", ({ form, value }) => {
  const usual = { starttls: "587", tls: "465", none: "25" };
  const { port } = form.elements;
  if (Object.values(usual).includes(port.value)) port.value = usual[value];
});

on("click", ".operation [data-remove]", (button) => {
  document.getElementById("add-operation").focus();
  button.closest(".operation").remove();
});
on("click", "#add-operation", () => {
  const list = document.getElementById("operations");
  list.append(document.getElementById("operation").content.cloneNode(true));
  list.lastElementChild.querySelector("input").focus();
});
