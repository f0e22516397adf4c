// What the other scripts share.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function debounce(action, ms) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, ms);
  };
}

// Keeps a stream open while the tab is in view: a browser has only six connections to a server. Returns its stop.
export function listen(address, handlers) {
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
