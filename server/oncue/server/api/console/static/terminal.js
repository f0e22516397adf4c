// Shows text as a terminal would: in colours, with a progress bar redrawn in place.

const TOKEN = /\x1b\[([0-9;:?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b[()]?[^[\]()\n]|[\x00-\x08\n-\x1f]/g;
// The next piece may complete a code.
const UNFINISHED = /\x1b(\[[0-9;:?]{0,60}|\][^\x07\x1b\n]{0,2000}\x1b?|[()])?$/;
// The cursor can go back up to this many lines. Older ones are drawn once and left alone.
const OPEN_LINES = 100;
const COLOURS = [
  "#5c6370", "#ff7b86", "#5fd79a", "#f0c674", "#79b8ff", "#d2a8ff", "#67d4e0", "#dfe3ee",
  "#8b93a7", "#ffa1a9", "#8be9b8", "#ffe099", "#a5d0ff", "#e4c7ff", "#9be8f0", "#ffffff",
];
const EFFECTS = { 1: ["font-weight", "700"], 2: ["opacity", "0.7"], 3: ["font-style", "italic"], 4: ["text-decoration", "underline"] };
const RESETS = { 22: ["font-weight", "opacity"], 23: ["font-style"], 24: ["text-decoration"], 39: ["color"], 49: ["background"] };

function paletteColour(number = 0) {
  if (number < 16) return COLOURS[number];
  if (number >= 232) return `rgb(${Array(3).fill(10 * number - 2312)})`;
  return `rgb(${[36, 6, 1].map((unit) => Math.floor((number - 16) / unit) % 6).map((level) => level && 55 + 40 * level)})`;
}

export class Terminal {
  #lines = [[]]; // each a list of [style, text]
  #row = 0;
  #column = 0;
  #length = 0; // of the cursor's line
  #pen = {};
  #style = "";
  #unfinished = "";
  #open = document.createElement("span");
  #shown = 0;
  wasCut = false;

  constructor(element, maxCharacters) {
    Object.assign(this, { element, maxCharacters });
  }

  write(piece) {
    let text = this.#unfinished + piece;
    this.#unfinished = text.slice(-2100).match(UNFINISHED)?.[0] ?? "";
    text = text.slice(0, text.length - this.#unfinished.length);
    let done = 0;
    for (const token of text.matchAll(TOKEN)) {
      this.#put(text.slice(done, token.index));
      this.#control(token[2] ?? token[0], (token[1] ?? "").split(/[;:]/).map((each) => parseInt(each) || 0));
      done = token.index + token[0].length;
    }
    this.#put(text.slice(done));
    this.#draw();
  }

  #put(text) {
    if (!text) return;
    const line = this.#lines[this.#row];
    const end = this.#column + text.length;
    if (this.#column >= this.#length) line.push([this.#style, " ".repeat(this.#column - this.#length) + text]);
    else this.#lines[this.#row] = [...slice(line, 0, this.#column), [this.#style, text], ...slice(line, end, Infinity)];
    this.#column = end;
    this.#length = Math.max(this.#length, end);
  }

  #control(code, numbers) {
    const count = Math.min(numbers[0] || 1, 1000);
    const line = this.#lines[this.#row];
    if (code === "m") return this.#setPen(numbers);
    if (code === "\r" || code === "\n" || code === "F") this.#column = 0;
    if (code === "\b" || code === "D") this.#column = Math.max(0, this.#column - count);
    if (code === "C") this.#column = Math.min(this.#column + count, Math.max(this.#length, 1000));
    if (code === "G") this.#column = count - 1;
    if (code === "K") this.#lines[this.#row] = numbers[0] ? [] : slice(line, 0, this.#column);
    if (code === "A" || code === "F") this.#row = Math.max(0, this.#row - count);
    if (code === "B") this.#row = Math.min(this.#lines.length - 1, this.#row + count);
    if (code === "\n") this.#lines[++this.#row] ??= [];
    if (line !== this.#lines[this.#row]) this.#length = this.#lines[this.#row].reduce((sum, [, text]) => sum + text.length, 0);
  }

  #setPen(numbers) {
    while (numbers.length) {
      const code = numbers.shift();
      const target = (code >= 40 && code < 50) || code >= 100 ? "background" : "color";
      if (code === 0) this.#pen = {};
      else if (code in EFFECTS) this.#pen[EFFECTS[code][0]] = EFFECTS[code][1];
      else if (code in RESETS) for (const name of RESETS[code]) delete this.#pen[name];
      else if (code === 38 || code === 48) this.#pen[target] = numbers.shift() === 5 ? paletteColour(numbers.shift()) : `rgb(${numbers.splice(0, 3)})`;
      else if (code >= 30 && code < 48) this.#pen[target] = COLOURS[code % 10];
      else if (code >= 90 && code < 108 && code % 10 < 8) this.#pen[target] = COLOURS[8 + (code % 10)];
    }
    // The palette is light, for a dark page. As a background it is dimmed, so that any text stays readable.
    const dimmed = this.#pen.background && { background: `color-mix(in srgb, ${this.#pen.background} 40%, transparent)` };
    this.#style = Object.entries({ ...this.#pen, ...dimmed }).map((entry) => entry.join(":")).join(";");
  }

  #draw() {
    const closed = this.#lines.splice(0, Math.max(0, Math.min(this.#row, this.#lines.length - OPEN_LINES)));
    this.#row -= closed.length;
    this.#open.remove();
    for (const node of toNodes([...closed, []])) {
      this.element.append(node);
      this.#shown += node.textContent.length;
    }
    while (this.#shown > this.maxCharacters) {
      const first = this.element.firstChild;
      const cut = Math.min(this.#shown - this.maxCharacters, first.textContent.length);
      first.textContent = first.textContent.slice(cut);
      if (!first.textContent) first.remove();
      this.#shown -= cut;
      this.wasCut = true;
    }
    if (this.#length > this.maxCharacters) {
      this.#lines[this.#row] = slice(this.#lines[this.#row], this.#length - this.maxCharacters, Infinity);
      this.#column = this.#length = this.maxCharacters;
      this.wasCut = true;
    }
    this.#open.replaceChildren();
    for (const node of toNodes(this.#lines)) this.#open.append(node);
    if (this.#open.firstChild) this.element.append(this.#open);
  }
}

function slice(line, from, to) {
  let start = 0;
  return line.flatMap(([style, text]) => {
    const part = text.slice(Math.max(0, from - start), Math.max(0, to - start));
    start += text.length;
    return part ? [[style, part]] : [];
  });
}

// One node for each stretch of one style.
function toNodes(lines) {
  const stretches = [];
  for (const [style, text] of lines.flatMap((line, row) => (row ? [["", "\n"], ...line] : line))) {
    if (stretches.at(-1)?.[0] === style) stretches.at(-1)[1] += text;
    else stretches.push([style, text]);
  }
  return stretches.map(([style, text]) => {
    if (!style) return document.createTextNode(text);
    const span = Object.assign(document.createElement("span"), { textContent: text });
    span.style.cssText = style;
    return span;
  });
}
