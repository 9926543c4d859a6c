// WebAuthn in its JSON form. Password managers' stand-ins for it often lack `toJSON`.

import { Failure } from "./api.js";

export function base64url(bytes) {
  const text = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function bytes(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt());
}

const withIds = (list = []) => list.map((each) => ({ ...each, id: bytes(each.id) }));

async function ask(method, options, parts) {
  const publicKey = { ...options, challenge: bytes(options.challenge) };
  let credential;
  try {
    credential = await navigator.credentials[method]({ publicKey });
  } catch (error) {
    const why = error.name === "NotAllowedError" ? "" : ` (${error.message})`;
    throw new Failure({ code: "no_passkey", message: `No passkey answered${why}. Try again.` });
  }
  const given = parts.filter((part) => credential.response[part]);
  const response = Object.fromEntries(given.map((p) => [p, base64url(credential.response[p])]));
  if (method === "create") response.transports = credential.response.getTransports?.() ?? [];
  return { id: credential.id, rawId: base64url(credential.rawId), type: credential.type, response };
}

export function createPasskey(options) {
  const user = { ...options.user, id: bytes(options.user.id) };
  const decoded = { ...options, user, excludeCredentials: withIds(options.excludeCredentials) };
  return ask("create", decoded, ["clientDataJSON", "attestationObject"]);
}

export function usePasskey(options) {
  const decoded = { ...options, allowCredentials: withIds(options.allowCredentials) };
  return ask("get", decoded, ["clientDataJSON", "authenticatorData", "signature", "userHandle"]);
}

/** The hex hash that the daemon gets in place of a key or a code. */
export async function sha256(text) {
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return [...hash].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
