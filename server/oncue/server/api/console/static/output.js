// Shows a run's output as it comes.

import { $, $$, listen } from "./common.js";

const MAX_OUTPUT = 500_000;
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
// The next piece may complete a code, or a CRLF.
const UNFINISHED = /(\x1b(\[[0-9;?]{0,40})?|\r)$/;

function follow(output) {
  let place = "";
  let waiting = "";
  let unfinished = "";
  let length = 0;
  let wasCut = false;
  let paused = false;
  const paint = () => {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 40;
    const whole = unfinished + waiting;
    unfinished = whole.slice(-50).match(UNFINISHED)?.[0] ?? "";
    // A progress bar's steps each get a line.
    const text = whole.slice(0, whole.length - unfinished.length).replace(TERMINAL_CODES, "").replace(/\r\n?/g, "\n");
    if (text) output.append(text);
    length += text.length;
    waiting = "";
    while (length > MAX_OUTPUT) {
      const cut = Math.min(length - MAX_OUTPUT, output.firstChild.length);
      output.firstChild.deleteData(0, cut);
      if (!output.firstChild.length) output.firstChild.remove();
      length -= cut;
      wasCut = true;
    }
    $("#output-cut").hidden = paused || !wasCut;
    $("#output-paused").hidden = !paused;
    if (atEnd) output.scrollTop = output.scrollHeight;
  };
  const add = (event) => {
    if (!waiting) setTimeout(paint, 100);
    waiting = (waiting + JSON.parse(event.data)).slice(-2 * MAX_OUTPUT);
    place = event.lastEventId;
    paused = false;
  };
  const stop = listen(() => `${output.dataset.follow}?from=${place}`, {
    output: add,
    paused() {
      paused = true;
      paint();
    },
    end(event) {
      add(event);
      stop();
      output.classList.add("ended");
    },
  });
}

$$("[data-follow]").forEach(follow);
