// Shows a run's output as it comes, and searches all of it.

import { $, $$, debounce, listen, parse } from "./common.js";
import { Terminal } from "./terminal.js";

const MAX_SHOWN = 500_000;

function follow(output) {
  const terminal = new Terminal(output, MAX_SHOWN);
  let place = "";
  let waiting = "";
  let paused = false;
  const paint = () => {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 40;
    terminal.write(waiting);
    waiting = "";
    $("#output-cut").hidden = paused || !terminal.wasCut;
    $("#output-paused").hidden = !paused;
    if (atEnd) output.scrollTop = output.scrollHeight;
  };
  const add = (event) => {
    if (!waiting) setTimeout(paint, 100);
    waiting += JSON.parse(event.data);
    if (waiting.length > 2 * MAX_SHOWN) [waiting, terminal.wasCut] = [waiting.slice(-2 * MAX_SHOWN), true];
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

function offerSearch(form) {
  const search = async () => {
    const text = form.elements.text.value;
    const answer = text && (await fetch(`${form.action}?${new URLSearchParams({ text })}`).catch(() => null));
    const page = answer && parse(await answer.text());
    if (text !== form.elements.text.value) return;
    const failure = Object.assign(document.createElement("p"), { className: "found error" });
    failure.textContent = (page && $("[role=alert]", page)?.textContent) || "The output cannot be searched just now.";
    $("#matches").replaceChildren(...(!text ? [] : !page || $("main", page) ? [failure] : page.body.childNodes));
  };
  form.addEventListener("input", debounce(search, 300));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
}

$$("[data-follow]").forEach(follow);
$$("[data-matches]").forEach(offerSearch);
