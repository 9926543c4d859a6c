// The service worker. It stores nothing: every page comes from the server, or not at all.

const OFFLINE = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Offline · Vyre</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<main style="font-family: system-ui; margin: 30vh 24px; text-align: center">
<h1>Vyre cannot be reached</h1><p>Whatever needs you will wait.</p><p><a href="">Try again</a></p></main>`;

addEventListener("install", () => skipWaiting());

addEventListener("fetch", (event) => {
  if (event.request.mode !== "navigate") return;
  // Consent must see that a tab asked, and a request passed on from here no longer says so.
  if (new URL(event.request.url).pathname === "/oauth/authorize") return;
  const offline = () => new Response(OFFLINE, { status: 503, headers: { "Content-Type": "text/html" } });
  event.respondWith(fetch(event.request).catch(offline));
});

// A push has no content, so whatever one might carry is never shown.
addEventListener("push", (event) => {
  event.waitUntil(registration.showNotification("Something needs you in Vyre", { tag: "vyre", renotify: true }));
});

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(clients.openWindow("/next"));
});
