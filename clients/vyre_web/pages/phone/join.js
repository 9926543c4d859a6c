import { newCode } from "../team/team.js";
import { auth, createPasskey, onSubmit, post, sha256 } from "../vyre.js";
import { deviceName } from "./device.js";

const find = (id) => document.getElementById(id);
const ask = async (path, body) => (await post(path, body)).json();
const [code, name] = [newCode(), deviceName()];
let offer;

// It waits for a tap, so that a scanner's preview of the link does not use the ticket up.
onSubmit("#offer", async (form) => {
  const ticket = location.hash.slice(1) || "missing";
  offer ??= await ask("/v1/pair", { name, sha256: await sha256(code), ticket });
  const button = form.querySelector("button");
  find("words").textContent = offer.words;
  [button.hidden, find("matching").hidden] = [true, false];
  try {
    while (!(await ask("/v1/pair/wait", { request: offer.request })).paired);
  } finally {
    button.hidden = false;
  }
  [form.hidden, find("enrol").hidden] = [true, false];
});

onSubmit("#enrol", async () => {
  const credential = await createPasskey(await auth("enrol/options", { code, name }));
  await auth("enrol", { code, credential });
  location.replace("/phone");
});
