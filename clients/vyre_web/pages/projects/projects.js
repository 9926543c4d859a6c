// A fetch waits its turn behind the clone, so its end is the moment to show the result.

import { call, refresh } from "../vyre.js";

const project = document.querySelector("[data-cloning]")?.dataset.cloning;
if (project) Promise.allSettled([call("projects.fetch", { project })]).then(() => refresh());
