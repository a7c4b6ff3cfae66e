// Runs tests on a page, offline, at a laptop's width and at a phone's. After each test the page must
// have had no error, dialog or request. It must also fit its width, have no label over another, and
// pass axe's checks.
const assert = require("node:assert/strict");
const axe = require("axe-core");
const { launch, url } = require("./launch.cjs");
const { Reader, noteCanvasTexts } = require("./reader.cjs");

const SCREENS = {
  laptop: { width: 1280, height: 800 },
  phone: { width: 390, height: 844, hasTouch: true },
};

// The texts of canvases, of charts and of the document, that cover another of their own picture.
function overlappingLabels() {
  const boxesOf = (node) => {
    const range = document.createRange();
    range.selectNode(node);
    // A listing shows only what is scrolled into it.
    const shown = node.parentElement.closest(".code")?.getBoundingClientRect() ?? { top: -Infinity, bottom: Infinity };
    const clip = ({ left, right, top, bottom }) => ({ text: node.data, left, right, top: Math.max(top, shown.top), bottom: Math.min(bottom, shown.bottom) });
    return [...range.getClientRects()].map(clip).filter(({ top, bottom }) => top < bottom);
  };
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const inDocument = [];
  while (walker.nextNode()) {
    const { parentElement: parent, data } = walker.currentNode;
    const isFolded = parent.closest("details:not([open])") && !parent.closest("summary");
    if (data.trim() && !isFolded && parent.checkVisibility() && !parent.closest("#tip, .full-name, select")) inDocument.push(...boxesOf(walker.currentNode));
  }
  const pictures = [inDocument, ...[...document.querySelectorAll("canvas")].map((canvas) => canvas.texts ?? [])];
  const covers = (one, other) => Math.min(one.right, other.right) - Math.max(one.left, other.left) > 1 && Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top) > 3;
  return pictures.flatMap((boxes) => {
    boxes.sort((one, other) => one.top - other.top);
    return boxes.flatMap((one, index) => boxes.slice(index + 1, index + 80).filter((other) => covers(one, other)).map((other) => `${one.text} | ${other.text}`));
  });
}

async function checkPage(page) {
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
  assert.equal(overflow, 0, "the page is wider than the screen");
  assert.deepEqual(await page.evaluate(overlappingLabels), []);
  await page.evaluate(axe.source);
  const violations = await page.evaluate(async () => {
    const found = await globalThis.axe.run({ resultTypes: ["violations"], rules: { "target-size": { enabled: true } } });
    return found.violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  });
  assert.deepEqual(violations, []);
}

// `problems` gets what the page must not do.
async function newTab(browser, problems) {
  const page = await browser.newPage();
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => request.url().startsWith(url) || /^(data|about):/.test(request.url()) || problems.push(request.url()));
  await page.evaluateOnNewDocument(noteCanvasTexts);
  return page;
}

// Each test opens the page under an address of its own, so that it finds nothing of the last.
async function runOne(page, problems, screen, [name, test]) {
  problems.length = 0;
  await page.goto(`${url}?${encodeURIComponent(`${name} ${screen}`)}`);
  const reader = new Reader(page, screen === "phone");
  await reader.settle();
  assert.deepEqual(problems, []);
  await test(reader, assert);
  await reader.settle();
  assert.deepEqual(problems, []);
  await checkPage(page);
}

// `tests` has a function of a `Reader` and of `assert` under each name.
module.exports = async (tests) => {
  const browser = await launch();
  const problems = [];
  const page = await newTab(browser, problems);
  for (const screen of Object.keys(SCREENS)) {
    await page.setViewport(SCREENS[screen]);
    for (const named of Object.entries(tests)) {
      await runOne(page, problems, screen, named).catch((error) => {
        console.error(`${named[0]}, on a ${screen}:`, error);
        process.exitCode = 1;
      });
    }
  }
  await browser.close();
};
