// Someone who reads a page: with a mouse on a laptop, and with a finger on a phone.

// The height of a row of the timeline.
const ROW = 22;

// Runs in the page. Each canvas gets `texts`, with the box of each text that is on it.
function noteCanvasTexts() {
  const pens = CanvasRenderingContext2D.prototype;
  const { reset, fillText, fillRect } = pens;
  pens.reset = function () {
    this.canvas.texts = [];
    reset.call(this);
  };
  pens.fillText = function (text, left, middle) {
    this.canvas.texts?.push({ text, left, right: left + this.measureText(text).width, top: middle - 6, bottom: middle + 6 });
    fillText.call(this, text, left, middle);
  };
  // The axis is painted over the rows that have scrolled under it.
  pens.fillRect = function (left, top, width, height) {
    if (top === 0 && left === 0 && this.globalAlpha === 1 && this.canvas.texts) this.canvas.texts = this.canvas.texts.filter((text) => text.top >= height || text.left >= width);
    fillRect.call(this, left, top, width, height);
  };
}

class Reader {
  constructor(page, isOnPhone) {
    Object.assign(this, { page, isOnPhone });
  }

  // Waits until the page has drawn what it was asked to.
  settle() {
    return this.page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  }

  async texts(selector) {
    await this.settle();
    return this.page.$$eval(selector, (found) => found.map((it) => it.textContent));
  }

  async text(selector) {
    return (await this.texts(selector)).join("\n");
  }

  async tap({ x, y }) {
    await (this.isOnPhone ? this.page.touchscreen.tap(x, y) : this.page.mouse.click(x, y));
    await this.settle();
  }

  // Presses the first of these elements that has a text in it.
  async press(text, selector = "button, summary") {
    await this.settle();
    const place = await this.page.$$eval(
      selector,
      (found, wanted) => {
        const target = found.find((it) => it.textContent.includes(wanted) && it.checkVisibility());
        target?.scrollIntoView({ block: "center", inline: "center" });
        const box = target?.getBoundingClientRect();
        return box && { x: box.left + box.width / 2, y: box.top + box.height / 2 };
      },
      text,
    );
    if (!place) throw new Error(`no ${selector} says ${text}`);
    await this.tap(place);
  }

  async type(selector, text) {
    await this.page.$eval(selector, (input) => input.select());
    await this.page.focus(selector);
    await this.page.keyboard.press("Backspace");
    await this.page.keyboard.type(text);
  }

  async keys(...keys) {
    for (const key of keys) {
      const isShifted = key.startsWith("Shift+");
      if (isShifted) await this.page.keyboard.down("Shift");
      await this.page.keyboard.press(key.replace("Shift+", ""));
      if (isShifted) await this.page.keyboard.up("Shift");
      await this.settle();
    }
  }

  // The place on the screen that is `share` of the way along a canvas's time, and `y` from its top.
  async at(share, y, selector = "#timeline canvas") {
    await this.settle();
    const { left, top, width } = await this.page.$eval(selector, (canvas) => {
      canvas.parentNode.scrollIntoView({ block: "center" });
      return canvas.getBoundingClientRect().toJSON();
    });
    await this.settle();
    const labels = Math.min(220, Math.round(0.3 * width));
    return { x: left + labels + share * (width - labels), y: top + y };
  }

  // In the timeline's row whose label matches, or in the row that is `below` rows further down.
  async inRow(label, share, below = 0) {
    await this.settle();
    const texts = await this.page.$eval("#timeline canvas", (canvas) => canvas.texts);
    const found = texts.find(({ text, left }) => left > 4 && left < 40 && label.test(text));
    if (!found) throw new Error(`no row matches ${label}, of ${texts.map(({ text }) => text)}`);
    return this.at(share, (found.top + found.bottom) / 2 + below * ROW);
  }

  // What the timeline says of what is picked or measured.
  picked() {
    return this.text("#timeline .picked pre");
  }

  async drag(from, to) {
    const { mouse, touchscreen } = this.page;
    const along = (step) => [from.x + ((to.x - from.x) * step) / 6, from.y];
    if (this.isOnPhone) await touchscreen.touchStart(from.x, from.y);
    else await mouse.move(from.x, from.y).then(() => mouse.down());
    for (let step = 1; step <= 6; step++) await (this.isOnPhone ? touchscreen.touchMove(...along(step)) : mouse.move(...along(step)));
    // A finger that lifts while it moves is a fling, and the next tap would only stop that.
    await new Promise((done) => setTimeout(done, 200));
    await (this.isOnPhone ? touchscreen.touchEnd() : mouse.up());
    await this.settle();
  }

  async drawnTexts(selector = "#timeline canvas") {
    await this.settle();
    return this.page.$eval(selector, (canvas) => canvas.texts.map(({ text }) => text));
  }

  // The colours of the pixels in a column of a canvas, around a place on the screen. Each is red,
  // green, blue and opacity.
  async column({ x, y }, selector = "#timeline canvas") {
    await this.settle();
    const read = (canvas, left, top, height) => {
      const box = canvas.getBoundingClientRect();
      const copy = new OffscreenCanvas(1, height).getContext("2d");
      copy.drawImage(canvas, Math.round(box.left - left), Math.round(box.top - top));
      return [...copy.getImageData(0, 0, 1, height).data];
    };
    const numbers = await this.page.$eval(selector, read, x, y - ROW / 2, ROW);
    return Array.from({ length: ROW }, (_, index) => numbers.slice(4 * index, 4 * index + 4));
  }

  // The address is written at most every 100 ms.
  async reload() {
    await this.page.evaluate(() => new Promise((done) => setTimeout(done, 250)));
    await this.page.reload();
    await this.settle();
  }
}

module.exports = { Reader, noteCanvasTexts };
