// Figures for people: three significant digits, or all of them on request. Units are spelt as in
// the report's own sentences.
import { element } from "./dom.js";
import { recall } from "./state.js";

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "us"], [1, "ns"]];
const PREFIXES = [[1e15, "P"], [1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]];
const threeDigits = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const allDigits = new Intl.NumberFormat("en", { maximumFractionDigits: 4 });
const wholeNumber = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const UNKNOWN = "\u2013";
export const isKnown = (value) => value !== undefined && value !== null;
export const wantsExact = () => recall("exact") === "1";

// A formatter takes a value, and whether to give it exactly.
const formatter = (rounded, exact) => (value, isExact = wantsExact()) => (isKnown(value) ? (isExact ? exact : rounded)(value) : UNKNOWN);

function scaled(value, scales, unit) {
  const size = Math.abs(Number(value.toPrecision(3)));
  const [scale, name] = scales.find(([least]) => size >= least) ?? scales.at(-1);
  const digits = scale === 1 && (Number.isInteger(value) || name === "ns") ? wholeNumber : threeDigits;
  return `${digits.format(value / scale)} ${name}${unit}`;
}

export const duration = formatter((time) => scaled(time, TIME_UNITS, ""), (time) => `${wholeNumber.format(time)} ns`);

export const amountOf = (unit) => formatter((value) => scaled(value, PREFIXES, unit), (value) => `${wholeNumber.format(value)} ${unit}`);
export const bytes = amountOf("B");

export const joules = formatter((value) => (value < 1 ? `${threeDigits.format(value * 1000)} mJ` : scaled(value, PREFIXES, "J")), (value) => `${allDigits.format(value)} J`);

// These take so many for each nanosecond.
const rateOf = (unit) => (value, isExact) => amountOf(`${unit}/s`)(isKnown(value) ? value * 1e9 : null, isExact);
export const byteRate = rateOf("B");
export const flopRate = rateOf("FLOP");

export const percent = formatter(
  (value) => (value === 0 ? "0%" : Math.abs(value) < 0.01 ? "<0.01%" : `${threeDigits.format(value)}%`),
  (value) => `${allDigits.format(value)}%`,
);
export const shareOf = (part, whole) => (whole > 0 ? (100 * part) / whole : 0);

// A count is always whole. Any other number is rounded.
export const number = formatter((value) => (Number.isInteger(value) || Math.abs(value) >= 100 ? wholeNumber : threeDigits).format(value), allDigits.format);

export const counted = (count, singular, plural = `${singular}s`) => `${number(count)} ${count === 1 ? singular : plural}`;

// A moment, with the digits that tell it from one `resolution` later.
export function moment(time, resolution) {
  if (wantsExact()) return duration(time);
  const [scale, unit] = TIME_UNITS.find(([least]) => time >= least) ?? TIME_UNITS.at(-1);
  const digits = Math.ceil(Math.log10(scale / Math.max(resolution, 1)) - 1e-9);
  return `${(time / scale).toFixed(Math.max(digits, 0))} ${unit}`;
}

// An element that shows the exact value to a pointer that rests on it.
export const figure = (format, value) => element("span", { class: "figure", title: isKnown(value) ? format(value, true) : "Not known" }, format(value));
