// The PC samples of inside_debug.hip.
require("./open.cjs")({
  async "a line and its instructions lead to each other"(reader, assert) {
    await reader.tap(await reader.at(0.5, 30, "#inside ol[aria-label=Assembly]"));
    assert.match(await reader.text("#inside .told"), /^[sv]_\w+.*samples?, [\d.<]+%/);

    await reader.press("float value = in[place];", "#inside li");
    assert.match(await reader.text("#inside .told"), /^Line 11: .*mostly waits for the (scalar )?load on line 10/);
    assert.match((await reader.texts("#inside ol[aria-label=Assembly] .marked")).join(), /s_waitcnt.*global_load_dword/);
    await reader.keys("ArrowDown");
    assert.match(await reader.text("#inside .told"), /^Line 12: /);
    await reader.press("inline float squared", "#inside li");
    assert.match(await reader.text("#inside .told"), /^Line 7: .*mostly waits for the load on line 11/);
  },
});
