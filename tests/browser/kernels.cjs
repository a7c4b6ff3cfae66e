// The table of kernels, and the ways between it and the timeline, on a run that page.rs makes up.
const HOSTILE = "</script><img src=x onerror=alert(1)>\"'&";
const [ADD, MULTIPLY] = ["elementwise add<float>", "elementwise mul<float>"];

require("./open.cjs")({
  async "the page leads with the verdict, and the title names the run"(reader, assert) {
    const order = await reader.page.$$eval("main > *", (all) => all.map((it) => it.id || it.className));
    assert.deepEqual(order.slice(0, 5), ["verdict", "findings", "time", "timeline", "kernels"]);
    assert.equal(await reader.page.title(), "training");
    assert.match(await reader.text("#time"), /Compute.*Idle.*Steps.*Kernel time by family/s);
    await reader.press("Start-up", ".term");
    assert.match(await reader.text("#tip"), /\w+ \w+ \w+/);
    await reader.keys("Escape");

    await reader.press("Show the kernel");
    await reader.press(HOSTILE, ".opener");
    const [ofFinding, hostile] = await reader.texts(".full-name");
    assert.match(ofFinding, /^void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add/);
    assert.equal(hostile, HOSTILE);
    assert.deepEqual(await reader.texts("img"), []);
  },

  async "kernels are told apart, sorted and found"(reader, assert) {
    const names = () => reader.texts(".opener");
    assert.deepEqual(await names(), [ADD, HOSTILE, MULTIPLY]);
    const colours = await reader.page.$$eval(".opener .swatch", (all) => all.map((it) => getComputedStyle(it).backgroundColor));
    assert.equal(new Set(colours).size, 3);

    await reader.page.focus(".sorted th:nth-child(2) button");
    await reader.keys("Enter");
    assert.deepEqual(await names(), [MULTIPLY, HOSTILE, ADD]);
    await reader.type("#search", MULTIPLY);
    assert.deepEqual(await names(), [MULTIPLY]);
    await reader.type("#search", "cudafunctor_ADD");
    await reader.press(ADD, ".opener");
    assert.match(await reader.text(".details"), /vectorized_elementwise_kernel.*launch shape.*10,000 × 256.*limited by VGPRs/s);
    await reader.reload();
    assert.deepEqual([await names(), (await reader.texts(".details")).length], [[ADD], 1]);
  },

  async "a box leads to its row, and a row to its boxes"(reader, assert) {
    await reader.tap(await reader.inRow(/^Queue/, 0.8));
    assert.match(await reader.picked(), /onerror.*\n20\.0 ms at 100/);
    await reader.press("Show its row");
    assert.equal(await reader.page.evaluate(() => document.activeElement.textContent), HOSTILE);

    await reader.press(HOSTILE, ".opener");
    await reader.press(ADD, ".opener");
    await reader.press("Show its calls");
    assert.match(await reader.picked(), /^elementwise add<float>\n500 us at .*\nThe calls of elementwise add<float> are marked/);
    await reader.press("Zoom to it");
    assert.ok((await reader.drawnTexts()).includes(ADD));
  },

  async "the theme is dark on request, and stays so"(reader, assert) {
    const lightness = () => reader.page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]));
    assert.ok((await lightness()) > 200);
    await reader.press("Dark");
    await reader.reload();
    assert.ok((await lightness()) < 50);
    await reader.press(ADD, ".opener");
  },
});
