import { approve, listen, markStale, on } from "../vyre.js";

const queue = document.getElementById("queue");
const bar = document.getElementById("selection");
const boxes = (which = "") => [...queue.querySelectorAll(`[data-select]:enabled${which}`)];

function showSelection() {
  const count = boxes(":checked").length;
  bar.hidden = count === 0;
  bar.querySelector("[role=status]").textContent = `${count} selected`;
}

function selectAll(checked) {
  for (const box of boxes()) box.checked = checked;
  showSelection();
}

queue.addEventListener("change", showSelection);
on("click", "#select-all", () => selectAll(true));
on("click", "#select-none", () => selectAll(false));
on("click", "#approve-selected", () => approve(boxes(":checked").map((box) => box.closest(".hold"))));

// In a queue of several pages, a card that is missing from this one may only have moved to the next.
if (queue.dataset.live.includes("gate.watch")) {
  listen("gate.watch", {}, (change) => {
    const card = change?.id && queue.querySelector(`[data-key="${change.id}"]`);
    if (card && "partial" in queue.dataset && !["held", "unknown"].includes(change.state)) {
      markStale(card, false);
    }
  });
}
