// Opens a page offline in Chromium, runs a test on it, and fails on any error, dialog or request.
// Usage: node SCRIPT CHROMIUM PAGE
const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

module.exports = async (test) => {
  const [executablePath, file] = process.argv.slice(2);
  const args = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage({ offline: true, viewport: { width: 1280, height: 900 } });
    const [url, problems] = [pathToFileURL(file).href, []];
    page.on("console", (message) => problems.push(message.text()));
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => request.url() === url || problems.push(request.url()));
    await page.goto(url);
    assert.deepEqual(problems, []);
    await test(page, assert);
    assert.deepEqual(problems, []);
  } finally {
    await browser.close();
  }
};
