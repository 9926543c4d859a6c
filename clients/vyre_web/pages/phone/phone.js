import { draw } from "../team/team.js";
import { Failure, call, go, onSubmit, outcome, toast } from "../vyre.js";
import { deviceName } from "./device.js";

const find = (id) => document.getElementById(id);

navigator.serviceWorker?.register("/service-worker.js").catch(console.warn);
find("installing").hidden = matchMedia("(display-mode: standalone)").matches;

onSubmit("#add-phone", async (form) => {
  const { request } = await outcome(await call("team.expect_phone"));
  const link = `${form.dataset.origin}/phone/join#${request}`;
  await draw(find("ticket").querySelector("canvas"), link);
  find("phone-link").textContent = link;
  find("ticket").hidden = false;
  try {
    while (!(await call("team.await_phone")).result.arrived);
    go(`/pair/${request}`);
  } finally {
    find("ticket").hidden = true;
  }
});

async function subscribe(applicationServerKey) {
  const refuse = (message) => Promise.reject(new Failure({ code: "no_push", message }));
  if (!window.PushManager) return refuse("This browser has no push. On an iPhone, open Vyre from the home screen.");
  // Safari asks only in direct answer to a tap.
  if ((await Notification.requestPermission()) !== "granted") {
    return refuse("Notifications are blocked for this site. Allow them in the browser's settings.");
  }
  const { pushManager } = await navigator.serviceWorker.ready;
  const failed = (error) => refuse(`The browser's push service did not answer (${error.message}).`);
  return pushManager.subscribe({ userVisibleOnly: true, applicationServerKey }).catch(failed);
}

onSubmit("#push", async (form) => {
  const { endpoint } = await subscribe(form.dataset.key);
  const notice = { kind: "push", url: endpoint, device: deviceName(), quiet_minutes: 1 };
  if (await outcome(await call("notices.add", notice))) toast("You will be told on this device.");
});
