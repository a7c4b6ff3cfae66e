// What the parts of the page share. Text from a profile only ever goes into text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function duration(nanoseconds, digits = 1) {
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "\u00b5s"]];
  const [scale, unit] = units.find(([least]) => nanoseconds >= least) ?? [1, "ns"];
  return `${(nanoseconds / scale).toFixed(scale === 1 ? 0 : digits)} ${unit}`;
}

const figure = (value) => value?.toLocaleString("en", { maximumSignificantDigits: Math.abs(value) < 1000 ? 4 : 21, maximumFractionDigits: 0, roundingPriority: Math.abs(value) < 1000 ? "morePrecision" : "lessPrecision" }) ?? "\u2013";

const counted = (count, what) => `${figure(count)} ${what}${count === 1 ? "" : "s"}`;

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  tip.textContent = text ?? "";
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4))}px`;
}

function hueOf(name) {
  let hash = 0;
  for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 3607;
  return (hash * 47) % 360;
}

// Sizes and clears a canvas.
function penOf(target, width, height) {
  Object.assign(target, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(target.style, { width: `${width}px`, height: `${height}px` });
  const pen = target.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  pen.font = "12px system-ui, sans-serif";
  return pen;
}
