// Links, revealing a sealed value, and moving a card on the board.

import { Failure, call, element, on, outcome, prepare, refresh, toast } from "../vyre.js";

prepare("record", (args, form) => {
  for (const input of form.querySelectorAll("[data-links], [data-file]")) {
    const key = input.name.slice("values.".length);
    const id = args.values[key]?.match(/(r_[0-9a-f]{28})\)?$|\/files\/([^/?#]+)/);
    if (id) args.values[key] = id[1] ?? id[2];
  }
  return args;
});

prepare("share", (args) => ({ ...args, fields: args.fields?.length ? args.fields : null }));

async function suggest(input) {
  const search = input.value;
  if (/\(r_\w+\)$/.test(search)) return;
  const asked = { type: input.dataset.links, search, limit: 20 };
  const found = await call("records.list", asked).then((reply) => reply.result?.records ?? [], () => []);
  if (input.value !== search) return;
  input.list.replaceChildren(...found.map(({ id, title }) => element("option", { value: `${title} (${id})` })));
}

on("input", "[data-links]", suggest);
on("focusin", "[data-links]", suggest);

on("vyre:done", "[data-reveal]", (form, { detail }) =>
  form.replaceWith(element("bdi", { className: "records-sealed text" }, detail.value)));

let dragged;
on("dragstart", "[data-record-version]", (card) => (dragged = card));
on("dragend", "[data-record-version]", () => (dragged = null));
on("dragover", "[data-lane]", (_, event) => dragged && event.preventDefault());
on("drop", "[data-lane]", (lane, event) => {
  event.preventDefault();
  move(dragged, lane.dataset.lane);
});
on("click", "[data-move-to]", async (button) => {
  const card = button.closest("[data-record-version]");
  await move(card, button.dataset.moveTo);
  document.querySelector(`[data-key="${card.dataset.key}"] a`)?.focus();
});

async function move(card, lane) {
  const { key: id, recordVersion } = card.dataset;
  const values = { [card.closest("[data-by]").dataset.by]: lane };
  try {
    await outcome(await call("records.update", { id, version: Number(recordVersion), values }));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    toast(error.message, "bad");
  }
  await refresh();
}
