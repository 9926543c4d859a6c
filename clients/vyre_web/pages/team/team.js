import { call, closed, on, prepare, sha256 } from "../vyre.js";

const BASE32 = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const find = (id) => document.getElementById(id);
let code = "";

export const newCode = () => [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => BASE32[byte % 32]).join("");

prepare("code", async ({ viewed, ...args }) => {
  const letters = newCode();
  code = letters.match(/..../g).join("-");
  if (viewed) args.shares = viewed.map((resource) => ({ resource }));
  return { ...args, sha256: await sha256(letters) };
});

prepare("share", ({ path, ...args }, form) =>
  path ? { ...args, resource: path } : { ...args, label: form.elements.resource.selectedOptions[0].text.slice(0, 200) },
);

// The form comes with all who were in the group as `remove`, and all who are ticked as `add`.
prepare("group", ({ name, add = [], remove }) => ({
  name,
  add: add.filter((person) => !remove.includes(person)),
  remove: remove.filter((person) => !add.includes(person)),
}));

export async function draw(canvas, link) {
  const rows = (await call("team.qr", { link })).result?.rows ?? [];
  canvas.width = canvas.height = rows.length;
  const pen = canvas.getContext("2d");
  for (const [y, row] of rows.entries()) {
    for (const [x, dark] of [...row].entries()) {
      pen.fillStyle = dark === "1" ? "black" : "white";
      pen.fillRect(x, y, 1, 1);
    }
  }
  canvas.hidden = rows.length === 0;
}

async function show(form, proviso) {
  const { page, about, origin = document.documentElement.dataset.origin } = form.dataset;
  const shown = page ? `${origin}/${page}#${code}` : code;
  find("code-about").textContent = about + proviso;
  find("code").textContent = shown;
  const local = shown.startsWith("http:");
  find("code-local").hidden = !local;
  find("code-picture").hidden = true;
  find("made-code").showModal();
  if (page && !local) draw(find("code-picture"), shown);
  await closed(find("made-code"));
  find("code").textContent = code = "";
  find("code-picture").width = 0;
}

on("vyre:done", "form[data-prepare=code]", (form) => show(form, ""));
on("vyre:waiting", "form[data-prepare=code]", (form) => {
  form.reset();
  form.closest("dialog")?.close();
  show(form, " It works only once the others have signed.");
});
