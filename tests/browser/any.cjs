// Any run's page, for the checks that follow every test.
require("./open.cjs")({
  async "the page opens, with its first kernels"(reader, assert) {
    assert.match(await reader.text(".verdict"), /\w\.$/);
    await reader.page.$$eval('.opener[aria-expanded="false"]', (closed) => closed.slice(0, 2).map((opener) => opener.click()));
  },
});
