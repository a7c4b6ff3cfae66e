// One round of split.c: its worker computes for 450 ms, sleeps for 150 and waits for 450.
require("./open.cjs")(async (page, assert) => {
  const tipAt = async (canvas, x, y) => {
    await page.hover(canvas, { position: { x, y } });
    return page.textContent("#tip");
  };
  const width = (await page.locator("#timeline").boundingBox()).width;
  const [worker, along] = [22 + 2.5 * 20, (share) => 190 + share * (width - 190)];
  assert.match(await tipAt("#timeline", 60, worker), /^worker \d+ of split.*Started by split.*pthread_create\n {2}start_worker\n {2}main/s);
  assert.match(await tipAt("#timeline", along(0.2), worker), /compute\n {2}work|waiting for a CPU/);
  assert.match(await tipAt("#timeline", along(0.9), worker), /^Off the CPU for 4\d\d.*contend\n {2}work/s);

  await page.click("#timeline", { position: { x: 60, y: worker } });
  assert.match(await page.locator("#whose option:checked").textContent(), /worker/);
  const matching = async (name) => {
    await page.fill("#find", name);
    return Number((await page.textContent("#flame-total")).match(/([\d.]+)% matches/)[1]);
  };
  await page.selectOption("#sides", "on");
  assert.ok((await matching("COMPUTE")) > 90 && (await matching("contend")) < 5);
  await page.selectOption("#sides", "off");
  assert.ok((await matching("contend")) > 40 && (await matching("compute")) === 0);
  await page.fill("#find", "");

  const colourAt = (x, y) => page.locator("#flame").evaluate((canvas, [left, top]) => {
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, -left, -top);
    return [...copy.getImageData(0, 0, 1, 1).data];
  }, [x, y]);
  const [red, , blue] = await colourAt(400, 2);
  assert.ok(blue > red);
  assert.match(await tipAt("#flame", 20, 17 * 4.5), /^contend\n4\d\d/);
  await page.click("#flame", { position: { x: 20, y: 17 * 4.5 } });
  assert.match(await page.textContent("#flame-total"), /^4\d\d/);
  assert.match(await tipAt("#flame", width - 40, 17 * 4.5), /^contend/);

  await page.selectOption("#sides", "on");
  const [warm, , cold] = await colourAt(400, 2);
  assert.ok(warm > cold);

  await page.selectOption("#sides", "both");
  await page.selectOption("#order", "chart");
  const callee = 22 + 17 * 3.5;
  assert.match(await tipAt("#flame", along(0.9), callee), /^contend/);
  const whole = await page.locator("#flame").evaluate((canvas) => canvas.toDataURL());
  await page.dblclick("#flame", { position: { x: along(0.95), y: callee } });
  assert.notEqual(await page.locator("#flame").evaluate((canvas) => canvas.toDataURL()), whole);
  assert.match(await tipAt("#flame", along(0.3), callee), /^contend/);
});
