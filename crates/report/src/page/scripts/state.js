// What the reader has chosen. It is kept in the address, so a reload or a link shows the same.

const parameters = new URLSearchParams(location.hash.slice(1));
// Browsers refuse to change the address many times in a second.
const PAUSE_MS = 100;
let pause = null;
let isStale = false;

function writeAddress() {
  isStale = pause !== null;
  if (isStale) return;
  history.replaceState(null, "", `#${parameters}`);
  pause = setTimeout(() => {
    pause = null;
    if (isStale) writeAddress();
  }, PAUSE_MS);
}

export const recall = (key) => parameters.get(key);

// A list of numbers, or `null` unless it has `count` of them.
export function recallNumbers(key, count) {
  const numbers = recall(key)?.split("_").map(Number);
  return numbers?.every(Number.isFinite) && numbers.length === (count ?? numbers.length) ? numbers : null;
}

// An empty value is forgotten.
export function remember(key, value) {
  const text = Array.isArray(value) ? value.map(Math.round).join("_") : String(value ?? "");
  if (text === (recall(key) ?? "")) return;
  if (text === "") parameters.delete(key);
  else parameters.set(key, text);
  writeAddress();
}
