import { closed, on, prepare, save, toast } from "../vyre.js";
import { newIdentity } from "./age.js";

const find = (id) => document.getElementById(id);
let identity = null;

on("click", "[data-open=new-key]", async () => {
  const dialog = find("new-key");
  try {
    // A key that was saved stays the same until it is signed for, however often the dialog opens.
    identity ??= await newIdentity();
  } catch {
    dialog.close();
    toast("This browser cannot make the key. Update it, or run “vyre backup setup”.");
    return;
  }
  const { zone } = dialog.querySelector("form").elements;
  if (zone) zone.value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  find("recovery-key").textContent = identity.key;
  await closed(dialog);
  find("recovery-key").textContent = "";
});

on("click", "#save-key", () => {
  const text = `# Opens Vyre's backups.\n# public key: ${identity.recipient}\n${identity.key}\n`;
  save(text, "vyre-recovery-key.txt");
});

prepare("recovery-key", ({ saved, ...plan }) => ({ ...plan, recipient: identity.recipient }));

on("vyre:done", "#new-key", () => {
  identity = null;
});
