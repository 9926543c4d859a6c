import { Failure, call, element, on, prepare } from "../vyre.js";

const find = (id) => document.getElementById(id);
const copyOf = (id) => find(id).content.firstElementChild.cloneNode(true);
const invalid = (message) => new Failure({ code: "invalid", message });

const foldersOf = (read = [], write = []) =>
  Object.fromEntries([...read.map((path) => [path, "read"]), ...write.map((path) => [path, "write"])]);

function variable(line) {
  const [, name, value] = line.match(/^([^=]+?)\s*=(.*)$/) ?? [];
  if (!name) throw invalid("env: write each as NAME=value");
  return [name, value];
}

prepare("mcp", ({ transport, kept, token, variable: secret, read, write, ...settings }) => {
  const name = `${settings.name}-${secret?.toLowerCase() ?? "token"}`;
  const placeholder = `{{vault:${name}}}`;
  if (settings.command) {
    if (Boolean(token) !== Boolean(secret)) throw invalid("variable: give its name and its value");
    settings.env = Object.fromEntries(settings.env.map(variable));
    settings.folders = foldersOf(read, write);
    if (token) settings.env[secret] = placeholder;
  } else if (token) settings.headers = { ...settings.headers, Authorization: `Bearer ${placeholder}` };
  return token ? { ...settings, secrets: { [name]: token.trim() } } : settings;
});

prepare("mcp-sign-in", async ({ client_id, client_secret, ...settings }) => {
  const { oauth } = (await call("connections.find_oauth", { name: settings.name, client_id })).result;
  if (client_secret) {
    settings.secrets = { [`${settings.name}-client`]: client_secret.trim() };
    oauth.client_secret = `{{vault:${settings.name}-client}}`;
  }
  return { ...settings, oauth, find_oauth: false };
});

const choices = () =>
  [...document.querySelectorAll(".hub-tool select")].map((select) => {
    const { name, operation } = select.closest(".hub-tool").dataset;
    return { select, name, operation: JSON.parse(operation) };
  });

on("click", "#propose", () => {
  for (const { select, operation } of choices()) {
    if (select.value === "off") select.value = operation.kind;
  }
});

prepare("mcp-tools", (settings) => {
  for (const { select, name, operation } of choices()) {
    if (select.value !== "off") settings.operations[name] = { ...operation, kind: select.value };
  }
  return settings;
});

function formFor(server) {
  if (server.problem) {
    const textContent = `${server.server} cannot be imported: ${server.problem}`;
    return element("p", { className: "banner bad text", textContent });
  }
  const form = copyOf("server");
  const reach = form.querySelector("[data-reach]");
  const vault = server.secrets.length ? ` · to the vault: ${server.secrets.join(", ")}` : "";
  form.dataset.args = JSON.stringify({ server: server.server, text: find("file").elements.text.value });
  form.querySelector("h2").textContent = server.server;
  form.querySelector("[data-about]").textContent = (server.url ?? [server.command, ...server.args].join(" ")) + vault;
  form.elements.name.value = server.name;
  reach.hidden = reach.disabled = !server.command;
  for (const name of server.lacks) {
    const field = copyOf("value");
    field.querySelector(".field-label").textContent = name;
    field.querySelector("input").dataset.lacks = name;
    form.querySelector("[data-values]").append(field);
  }
  return form;
}

on("vyre:done", "#file", (_, { detail }) => find("servers").replaceChildren(...detail.servers.map(formFor)));

prepare("mcp-import", ({ value, read, write, ...args }, form) => {
  const values = [...form.querySelectorAll("[data-lacks]")].map((input) => [input.dataset.lacks, input.value]);
  return { ...args, values: Object.fromEntries(values), folders: foldersOf(read, write) };
});

on("vyre:done", "#servers form", (form, { detail: { name } }) => {
  const link = { href: `/connections/${name}/tools`, target: "_blank", textContent: "Choose its tools" };
  form.replaceWith(element("p", { className: "panel" }, `${name} is added. `, element("a", link)));
});
