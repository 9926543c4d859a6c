import { base64url, closed, on, prepare, sha256 } from "../vyre.js";

const find = (id) => document.getElementById(id);
const url = `${document.documentElement.dataset.origin}/mcp`;
let key = "";

const withoutChoice = ({ choice, ...args }) => ({ ...args, watch_only: choice === "watch" });

prepare("tools", withoutChoice);
prepare("new-key", async (args) => {
  key = `vyre_${base64url(crypto.getRandomValues(new Uint8Array(32)))}`;
  return { ...withoutChoice(args), sha256: await sha256(key) };
});

function showKey() {
  find("key").textContent = key;
  const { text } = JSON.parse(find("client").dataset.clients)[find("client").value];
  find("configuration").textContent = text.replace("$url", url).replace("$key", key);
}

on("change", "#client", showKey);
on("vyre:done", "#new-key", async () => {
  showKey();
  find("made-key").showModal();
  await closed(find("made-key"));
  key = "";
  showKey();
});

/** A link from `vyre connect` fills the form in. Only the person submits it. */
function takeLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const dialog = find("linked-key");
  if (!dialog || !link.has("sha256") || document.querySelector("dialog[open]")) return;
  const { agent, sha256 } = dialog.querySelector("form").elements;
  agent.value = link.get("agent") ?? "";
  sha256.value = link.get("sha256");
  dialog.showModal();
  closed(dialog).then(() => history.replaceState(null, "", location.pathname));
}

addEventListener("hashchange", takeLink);
takeLink();
