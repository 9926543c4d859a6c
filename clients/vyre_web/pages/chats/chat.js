// A chat's page, and its workbench: changes, files, and a command.

import { element, load, on } from "../vyre.js";
import "./composer.js";
import { thread } from "./log.js";
import "./typing.js";

const bench = document.getElementById("chat-bench");
const view = document.getElementById("chat-bench-view");
const run = document.getElementById("chat-run");
let showing = "changes";

async function show(place) {
  showing = place;
  bench.hidden = false;
  const tab = place.split("?")[0];
  for (const link of bench.querySelectorAll(".tabs a")) {
    link.ariaCurrent = link.dataset.bench === tab ? "page" : null;
  }
  run.hidden = tab !== "run";
  view.hidden = tab === "run";
  if (tab === "run") return run.querySelector("input").focus();
  const page = await load(`/chats/${thread}/${place}`);
  if (showing !== place) return;
  const trouble = element("p", { className: "banner bad" }, page.querySelector(".empty p")?.textContent);
  view.replaceChildren(...(page.getElementById("view")?.children ?? [trouble]));
}

on("click", "[data-bench]", ({ dataset }, event) => {
  event.preventDefault();
  if (dataset.bench || bench.hidden) show(dataset.bench || showing);
  else bench.hidden = true;
});

on("vyre:done", "#chat-bench-view form[data-tool='workspaces.undo']", () => show("changes"));
on("vyre:frame", "#chat-log", (_, { detail }) => {
  if (detail.type === "changes" && !bench.hidden && !view.hidden) show(showing);
});

on("vyre:done", "#chat-run form", (_, { detail: { code, output, timed_out, truncated } }) => {
  const end = timed_out ? "It ran out of time." : truncated ? "It wrote too much." : `Exit code ${code}.`;
  Object.assign(run.querySelector("pre"), { hidden: false, textContent: `${output}\n${end}`.trim() });
});
