// One round of split.c: its worker computes for 450 ms, sleeps for 150 and waits for 450.
const [WORKER, FLAMES] = [/^wo/, "#stacks canvas"];
const FRAME = 20;

async function showWorker(reader) {
  const { y } = await reader.inRow(WORKER, 0);
  await reader.tap({ x: 50, y });
}

const whose = (reader) => reader.text("[name=whose] option:checked");
const topFunctions = (reader) => reader.texts(".functions tbody tr");

require("./open.cjs")({
  async "a thread tells who started it, and what it did"(reader, assert) {
    await showWorker(reader);
    assert.match(await reader.picked(), /^worker \d+ of split.* ms on the CPU.*Started by split.*pthread_create\n {2}start_worker\n {2}main/s);
    assert.match(await whose(reader), /worker \d+, \d{3} ms on the CPU/);
    assert.ok((await reader.drawnTexts()).includes((await whose(reader)).match(/\d{3} ms/)[0]));
    await reader.tap(await reader.inRow(WORKER, 0.9));
    assert.match(await reader.picked(), /^Off the CPU for 4\d\d.*contend\n {2}work/s);
  },

  async "functions have self time, and totals follow the zoom"(reader, assert) {
    await showWorker(reader);
    const matching = async (name) => {
      await reader.type("[name=find]", name);
      return Number((await reader.text(".flame-total")).match(/([\d.]+)% matches/)[1]);
    };
    await reader.page.select("[name=sides]", "on");
    assert.ok((await matching("COMPUTE")) > 90 && (await matching("contend")) < 5);
    await reader.page.select("[name=sides]", "off");
    assert.ok((await matching("contend")) > 20 && (await matching("compute")) < 70);
    assert.ok((await topFunctions(reader)).some((row) => /^\D+4\d\d ms.*4\d\d ms$/.test(row)), await reader.text(".functions"));

    await reader.page.select("[name=sides]", "both");
    await reader.page.focus("#timeline .lanes");
    await reader.keys("+", "+", ...Array(8).fill("d"));
    assert.match(await reader.text(".flame-total"), /in the timeline's view/);
    assert.ok((await matching("contend")) > 95);
  },

  async "dragging the timeline does not switch the thread"(reader, assert) {
    await reader.press("+");
    await reader.drag(await reader.inRow(WORKER, 0.8), await reader.inRow(WORKER, 0.2));
    assert.equal(await whose(reader), "All threads");
  },

  async "the keyboard walks the flame graph, and the chart is in the order of time"(reader, assert) {
    await showWorker(reader);
    await reader.page.select("[name=sides]", "on");
    await reader.page.focus("#stacks .lanes");
    const frames = [];
    for (let level = 0; level < 6; level++) frames.push(await reader.keys("ArrowDown").then(() => reader.text("#stacks .picked")));
    assert.ok(frames[0].startsWith("all\n") && frames.some((frame) => /^compute\n.* of it self time/.test(frame)), frames.join());

    await reader.page.select("[name=sides]", "both");
    await reader.page.select("[name=layout]", "chart");
    const level = (await reader.page.$eval(FLAMES, (canvas) => canvas.texts)).find(({ text }) => text === "work");
    await reader.tap(await reader.at(0.9, level.top + FRAME, FLAMES));
    assert.match(await reader.text("#stacks .picked"), /^contend\n4\d\d ms at /);
  },
});
