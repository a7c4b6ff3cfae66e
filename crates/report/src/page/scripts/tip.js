// The one note that floats beside the pointer, or beside a term.

export function showTip(text, x, y) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  Object.assign(tip.style, { left: "0", top: "0" });
  const { clientWidth, clientHeight } = document.documentElement;
  const below = y + 18;
  tip.style.left = `${Math.max(4, Math.min(x + 12, clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${below + tip.offsetHeight < clientHeight ? below : Math.max(0, y - tip.offsetHeight - 18)}px`;
}

export const hideTip = () => showTip(null);
