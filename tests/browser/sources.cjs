// The launch stacks of sites_debug.hip, in which one copy takes most of the GPU's time.
require("./open.cjs")({
  async "GPU time is listed by line, drawn by stack, and a box has its stack"(reader, assert) {
    assert.match((await reader.texts("#sources tbody tr"))[0], /^sites_debug\.hip:\d+copy\(\).*copy \(host to device\)$/);
    const frames = await reader.drawnTexts("#sources canvas");
    assert.ok(frames.some((frame) => /^main \(sites_debug/.test(frame)) && frames.includes("copy (host to device)"), frames.join());

    await reader.press("work", ".opener");
    assert.match(await reader.text(".details"), /The lines that launch it.*sites_debug\.hip:\d+inlined\(\)/s);
    await reader.press("Show its calls");
    assert.match(await reader.picked(), /^work\n.*\nLaunched from:\n.*\(sites_debug\.hip:\d+\)/s);
    assert.match(await reader.text("#sources .flame-total"), /us in the timeline's view/);
  },
});
