// Enter sends, where there is a keyboard with a Shift key for a new line.

import { on } from "../vyre.js";

on("keydown", "[data-enter-sends]", (textarea, event) => {
  const plain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing);
  if (event.key === "Enter" && plain && matchMedia("(hover: hover)").matches) {
    event.preventDefault();
    textarea.form.requestSubmit();
  }
});
