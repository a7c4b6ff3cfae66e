// For the benchmark: prints the cells of a table's row. Each time is a median.
const { launch, url } = require("./launch.cjs");

// Runs in the page. The time from each of 21 actions until the browser has drawn it.
async function medianOf(action) {
  const [lanes, search] = [document.querySelector("#timeline .lanes"), document.querySelector("#search")];
  const press = (key) => lanes.dispatchEvent(new KeyboardEvent("keydown", { key }));
  const actions = {
    pan: (turn) => press(turn % 2 ? "a" : "d"),
    zoom: (turn) => press(turn % 2 ? "-" : "+"),
    search: (turn) => Object.assign(search, { value: `k${turn}` }).dispatchEvent(new Event("input")),
  };
  lanes.scrollIntoView();
  press("0");
  if (action === "pan") press("+");
  const times = [];
  for (let turn = 0; turn < 21; turn++) {
    const start = performance.now();
    actions[action](turn);
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    times.push(performance.now() - start);
  }
  return times.sort((one, other) => one - other)[10];
}

launch().then(async (browser) => {
  const page = await browser.newPage();
  await page.setViewport({ width: 1280, height: 800 });
  const opening = [];
  for (let round = 0; round < 3; round++) {
    await page.goto("about:blank");
    await page.goto(url);
    opening.push(await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))));
  }
  const cells = [(opening.sort((one, other) => one - other)[1] / 1000).toFixed(2)];
  for (const action of ["pan", "zoom", "search"]) cells.push((await page.evaluate(medianOf, action)).toFixed(0));
  console.log(cells.join(" | "));
  await browser.close();
});
