import { prepare } from "../vyre.js";

prepare("skill", ({ agent, version, ...skill }) => ({ agent, version, skills: [skill] }));
