// Making elements. Text from a profile only ever goes into text nodes and attributes.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

// A key that begins with "on" is a listener, and `style` is an object. Children that are not text
// or nodes, such as `null` and `false`, are left out.
function furnish(made, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) made.addEventListener(key.slice(2), value);
    else if (key === "style") Object.assign(made.style, value);
    else if (value !== undefined && value !== null) made.setAttribute(key, value);
  }
  return fill(made, children);
}

export function fill(parent, ...children) {
  const kept = children.flat(Infinity).filter((child) => typeof child === "string" || child instanceof Node);
  parent.replaceChildren(...kept);
  return parent;
}

export const element = (tag, attributes = {}, ...children) => furnish(document.createElement(tag), attributes, children);

export const shape = (tag, attributes = {}, ...children) => furnish(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);

export const button = (label, onclick, attributes = {}) => element("button", { type: "button", onclick, ...attributes }, label);

export const hint = (...children) => element("p", { class: "hint" }, children);

export const section = (id, title, ...children) => element("section", { id }, element("h2", {}, title), children);

// A cell of words, which may wrap.
export const prose = (text) => element("span", { class: "prose" }, text);

// A sentence of the report's, with what it has between backquotes as code.
export const withCode = (sentence) => sentence.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));

// The first cell of each row names the row. A wide table scrolls by itself, and not the page.
export function table(caption, headers, rows) {
  const isProse = (column) => rows[0]?.[column]?.className === "prose";
  const cells = ([name, ...rest]) => element("tr", {}, element("th", { scope: "row" }, name), rest.map((cell) => element("td", {}, cell)));
  const head = element("thead", {}, element("tr", {}, headers.map((header, index) => element("th", { scope: "col", class: isProse(index) ? "left" : null }, header))));
  const whole = element("table", {}, element("caption", {}, caption), head, element("tbody", {}, rows.map(cells)));
  return element("div", { class: "scrolls", tabindex: 0 }, whole);
}

// A picture of a share that the text beside it gives.
export function bar(share, colour) {
  const style = { width: `${Math.min(Math.max(100 * share, 0), 100)}%`, background: colour };
  return element("span", { class: "bar", "aria-hidden": true }, element("span", { style }));
}

// Draws at most once for each frame of the screen.
export function oncePerFrame(draw) {
  let isAsked = false;
  return () => {
    if (isAsked) return;
    isAsked = true;
    requestAnimationFrame(() => {
      isAsked = false;
      draw();
    });
  };
}
