import { call, closed, on, prepare, refresh, sha256 } from "../vyre.js";

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
let secret = "";

prepare("join", async () => {
  secret = [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => BASE32[byte % 32]).join("");
  return { sha256: await sha256(secret) };
});

on("vyre:done", "form[data-prepare=join]", async () => {
  const [dialog, command] = ["join", "join-command"].map((id) => document.getElementById(id));
  const { result } = await call("devices.address", {});
  command.textContent = result.start + secret;
  dialog.showModal();
  await closed(dialog);
  command.textContent = secret = "";
  refresh();
});
