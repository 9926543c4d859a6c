/** A name by which a person can tell their devices apart. */
export function deviceName() {
  return /iPhone|iPad|Android/.exec(navigator.userAgent)?.[0] ?? "Browser";
}
