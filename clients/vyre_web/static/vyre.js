// What an area's script may import.

export { Failure, auth, call, load, post, save, upload } from "./api.js";
export { approve } from "./approve.js";
export { read } from "./fields.js";
export { onSubmit, outcome, prepare } from "./forms.js";
export { follow, listen } from "./live.js";
export { closed, element, go, localize, on, ticked, toast } from "./page.js";
export { base64url, createPasskey, sha256, usePasskey } from "./passkeys.js";
export { markStale, refresh } from "./refresh.js";
