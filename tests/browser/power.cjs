// A run of heater_marked.hip whose GPU is throttled.
require("./open.cjs")({
  async "the energy has its tables, and the power its track"(reader, assert) {
    assert.match(await reader.text("#time"), /Energy of each.*\d J.*Throttled.*Energy of long ranges.*training/s);
    await reader.tap(await reader.inRow(/^Power_W/, 0.7));
    assert.match(await reader.picked(), /^Power_W: \d{3}\n/);
  },
});
