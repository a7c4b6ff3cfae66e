// One GPU's SQ_WAVES every 20 ms, below its two queues.
require("./open.cjs")(async (page, assert) => {
  const { width, height } = await page.locator("#timeline").boundingBox();
  const tipAt = async (x) => {
    await page.hover("#timeline", { position: { x, y: height - 10 } });
    return page.textContent("#tip");
  };
  assert.match(await tipAt(width / 2), /^SQ_WAVES: [\d,]+\n[\d.]+ ms at /);
  const picture = () => page.locator("#timeline").evaluate((canvas) => canvas.toDataURL());
  const whole = await picture();
  await page.click("#zoom-in");
  assert.notEqual(await picture(), whole);
  assert.notEqual(await tipAt(width / 4), await tipAt(width - 20));
});
