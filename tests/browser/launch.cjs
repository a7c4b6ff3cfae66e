// The browser and the page that a script's arguments name: node SCRIPT chrome|firefox BROWSER PAGE
const { pathToFileURL } = require("node:url");
const puppeteer = require("puppeteer-core");

const [kind, executablePath, file] = process.argv.slice(2);
const QUIET = {
  chrome: { args: ["--disable-quic", "--disable-component-update", ...(process.getuid() === 0 ? ["--no-sandbox"] : [])] },
  firefox: { extraPrefsFirefox: { "network.dns.disabled": true, "dom.w3c_touch_events.enabled": 1 } },
};

module.exports = {
  url: pathToFileURL(file).href,
  launch: () => puppeteer.launch({ browser: kind, executablePath, timeout: 120_000, ...QUIET[kind] }),
};
