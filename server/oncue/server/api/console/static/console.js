// Every page works without this file, but for live updates, a run's output and the preview of a schedule.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function debounce(action, ms) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  };
}

// Streams ---------------------------------------------------------------------------------------------------------

// Keeps a stream open while the tab is in view: a browser has only six connections to a server. Returns its stop.
function listen(address, handlers) {
  let source, stopped;
  const update = () => {
    source?.close();
    if (document.hidden || stopped) return;
    source = new EventSource(address());
    for (const [name, handler] of Object.entries(handlers)) source.addEventListener(name, handler);
    source.addEventListener("error", (event) => {
      // The browser tries again by itself after a broken connection, but not after a refusal.
      if (event.target.readyState === EventSource.CLOSED) setTimeout(update, 2000);
    });
  };
  document.addEventListener("visibilitychange", update);
  update();
  return () => {
    stopped = true;
    update();
  };
}

// Live pages ------------------------------------------------------------------------------------------------------

// Makes a node like another with the least change, so that focus, ticks and selected text stay where they are.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  // A focused button must never turn into another one.
  const identity = (node) => `${node.nodeName} ${node.dataset?.id} ${node.nodeName === "BUTTON" && node.textContent}`;
  const wanted = [...fresh.childNodes];
  const spare = Map.groupBy(old.childNodes, identity);
  const kept = wanted.map((node) => spare.get(identity(node))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();
  wanted.forEach((node, place) => {
    if (kept[place]) morph(kept[place], node);
    const child = kept[place] ?? node;
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
}

function showLink(words) {
  const state = $("#link-state");
  state.hidden = false;
  state.className = words === "Live" ? "" : "warn";
  if (state.textContent !== words) state.textContent = words;
}

let signingOut = false;
let aimedAt = -Infinity;
document.addEventListener("pointermove", ({ target }) => {
  if (target.closest(".steps, .box")) aimedAt = performance.now();
});

async function refresh() {
  const address = location.href;
  try {
    const answer = await fetch(address, { headers: { "Oncue-Refresh": "1" } });
    if (answer.redirected) return signingOut || location.reload(); // the session has ended
    const page = parse(await answer.text());
    // Rows must not move under a pointer that is about to press one of their buttons.
    while (performance.now() - aimedAt < 1000) await sleep(200);
    if (address !== location.href) return;
    if (!$("[data-live]", page)) return showLink($("h1", page)?.textContent ?? "Reconnecting…");
    const focused = document.activeElement;
    for (const part of $$("[data-live]")) morph(part, page.getElementById(part.id) ?? part);
    if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    showLink("Live");
  } catch {
    showLink("Reconnecting…");
  }
}

let busy = false;
let owed = false;

// Rests ten times as long as a refresh took, so a large or loaded server is asked less often.
async function refreshSoon() {
  owed = true;
  if (busy) return;
  busy = true;
  while (owed) {
    owed = false;
    const began = performance.now();
    await refresh();
    await sleep(Math.min(10 * (performance.now() - began), 10_000));
  }
  busy = false;
}

if ($("[data-live]")) {
  const stop = listen(() => "/changes", { changed: refreshSoon, error: refreshSoon });
  // The page must not notice the end of its session and load itself over the answer.
  $("[action='/sign-out']").addEventListener("submit", () => {
    signingOut = true;
    stop();
  });
}

if ($("[data-retry]")) {
  setInterval(async () => {
    if ((await fetch("/readyz").catch(() => null))?.ok) location.replace(location.search ? location.href : "/");
  }, 2000);
}

// Output ----------------------------------------------------------------------------------------------------------

const MOST_OUTPUT = 500_000;
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;
// The next piece may complete a code, or a CRLF.
const UNFINISHED = /(\x1b(\[[0-9;?]{0,40})?|\r)$/;

function follow(output) {
  let place = "";
  let waiting = "";
  let unfinished = "";
  let length = 0;
  const paint = () => {
    const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 40;
    const whole = unfinished + waiting;
    unfinished = whole.slice(-50).match(UNFINISHED)?.[0] ?? "";
    // A progress bar's steps each get a line.
    const text = whole.slice(0, whole.length - unfinished.length).replace(TERMINAL_CODES, "").replace(/\r\n?/g, "\n");
    if (text) output.append(text);
    length += text.length;
    waiting = "";
    while (length > MOST_OUTPUT) {
      const cut = Math.min(length - MOST_OUTPUT, output.firstChild.length);
      output.firstChild.deleteData(0, cut);
      if (!output.firstChild.length) output.firstChild.remove();
      length -= cut;
      $("#output-cut").hidden = false;
    }
    if (atEnd) output.scrollTop = output.scrollHeight;
  };
  const add = (event) => {
    if (!waiting) setTimeout(paint, 100);
    waiting = (waiting + JSON.parse(event.data)).slice(-2 * MOST_OUTPUT);
    place = event.lastEventId;
  };
  const stop = listen(() => `${output.dataset.follow}?from=${place}`, {
    output: add,
    end(event) {
      add(event);
      stop();
      output.classList.add("ended");
    },
  });
}

$$("[data-follow]").forEach(follow);

// Forms -----------------------------------------------------------------------------------------------------------

// data-show="repeat=d w" shows an element while the field `repeat` is d or w.
function showFields() {
  for (const part of $$("[data-show]")) {
    const [name, values] = part.dataset.show.split("=");
    part.hidden = !values.split(" ").includes(part.closest("form").elements[name].value);
  }
}

showFields();
addEventListener("pageshow", showFields);
document.addEventListener("change", ({ target }) => {
  showFields();
  if (target.matches("[data-all]")) for (const box of $$("[name=id]", target.form)) box.checked = target.checked;
  if (target.name === "kind" && target.value === "other") $("details", target.form).open = true;
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// The server names a faulty field by its key, and people know it by its label.
function labelFaults() {
  for (const link of $$("a[href^='#field-']")) {
    link.textContent = document.getElementById(link.hash.slice(1))?.labels[0].textContent ?? link.textContent;
  }
}

labelFaults();

// A dry run says nothing about what was typed after it.
$(".editor")?.addEventListener("input", () => $("#review")?.remove());

for (const form of $$("[data-preview]")) {
  let latest;
  const preview = async () => {
    const body = (latest = new URLSearchParams([...new FormData(form), ["step", "preview"]]));
    const answer = await fetch(location.href, { method: "POST", body }).catch(() => null);
    const page = answer && parse(await answer.text());
    if (body !== latest) return;
    $("#preview").replaceChildren(...(!page || $("main", page) ? ["There is no preview just now."] : page.body.childNodes));
    labelFaults();
  };
  form.addEventListener("input", debounce(preview, 250));
}

for (const form of $$("[data-instant]")) {
  const search = () => {
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
    refresh();
  };
  form.addEventListener("input", debounce(search, 200));
}

$("[aria-invalid]")?.focus();

// The page --------------------------------------------------------------------------------------------------------

$(".graph")?.scrollTo($(".graph .centre").getBoundingClientRect().x - innerWidth / 4, 0);

document.addEventListener("click", ({ target }) => {
  if (!target.closest(".menu")) $(".menu")?.removeAttribute("open");
});

let lastKey;
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") $(".menu")?.removeAttribute("open");
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    ($("[data-instant] input") ?? $(".find input"))?.focus();
  } else if (lastKey === "g") {
    $$("[data-key]").find((link) => link.dataset.key === event.key)?.click();
  }
  lastKey = event.key;
});

for (const theme of $$("#theme")) {
  theme.value = document.documentElement.dataset.theme;
  theme.addEventListener("change", () => {
    localStorage.setItem("theme", (document.documentElement.dataset.theme = theme.value));
  });
}
