// Approving. What is signed is the digest that came with the card on screen, and never a newer one.

import { Failure, call, load } from "./api.js";
import { closed, localize, on, toast } from "./page.js";
import { usePasskey } from "./passkeys.js";
import { arm, refresh, whileBusy } from "./refresh.js";

const WAITS = "It now waits for the others to sign.";

async function sign(cards) {
  const holds = cards.map(({ dataset }) => ({ id: dataset.key, digest: dataset.digest }));
  const { result: options } = await call("gate.challenge", { holds });
  const credential = await usePasskey(options);
  return (await call("gate.approve", { holds, credential })).result.holds;
}

function report(holds) {
  const troubled = holds.filter((hold) => hold.error).length;
  const done = holds.filter((hold) => hold.state === "done").length;
  if (troubled) {
    const which = holds.length === 1 ? "it" : `${troubled} of ${holds.length}`;
    toast(`Approved, but ${which} ran into trouble. The card says why.`, "bad");
  } else if (done < holds.length) toast(`Signed. ${WAITS}`);
  else if (done > 1) toast(`${done} requests approved and done.`);
  else toast(holds[0].card === "mail" ? "Approved and sent." : "Approved and done.");
}

/** Approves cards of the page with one touch. */
export function approve(cards) {
  return whileBusy(cards, async () => {
    try {
      const holds = await sign(cards);
      await refresh(cards);
      report(holds);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      toast(error.message, "bad");
    }
  });
}

/** Shows a call that was held. Gives its result, or null. Cancelling withdraws the request.
 * If it goes on waiting for others, `form` gets the event `vyre:waiting`. */
export async function approveInDialog(id, form) {
  const dialog = document.getElementById("approval");
  const card = localize(await load(`/holds/${id}/card`)).querySelector(".hold");
  let signing = Promise.resolve([]);
  let left = false;
  card.querySelector("[data-leave]")?.addEventListener("click", () => {
    left = true;
    dialog.close();
  });
  card.querySelector("[data-approve]")?.addEventListener("click", () =>
    whileBusy([card], async () => {
      signing = sign([card]).catch((error) => {
        card.querySelector("[data-error]").textContent = error.message;
        return [];
      });
      if ((await signing).length) dialog.close();
    }),
  );
  dialog.querySelector("[data-card]").replaceChildren(card);
  dialog.showModal();
  card.focus();
  arm(card);
  await closed(dialog);
  const [hold] = await signing;
  card.remove();
  if (hold?.state === "done") return hold.result ?? {};
  if (left || (hold && !hold.error)) {
    toast(WAITS);
    form?.dispatchEvent(new CustomEvent("vyre:waiting", { bubbles: true }));
    return null;
  }
  if (hold?.state === "unknown") {
    toast(`${hold.error.message} Settle it in Needs you.`, "bad");
    return null;
  }
  await call("gate.withdraw", { id }); // The form is still filled in, and can ask again.
  if (hold) throw new Failure(hold.error);
  return null;
}

function show(card, name) {
  const shown = { edit: ["edit"], reject: ["face", "reject"], face: ["face", "actions"] }[name];
  for (const panel of card.querySelectorAll("[data-panel]")) {
    panel.hidden = !shown.includes(panel.dataset.panel);
  }
  const select = card.querySelector("[data-select]");
  if (select) Object.assign(select, { checked: false, disabled: name !== "face" });
  card.dispatchEvent(new Event("change", { bubbles: true }));
  const panel = card.querySelector(`form[data-panel=${name}]`);
  (panel?.querySelector("textarea") ?? panel?.querySelector("input") ?? card).focus();
}

on("click", "main .hold [data-approve]", (button) => approve([button.closest(".hold")]));
on("click", ".hold [data-show]", (button) => show(button.closest(".hold"), button.dataset.show));
on("click", ".hold form [data-close]", (button) => {
  button.form.reset();
  show(button.closest(".hold"), "face");
});
on("vyre:edited", ".hold form[data-panel]", (form) => show(form.closest(".hold"), form.dataset.panel));

on("keydown", "body", (_, event) => {
  const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || !/^[a-z]$/.test(event.key)) return;
  const item = event.target.closest(".hold, [data-steady] > *");
  const control = item?.querySelector(`[data-shortcut=${event.key}]`);
  const step = { j: 1, k: -1 }[event.key];
  if (control?.checkVisibility()) {
    event.preventDefault();
    control.click();
  } else if (step && !event.target.closest("dialog")) {
    const items = [...document.querySelectorAll("[data-steady] > *")];
    const next = items[item ? items.indexOf(item) + step : 0];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "start" });
  }
});
