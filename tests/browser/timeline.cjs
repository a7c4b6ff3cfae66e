// Measuring on the timeline, on the run of 10.5 s that page.rs makes up.
const RANGE = "#timeline .range";
const share = (seconds) => seconds / 10.502;

require("./open.cjs")({
  async "a gap tells its length and what covered it"(reader, assert) {
    assert.match(await reader.text("#timeline"), /Time 0 is .*, at 1000000000 ns.*not drawn here: HSA calls/s);
    await reader.tap(await reader.inRow(/^Queue/, share(2)));
    assert.match(await reader.picked(), /^Gap.*\n5\.08 s at .*\nIn calls: hipModuleLoad for 5\.00 s$/);
    const gaps = await reader.texts("#timeline table:has(.link) tbody tr");
    assert.match(gaps[0], /^5\.08 s.*tick.*hipModuleLoad/);
    await reader.press("121 ms", "#timeline .link");
    assert.match(await reader.picked(), /^Gap.*\n121 ms at 5\.079/);
  },

  async "a span gives its totals, and survives a reload"(reader, assert) {
    await reader.press("Measure");
    await reader.drag(await reader.inRow(/^Queue/, share(4)), await reader.inRow(/^Queue/, share(6)));
    const totals = await reader.picked();
    assert.match(totals, /^Span of (2\.0|1\.9)\d s at .*\nThe GPU is at work for 30\d ms.*first: 200 ms in 1\n.*tick: 25\.0 us in 5/s);
    await reader.press("Zoom to it");
    const range = await reader.text(RANGE);
    assert.match(range, /^2\.\d\d s of 10\.5 s$/);
    const shown = await reader.picked();
    await reader.reload();
    assert.deepEqual([await reader.text(RANGE), await reader.picked()], [range, shown]);
  },

  async "the keyboard steps through close kernels, and each has its own time"(reader, assert) {
    await reader.page.focus("#timeline .tools button:last-of-type");
    await reader.keys("Tab");
    assert.equal(await reader.page.evaluate(() => document.activeElement.role), "application");
    await reader.keys("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight");
    assert.match(await reader.picked(), /^warm_up\n5\.00 us at 0/);
    for (const digit of [0, 1, 2, 3, 4]) {
      await reader.keys("ArrowRight", "ArrowRight");
      assert.match(await reader.picked(), new RegExp(`^tick\n5\\.00 us at 5\\.0790${digit}00* s$`));
    }
    await reader.keys("Shift+ArrowLeft", "Shift+ArrowLeft");
    assert.match(await reader.picked(), /^Span of 15\.0 us.*tick: 10\.0 us in 2/s);
    await reader.keys(...Array(16).fill("+"));
    assert.equal(await reader.text(RANGE), "160 us of 10.5 s");
    const ticks = (await reader.drawnTexts()).filter((text) => /\d (s|ms|us)$/.test(text));
    assert.ok(ticks.length >= (reader.isOnPhone ? 1 : 5) && new Set(ticks).size === ticks.length, ticks.join());
  },

  async "an idle GPU does not look solid, and overlapping kernels are all drawn"(reader, assert) {
    const painted = async (seconds) => (await reader.column(await reader.inRow(/^Queue/, share(seconds)))).filter(([, , , opacity]) => opacity > 200).length;
    const [full, sparse] = [await painted(5.3), await painted(8)];
    assert.ok(full > 12 && sparse > 0 && sparse <= full / 4, `${sparse} and ${full} pixels`);
    for (const [below, name] of [[0, "first"], [1, "second"]]) {
      await reader.tap(await reader.inRow(/^Queue/, share(5.35), below));
      assert.match(await reader.picked(), new RegExp(`^${name}\n200 ms`));
    }
  },

  async "a mouse or a finger pans"(reader, assert) {
    await reader.press("+");
    assert.equal(await reader.text(RANGE), "5.25 s of 10.5 s");
    await reader.drag(await reader.inRow(/^Queue/, 0.9), await reader.inRow(/^Queue/, 0.1));
    await reader.tap(await reader.inRow(/^Queue/, 0.02));
    assert.match(await reader.picked(), /^first\n/);
  },

  async "figures have three digits, and all of them on request"(reader, assert) {
    const time = async () => (await reader.texts(".kernel")).find((row) => row.startsWith("last"));
    assert.match(await time(), /^last1\.95 ms/);
    const figures = await reader.texts(".figure");
    assert.deepEqual(figures.filter((text) => / (us|ms|s)$/.test(text) && !/^(\d\.\d\d|\d\d\.\d|\d{3}) /.test(text)), []);
    assert.doesNotMatch(await reader.text("main"), /[µμ]s|usec|msec/);
    await reader.press("Exact figures");
    assert.match(await time(), /^last1,949,079 ns/);
  },
});
