// The kernels, findings and timeline of the run that reports.rs makes up.
require("./open.cjs")(async (page, assert) => {
  const column = (index) => page.locator(`.kernel td:nth-child(${index})`).allTextContents();
  assert.deepEqual(await column(4), ["200", "2", "900"]);
  await page.getByText("Calls", { exact: true }).click();
  assert.deepEqual(await column(4), ["900", "200", "2"]);
  await page.getByText("Calls", { exact: true }).click();
  assert.deepEqual(await column(4), ["2", "200", "900"]);

  await page.fill("#search", "ROWMAJOR");
  assert.deepEqual(await column(2), ["100.0 ms"]);
  assert.doesNotMatch((await column(1))[0], /RowMajor/);
  await page.click(".kernel");
  assert.match(await page.textContent(".details"), /Layout::RowMajor.*limited by VGPRs.*SQ_WAVES40,000/s);
  assert.equal(await page.locator(".details svg").count(), 3);

  await page.locator(".finding", { hasText: "Grid too small" }).getByRole("button").click();
  assert.equal(await page.locator(".details code").last().textContent(), "</script><img src=x onerror=alert(1)>\"'&");
  assert.equal(await page.locator("img").count(), 0);

  const picture = () => page.locator("#timeline").evaluate((canvas) => canvas.toDataURL());
  const whole = await picture();
  assert.equal(await page.textContent("#range"), "140.4 ms of 140.4 ms");
  await page.click("#zoom-in");
  assert.equal(await page.textContent("#range"), "70.2 ms of 140.4 ms");
  assert.notEqual(await picture(), whole);
  await page.dblclick("#timeline", { position: { x: 400, y: 50 } });
  assert.equal(await page.textContent("#range"), "17.6 ms of 140.4 ms");
  await page.hover("#timeline", { position: { x: 405, y: 52 } });
  assert.match(await page.textContent("#tip"), /multiply.*\n500.00 µs/);
  await page.click("#zoom-all");
  assert.equal(await picture(), whole);
});
