import "./forms.js";
import "./sealed.js";
import { followRegions } from "./live.js";
import { watchHolds } from "./notices.js";

// Passkeys work only under the daemon's own host name. Only the browser can tell where it is:
// a proxy may rewrite the Host header.
const home = new URL(document.documentElement.dataset.address);
if (location.hostname !== home.hostname) {
  location.replace(home.origin + location.pathname + location.search + location.hash);
} else {
  followRegions();
  if (document.querySelector("[data-watch]")) watchHolds();
}
