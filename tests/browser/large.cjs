// A run of 10,000 kernels on 16 ranks, named `k0` to `k9999`.
require("./open.cjs")({
  async "any of 10,000 kernels is found, and only what is in view is drawn"(reader, assert) {
    assert.match(await reader.text("#kernels"), /Showing 25 of 10,000 kernels/);
    await reader.type("#search", "k9999");
    await reader.press("k9999", ".opener");
    await reader.press("Show its calls");
    assert.match(await reader.picked(), /^k9999\n/);
    assert.ok((await reader.texts("main *")).length < 3000);
    assert.ok((await reader.drawnTexts()).length < 500);
  },
});
