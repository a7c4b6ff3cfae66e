// One GPU's SQ_WAVES every 20 ms, below its queues.
require("./open.cjs")({
  async "each interval gives its value"(reader, assert) {
    const pickAt = async (share) => {
      await reader.tap(await reader.inRow(/^SQ_WAVES/, share));
      return reader.picked();
    };
    assert.match(await pickAt(0.5), /^SQ_WAVES: [\d,]+\n[\d.]+ ms at /);
    await reader.press("+");
    assert.notEqual(await pickAt(0.1), await pickAt(0.9));
  },
});
