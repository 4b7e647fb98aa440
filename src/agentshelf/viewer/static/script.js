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

function offerChoices(row, text) {
  const marker = (sign, side) => `${sign.repeat(7)} clash ${row.dataset.clash}: ${side}`;
  const start = marker("<", "yours");
  const block = new RegExp(`${start}\\n([^]*?)${marker("=", "theirs")}\\n([^]*?)${marker(">", "end")}(?:\\n|$)`);
  const say = (words) => Object.assign(row.querySelector("[role=status]"), { hidden: false, textContent: words });

  function show() {
    const at = text.value.indexOf(start);
    if (at >= 0) row.dataset.line = text.value.slice(0, at).split("\n").length;
    goToLine(text, Number(row.dataset.line));
    text.focus();
  }

  function keep(side) {
    const found = block.exec(text.value);
    if (text.readOnly) return;
    if (!found) return say("Its markers are gone");
    const [whole, yours, theirs] = found;
    const kept = { yours, theirs, both: yours + theirs }[side];
    const line = text.value.slice(0, found.index).split("\n").length;
    text.setRangeText(whole.endsWith("\n") ? kept : kept.slice(0, -1), found.index, found.index + whole.length);
    row.dataset.line = line;
    const linesGone = whole.split("\n").length - kept.split("\n").length;
    for (let later = row.nextElementSibling; later; later = later.nextElementSibling) later.dataset.line -= linesGone;
    goToLine(text, line);
    for (const button of row.querySelectorAll("button[value]")) button.hidden = true;
    row.querySelector("button").focus();
    say(`Kept ${side}`);
  }

  row.querySelector(".actions").hidden = false;
  for (const button of row.querySelectorAll("button")) {
    button.addEventListener("click", () => (button.value ? keep(button.value) : show()));
  }
}

// A field of one line loses the line ends of what is pasted into it.
function keepPasted(form) {
  form.elements.q.addEventListener("paste", (event) => {
    const pasted = event.clipboardData.getData("text");
    form.elements.pasted.value = pasted.includes("\n") ? pasted : "";
  });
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
document.querySelectorAll("[data-clash]").forEach((row) => offerChoices(row, document.querySelector("textarea")));
document.querySelectorAll("form[role=search]:has([name=pasted])").forEach(keepPasted);
// A path that is filled in is one to go on from.
for (const field of document.querySelectorAll("input[autofocus]")) field.selectionStart = field.value.length;
// The browser then forgets the form that this page answers, so Back and Forward show a page, and not its error.
document.querySelectorAll("[data-address]").forEach((mark) => history.replaceState(null, "", mark.dataset.address));
document.querySelectorAll("form[method=post]:not(#editor)").forEach(sendOnce);
