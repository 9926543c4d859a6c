import { Failure, base64url, closed, on, prepare } from "../vyre.js";

let made = "";

/** Makes a code or a secret that stays in this page, and gives its hash. */
async function make() {
  made = base64url(crypto.getRandomValues(new Uint8Array(32)));
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(made));
  return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

prepare("consent", async ({ tools, ...args }, form) => {
  if (!tools.length) throw new Failure({ code: "invalid", message: "Tick a tool, or cancel." });
  const narrowed = form.querySelector("[name=tools]:not(:checked)");
  return { ...args, ...(narrowed && { tools }), code_sha256: await make() };
});

on("vyre:done", "#consent", (form) => location.replace(`${form.dataset.answer}&code=${made}`));

prepare("client", async ({ confidential, ...args }) => {
  made = "";
  return confidential ? { ...args, secret_sha256: await make() } : args;
});

on("vyre:done", "#register", async () => {
  if (!made) return;
  const dialog = document.getElementById("made-secret");
  const shown = document.getElementById("secret");
  shown.textContent = made;
  dialog.showModal();
  await closed(dialog);
  shown.textContent = made = "";
});
