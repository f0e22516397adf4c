// Every page works without scripts, but for live updates, a run's output and the preview of a schedule.

import { $, $$ } from "./common.js";
import "./forms.js";
import "./live.js";
import "./output.js";

for (const node of $$(".graph .in-view")) node.closest(".graph").scrollTo(node.getBoundingClientRect().x - innerWidth / 4, 0);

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
    $$("a[data-key]").find((link) => link.dataset.key === event.key)?.click();
  }
  lastKey = event.key;
});

for (const theme of $$("#theme")) {
  theme.value = document.documentElement.dataset.theme;
  theme.addEventListener("change", () => {
    localStorage.setItem("theme", (document.documentElement.dataset.theme = theme.value));
  });
}
