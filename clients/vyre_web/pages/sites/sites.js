import { prepare } from "../vyre.js";

// The choice of source only shows and hides fields.
prepare("snapshot", ({ source, ...args }) => args);
