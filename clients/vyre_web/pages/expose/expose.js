import { prepare } from "../vyre.js";

prepare("address", ({ way, ...args }) => args);
