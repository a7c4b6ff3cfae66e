// Tables of the user's lines that launch work.
import { bar, element, hint, prose, table } from "./dom.js";
import { duration, figure, number, percent, shareOf, UNKNOWN } from "./figures.js";

export const placeOf = ({ file, line, function: name }) => (file ? `${file.split("/").at(-1)}:${line}` : name);

function siteCell(site) {
  return element("span", { title: site.file }, placeOf(site), site.file && element("small", {}, site.function));
}

// `whole` is the time that shares are of, and `count` the number of all lines.
export function siteTable(caption, sites, whole, count) {
  const hasOperators = sites.some((site) => site.operator);
  const hasWork = sites.some((site) => site.top_work);
  const row = (site) => [
    siteCell(site),
    [bar(site.total_ns / whole, "var(--compute)"), figure(percent, shareOf(site.total_ns, whole))],
    figure(duration, site.total_ns),
    number(site.calls),
    ...(hasOperators ? [prose(site.operator ?? UNKNOWN)] : []),
    ...(hasWork ? [prose(site.top_work)] : []),
  ];
  const headers = ["Line", "Share", "Time", "Launches", ...(hasOperators ? ["Operator"] : []), ...(hasWork ? ["Mostly"] : [])];
  return sites.length > 0 && [table(caption, headers, sites.map(row)), count > sites.length && hint(`${number(count - sites.length)} more lines are left out.`)];
}
