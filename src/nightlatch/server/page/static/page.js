// Comforts only: every page and every form works without this file.
"use strict";

const PULSE_MS = 2000;
const STALEST_MS = 60000; // requests expire with no event to say so
const { home, refresh, enter } = document.body.dataset;

// Unlike a cookie, this storage belongs to one port. It lets a link to a card find the signed pages.
if (home) localStorage.setItem("home", home);
if (enter && localStorage.getItem("home")) location.replace(localStorage.getItem("home") + enter);

const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
const holdsTyping = (node) =>
  [...(node.querySelectorAll?.("input[type=text], textarea") ?? [])].some((f) => f.value !== f.defaultValue);

// Makes `old` look like `fresh` while keeping its nodes, and with them focus, typed text and open panels.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) {
    if (holdsTyping(gone)) gone.classList.add("gone");
    else gone.remove();
  }
  // A kept element is never moved, since moving one drops its focus.
  let previous = null;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    if (kept?.nodeType !== Node.ELEMENT_NODE || !keepsOrder(previous, kept)) {
      if (previous) previous.after(kept ?? child);
      else old.prepend(kept ?? child);
    }
    previous = kept ?? child;
  }
}

function keepsOrder(previous, node) {
  return !previous || previous.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING;
}

async function read(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

let refreshedAt = Date.now();

async function catchUp() {
  const pulse = await read(`${home}/pulse`);
  if (!refresh || (pulse === document.body.dataset.pulse && Date.now() - refreshedAt < STALEST_MS)) return;
  const page = new DOMParser().parseFromString(await read(refresh), "text/html");
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (fresh?.hasAttribute("data-live")) morph(region, fresh);
  }
  if (document.querySelector("#content[data-live]")) document.title = page.title;
  document.body.dataset.pulse = page.body.dataset.pulse;
  refreshedAt = Date.now();
}

async function stayLive() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await catchUp().then(
      () => true,
      () => false,
    );
  }
  setTimeout(stayLive, PULSE_MS);
}

if (home !== undefined) setTimeout(stayLive, PULSE_MS);

// An approved command may take a while, and a second click would only bury its output.
addEventListener("submit", (event) => {
  if (event.target.ariaBusy) event.preventDefault();
  event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});

// j and k walk the queue. No key decides anything.
addEventListener("keydown", (event) => {
  const step = { j: 1, k: -1 }[event.key];
  if (!step || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) return;
  const rows = [...document.querySelectorAll("a.open")];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
});
