// Two runs that page.rs makes up: `solve` takes twice as long, and `pack` is new.
require("./open.cjs")({
  async "two runs stand side by side"(reader, assert) {
    assert.equal(await reader.page.title(), "From old to new");
    assert.match((await reader.texts(".verdict"))[0], /^Kernel time rose by 102%, from 100 ms to 202 ms; the largest change is solve/);
    const rows = await reader.texts(".kernel");
    assert.match(rows[0], /^solve\+100 ms500 us1\.00 ms\+100%slower/);
    assert.match(rows[1], /^pack.*new$/);
    await reader.press("solve", ".opener");
    const lefts = await reader.page.$$eval(".opened .sides > *", (sides) => sides.map((side) => side.offsetLeft));
    assert.equal(lefts[1] > lefts[0], !reader.isOnPhone);
    await reader.press("Show its calls", ".after button");
    assert.match(await reader.text("#timeline .after .picked pre"), /^solve\n1\.00 ms/);
  },
});
