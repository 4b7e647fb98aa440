// Every page works without this. It keeps Activity up to date, sends a form once, and guards text that is not saved yet.
"use strict";

const LOOK_MILLISECONDS = 1500;

async function fetchText(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

async function refresh() {
  const fresh = new DOMParser().parseFromString(await fetchText(location.href), "text/html");
  const focused = document.activeElement.closest("[data-live] a")?.getAttribute("href");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    // The first change of all, or the erasure of the last, makes it another page.
    if (!next) return document.querySelector("main").replaceWith(fresh.querySelector("main"));
    for (const row of next.querySelectorAll("a[id]")) row.classList.toggle("new", !document.getElementById(row.id));
    part.replaceWith(next);
  }
  const links = [...document.querySelectorAll("[data-live] a")];
  links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
}

async function keepUpToDate() {
  if (!document.hidden) {
    let lost = false;
    try {
      if ((await fetchText("/mark")) !== document.querySelector("[data-mark]").dataset.mark) await refresh();
    } catch {
      lost = true;
    }
    document.getElementById("lost").hidden = !lost;
  }
  setTimeout(keepUpToDate, LOOK_MILLISECONDS);
}

function goToLine(text, line) {
  const whole = text.value;
  const before = whole.split("\n", line - 1).reduce((length, each) => length + each.length + 1, 0);
  // Browsers do not scroll to a caret that a script has set, so the height of the text above it is measured.
  text.value = whole.slice(0, before);
  const above = text.scrollHeight > text.clientHeight ? text.scrollHeight - text.clientHeight / 3 : 0;
  text.value = whole;
  text.setSelectionRange(before, before);
  text.scrollTop = above;
}

function sendOnce(form) {
  let sent = false;
  addEventListener("pageshow", () => (sent = false));
  form.addEventListener("submit", (event) => (sent ? event.preventDefault() : (sent = true)));
}

function guard(editor) {
  const text = editor.elements.text;
  let sending = false;
  // What is typed once the text is on its way would be lost with the page.
  const lock = (locked) => (text.readOnly = editor.elements.reason.readOnly = locked);
  addEventListener("pageshow", () => lock(false));
  if (text.dataset.line > 1) goToLine(text, Number(text.dataset.line));

  async function obstacle() {
    const most = Number(editor.dataset.mostBytes);
    // Up to this, the server can say exactly whether it fits.
    if (new Blob([text.value]).size > 1.5 * most) return `A file may hold ${most.toLocaleString("en")} bytes at most.`;
    return fetchText("/mark").then(
      () => null,
      () => "The viewer has stopped or restarted. Open its new address in another tab, then save here again.",
    );
  }

  editor.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (sending || text.readOnly) return;
    sending = true;
    const why = await obstacle();
    lock(!why);
    if (!why) return editor.submit();
    sending = false;
    Object.assign(document.getElementById("unsent"), { hidden: false, textContent: `Not saved. ${why}` });
  });
  editor.addEventListener("keydown", (event) => {
    if ((event.ctrlKey || event.metaKey) && ["s", "Enter"].includes(event.key)) {
      event.preventDefault();
      editor.requestSubmit();
    }
  });
  addEventListener("beforeunload", (event) => {
    if (!sending && ("unsaved" in editor.dataset || text.value !== text.defaultValue)) event.preventDefault();
    sending = false;
  });
}

if (document.querySelector("[data-mark]")) setTimeout(keepUpToDate, LOOK_MILLISECONDS);
if (matchMedia("(max-width: 760px)").matches) document.querySelector("[data-unused]")?.removeAttribute("open");
document.querySelectorAll("form#editor").forEach(guard);
document.querySelectorAll("form[method=post]:not(#editor)").forEach(sendOnce);
