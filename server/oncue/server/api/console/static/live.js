// Keeps the parts of a page that are marked data-live up to date.

import { $, $$, listen, parse, sleep } from "./common.js";

// Makes a node like another with the least change, so that focus, ticks and selected text stay where they are.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  // A focused button must never turn into another one.
  const identity = (node) => `${node.nodeName} ${node.dataset?.id} ${node.nodeName === "BUTTON" && node.value + node.textContent}`;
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

let aimedAt = -Infinity;
document.addEventListener("pointermove", ({ target }) => {
  if (target.closest(".steps, .box")) aimedAt = performance.now();
});

export async function refresh() {
  const address = location.href;
  try {
    const answer = await fetch(address, { headers: { "Oncue-Refresh": document.documentElement.dataset.key } });
    if ($("form[aria-busy]")) return; // a form is being sent, and its answer decides what is shown next
    if (answer.redirected) return location.reload(); // the session has ended
    const page = parse(await answer.text());
    // Rows must not move under a pointer that is about to press one of their buttons.
    while (performance.now() - aimedAt < 1000) await sleep(200);
    if (address !== location.href || $("form[aria-busy]")) return;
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

if ($("[data-live]")) listen(() => "/changes", { changed: refreshSoon, error: refreshSoon });

if ($("[data-retry]")) {
  setInterval(async () => {
    if ((await fetch("/readyz").catch(() => null))?.ok) location.replace(location.search ? location.href : "/");
  }, 2000);
}
