// Sends forms, and keeps what was typed into them.

import { $, $$, debounce, parse } from "./common.js";
import { refresh } from "./live.js";

// data-show="repeat=d w" shows an element while the field `repeat` is d or w.
function showFields() {
  for (const part of $$("[data-show]")) {
    const [name, values] = part.dataset.show.split("=");
    part.hidden = !values.split(" ").includes(part.closest("form").elements[name].value);
  }
}

// A list such as the parameters ends in a spare row. Once that is typed into, it gets another.
function addSpareRows() {
  const used = $$("[data-row]:last-child").filter((row) => $$("[name]", row).some((field) => field.value));
  for (const row of used) {
    const spare = row.cloneNode(true);
    const prefix = row.dataset.row;
    spare.dataset.row = prefix.replace(/\d+/, (number) => Number(number) + 1);
    for (const part of $$("*", spare)) {
      for (const name of ["name", "id", "for", "aria-describedby"].filter((name) => part.hasAttribute(name))) {
        part.setAttribute(name, part.getAttribute(name).replace(prefix, spare.dataset.row));
      }
      if (part.name) part.value = "";
    }
    row.after(spare);
  }
}

// The server names a faulty field by its key, and people know it by its label.
function labelFaults() {
  for (const link of $$("a[href^='#field-']")) {
    link.textContent = document.getElementById(link.hash.slice(1))?.labels[0].textContent ?? link.textContent;
  }
}

function say(tone, ...content) {
  $("#said")?.remove();
  const note = Object.assign(document.createElement("p"), { id: "said", className: `note ${tone}` });
  note.setAttribute("role", tone === "bad" ? "alert" : "status");
  note.append(...content);
  $("main").prepend(note);
  note.scrollIntoView({ block: "nearest" });
}

// Drafts ----------------------------------------------------------------------------------------------------------

// A browser that goes Back restores typed text but not hidden fields, which would pair old text with the newest
// version. So forms have autocomplete off, and a draft is kept here with the version that it was typed against.
const draftName = () => `draft ${location.pathname}${location.search}`;
const draftFields = (form) => $$("input[name], select, textarea", form).filter(
  ({ name, type }) => !["csrf", "checked"].includes(name) && type !== "password");

function keepDraft(form) {
  const values = draftFields(form).map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]);
  try {
    sessionStorage.setItem(draftName(), JSON.stringify(Object.fromEntries(values)));
  } catch {
    sessionStorage.removeItem(draftName()); // too large to keep
  }
}

function restoreDraft(form) {
  const draft = JSON.parse(sessionStorage.getItem(draftName()));
  const cameBack = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  const signedInAgain = sessionStorage.getItem("interrupted") === draftName();
  sessionStorage.removeItem("interrupted");
  if (!draft || !(cameBack || signedInAgain)) return sessionStorage.removeItem(draftName());
  for (const [name, value] of Object.entries(draft)) {
    const field = form.elements[name];
    if (!field) continue;
    field[field.type === "checkbox" ? "checked" : "value"] = value;
    if (value) addSpareRows();
  }
  const discard = Object.assign(document.createElement("a"), { href: location.href, textContent: "Discard it" });
  say("warning", "This is what you typed earlier, and it is not saved. ", discard);
  if (form.matches("[data-preview]")) preview();
}

// Sending ---------------------------------------------------------------------------------------------------------

// The answer to a POST never becomes an entry in the history, so Back and Reload cannot send anything again.
async function send(form, submitter) {
  const address = new URL(form.getAttribute("action") ?? location.href, location.href).href;
  const body = new URLSearchParams(new FormData(form, submitter));
  form.ariaBusy = "true";
  try {
    const answer = await fetch(address, { method: "POST", body, headers: { "Oncue-Form": "1" } });
    if (answer.status === 204) return leave(form, answer.headers.get("Location"));
    show(parse(await answer.text()), address, answer.status);
  } catch {
    say("bad", "The server did not answer, so this may or may not have been done. Sending it again will not do it twice.");
  }
  form.ariaBusy = null;
}

function leave(form, address) {
  if (form.matches("[action='/sign-out']")) sessionStorage.clear();
  if (form.matches("[data-draft]")) {
    if (address.startsWith("/sign-in")) {
      sessionStorage.setItem("interrupted", draftName());
      address = `/sign-in?${new URLSearchParams({ back: location.pathname + location.search })}`;
    } else sessionStorage.removeItem(draftName());
  }
  location.assign(address);
}

function show(page, address, status) {
  if (!$("main form", page)) {
    // A refusal with no form of its own leaves this page, and what was typed, in place.
    return say("bad", ...($("[role=alert]", page)?.childNodes ?? [`The answer was an error, status ${status}.`]));
  }
  if (address !== location.href) {
    history.pushState(null, "", address);
    addEventListener("popstate", () => location.reload());
  }
  $("main").replaceChildren(...$("main", page).childNodes);
  $$("[data-draft]").forEach(keepDraft);
  prepare();
}

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.elements.csrf || submitter?.formMethod === "dialog") return;
  event.preventDefault();
  const question = submitter?.dataset.confirm;
  if (!$("form[aria-busy]") && (!question || confirm(question))) send(form, submitter);
});

// A page that the browser kept whole would show old facts, and repeat its old key.
addEventListener("pageshow", (event) => event.persisted && location.reload());

// Typing ----------------------------------------------------------------------------------------------------------

let latestPreview;
const preview = debounce(async () => {
  const body = (latestPreview = new URLSearchParams([...new FormData($("[data-preview]")), ["step", "preview"]]));
  const answer = await fetch(location.href, { method: "POST", body }).catch(() => null);
  const page = answer && parse(await answer.text());
  if (body !== latestPreview) return;
  $("#preview").replaceChildren(...(!page || $("main", page) ? ["There is no preview just now."] : page.body.childNodes));
  labelFaults();
}, 250);

const search = debounce(() => {
  history.replaceState(null, "", `?${new URLSearchParams(new FormData($("[data-instant]")))}`);
  refresh();
}, 200);

document.addEventListener("input", ({ target }) => {
  const { form } = target;
  if (!form) return;
  // A field that showed the name of a secret hides the new one that is typed over it.
  if (target.matches("[data-secret]")) target.type = target.value.startsWith("{") ? "text" : "password";
  addSpareRows();
  // A dry run says nothing about what was typed after it.
  $("#review", form)?.remove();
  if (form.matches("[data-draft]")) keepDraft(form);
  if (form.matches("[data-preview]")) preview();
  if (form.matches("[data-instant]")) search();
});

document.addEventListener("change", ({ target }) => {
  showFields();
  if (target.matches("[data-all]")) for (const box of $$("[name=id]", target.form)) box.checked = target.checked;
  if (target.name === "kind" && target.value === "other") $("details", target.form).open = true;
});

function prepare() {
  showFields();
  labelFaults();
  // The button that was pressed is gone, and the keyboard must not have to start again from the top.
  const next = $("[aria-invalid]") ?? $("#review") ?? $("main [role=alert][tabindex]");
  next?.closest("details")?.setAttribute("open", "");
  next?.focus();
}

$$("[data-draft]").forEach(restoreDraft);
prepare();
