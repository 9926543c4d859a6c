// Everything that the browser asks of the daemon.

export class Failure extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const unreachable = () =>
  new Failure({ code: "unreachable", message: "Vyre does not answer. Check that it is running." });

function failure(body) {
  return body?.error ? new Failure(body.error) : unreachable();
}

export async function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(body), signal };
  const reply = await fetch(path, request).catch(() => Promise.reject(unreachable()));
  if (!reply.ok) throw failure(await reply.json().catch(() => null));
  return reply;
}

/** Gives `{result}` or `{held}`, or throws a Failure. */
export async function call(tool, args = {}) {
  return (await post(`/v1/call/${tool}`, args)).json();
}

export async function auth(step, body = {}) {
  return (await post(`/v1/auth/${step}`, body)).json();
}

/** The items of a streaming tool, over one connection. */
export async function* stream(tool, args = {}, signal, opened) {
  const reply = await post(`/v1/call/${tool}`, args, signal);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  opened?.();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = part.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** Sends a file's bytes to a tool. `progress` gets a number from 0 to 1. Answers as `call` does. */
export function upload(tool, args, file, progress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `/v1/upload/${tool}?args=${encodeURIComponent(JSON.stringify(args))}`);
    request.responseType = "json";
    request.upload.onprogress = (event) => progress?.(event.loaded / event.total);
    request.onerror = () => reject(unreachable());
    request.onload = () =>
      request.status < 300 ? resolve(request.response) : reject(failure(request.response));
    request.send(file);
  });
}

/** Saves the file that a tool gives. */
export async function download(tool, args = {}) {
  const reply = await post(`/v1/call/${tool}`, args);
  const name = reply.headers.get("Content-Disposition").split("''")[1];
  save(await reply.blob(), decodeURIComponent(name));
}

export function save(content, name) {
  // Without its type, a file that is opened instead of saved cannot become a page of this origin.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** A page or a fragment of this app, parsed. */
export async function load(url) {
  const reply = await fetch(url).catch(() => Promise.reject(unreachable()));
  if (reply.status === 401) {
    throw new Failure({ code: "unauthenticated", message: "You are signed out. Reload the page." });
  }
  if (reply.status >= 500) throw unreachable();
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}
