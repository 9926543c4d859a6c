// <vyre-sealed data-reference data-pinned>label</vyre-sealed> shows a sealed value to a person who
// may read it. The value is fetched on its own, so that it is in no page and no hold.

import { Failure, call } from "./api.js";

const spelled = (text) =>
  text.replace(/[^\P{C}\n]|\p{Default_Ignorable_Code_Point}|[^\P{Z} ]/gu, (character) =>
    `<U+${character.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}>`);

class Sealed extends HTMLElement {
  static observedAttributes = ["data-reference", "data-pinned"];
  #value = document.createElement("bdi");
  #asked;

  constructor() {
    super();
    this.attachShadow({ mode: "open" }).append(this.#value, " ", document.createElement("slot"));
  }

  async attributeChangedCallback() {
    const { reference, pinned } = this.dataset;
    const asked = `${reference} ${pinned}`;
    if (!reference || !pinned || asked === this.#asked) return;
    this.#asked = asked;
    this.#value.textContent = "…";
    const words = await call("records.reveal", { reference, version: Number(pinned) }).then(
      ({ result }) => (result ? spelled(result.value) : "(showing it needs approval)"),
      (error) => {
        if (!(error instanceof Failure)) throw error;
        return error.code === "not_found" ? "(not yours to see)" : `(${error.message})`;
      },
    );
    if (asked === this.#asked) this.#value.textContent = words;
  }
}

customElements.define("vyre-sealed", Sealed);
