// The counted GEMM in bf16 from an MI325X. Its `expected.csv` has the figures.
require("./open.cjs")({
  async "a counted kernel has its bars, its roofline and its memory chart"(reader, assert) {
    assert.match(await reader.text(".judgement"), /^It is limited by .*matrix/);
    const bars = await reader.texts(".limit");
    assert.deepEqual(bars.map((bar) => bar.match(/^\D+/)[0]), ["Memory", "VALU", "MFMA", "LDS", "Vector memory"]);
    assert.match(bars.join("\n"), /^Memory27\.3%.*^MFMA80\.0%/ms);
    assert.ok(bars.every((bar) => /%\w.{30,}/.test(bar)), "each bar says what it is");
    assert.match(await reader.text(".memory-chart"), /LDS.*L1.*L2 cache\D*72\.8%.*B\/s.*Memory/s);
    assert.match(await reader.text(".details figure:has(.own)"), /FLOP/);
    await reader.press("Counters (");
    await reader.press("Dark");
  },
});
