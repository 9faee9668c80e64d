"use strict";
// Text reaches the page only through text nodes.
const PAGE = 200;
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const files = all("#diff .file");
const offset = Number(byId("timeline")?.dataset.offset);
const rows = JSON.parse(byId("rows")?.textContent ?? "[]").map(
  ([at, tone, count, label, tool, who, text, detail, output, files, kinds]) =>
    ({ at, tone, count, label, tool, who, text, detail, output, files, kinds }),
);
let matching = [];
let shown = 0;
let day = "";
let wanted = "";
let applied = null;

function spelled(control) {
  const code = control.charCodeAt(0);
  return (code > 0xff ? "\\u" : "\\x") + code.toString(16).padStart(2, "0");
}

function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text.replaceAll("\r\n", "\n").replace(CONTROLS, spelled);
  if (className) element.className = className;
  return element;
}

// The timeline is drawn a page at a time. This returns whether the element holds what was searched for.
function markHits(element) {
  if (!wanted) return false;
  const literal = wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const parts = element.textContent.split(new RegExp(`(${literal})`, "i"));
  element.replaceChildren();
  parts.forEach((part, place) => (place % 2 ? add(element, "mark", part) : element.append(part)));
  return parts.length > 1;
}

function draw(row) {
  const [date, clock] = new Date((row.at + offset) * 1000).toISOString().split("T");
  if (date !== day) add(byId("events"), "li", (day = date), "day");
  const item = add(byId("events"), "li", "", row.tone);
  add(item, "time", clock.slice(0, 8));
  add(item, "b", row.label);
  const body = add(item, "div");
  if (row.count > 1) add(body, "span", `×${row.count}`, "tag");
  if (row.who) add(body, "span", row.who, "tag");
  markHits(add(body, row.tool ? "code" : "span", row.text));
  if (row.files) markHits(add(body, "p", `Files: ${row.files}`));
  if (row.detail) markHits(add(body, "p", row.detail));
  if (row.output) {
    const details = add(body, "details");
    add(details, "summary", "output");
    details.open = markHits(add(add(details, "p"), "code", row.output));
  }
}

function showMore() {
  matching.slice(shown, shown + PAGE).forEach(draw);
  shown = Math.min(matching.length, shown + PAGE);
  byId("more").hidden = shown === matching.length;
  byId("shown").textContent = matching.length
    ? `${shown.toLocaleString("en")} of ${matching.length.toLocaleString("en")} shown`
    : "Nothing matches.";
}

function searchable(row) {
  return (row.searchable ??=
    [row.label, row.who, row.text, row.files, row.detail, row.output].join("\n").toLowerCase());
}

function applyFilters() {
  const values = ["search", "kind", "tool", "order"].map((id) => byId(id).value);
  if (applied === JSON.stringify(values)) return;
  applied = JSON.stringify(values);
  const [search, kind, tool, order] = values;
  wanted = search.trim().toLowerCase();
  matching = rows.filter((row) =>
    (!kind || row.tone === kind || row.kinds.includes(kind) || (kind === "worker" && row.who)) &&
    (!tool || row.tool === tool) &&
    (!wanted || searchable(row).includes(wanted)));
  if (order) matching.reverse();
  [shown, day] = [0, ""];
  byId("events").replaceChildren();
  showMore();
}

function setUpTimeline() {
  for (const tool of [...new Set(rows.map((row) => row.tool))].filter(Boolean).sort()) {
    add(byId("tool"), "option", tool).value = tool;
  }
  for (const link of all("[data-show]")) {
    link.addEventListener("click", () => {
      byId("search").value = byId("tool").value = "";
      byId("kind").value = link.dataset.show;
      applyFilters();
    });
  }
  document.querySelector(".filters").addEventListener("input", applyFilters);
  byId("more").addEventListener("click", showMore);
  // Going back, the browser restores the filters' values after the event, and sends no `input`.
  for (const event of ["pageshow", "popstate"]) addEventListener(event, () => setTimeout(applyFilters));
  applyFilters();
}

// Where some lines replace as many others, this marks the words in which each pair differs.
function markChanges(first) {
  const [removed, added] = [[], []];
  let line = first;
  for (; line?.className === "removed"; line = line.nextSibling) removed.push(line);
  for (; line?.className === "added"; line = line.nextSibling) added.push(line);
  if (removed.length !== added.length) return;
  for (const pair of removed.map((one, place) => [one, added[place]])) {
    const [was, is] = pair.map((one) => one.textContent.match(/^.|\w+|\s+|./gsu));
    const most = Math.min(was.length, is.length);
    let [start, end] = [1, 0];
    while (start < most && was[start] === is[start]) start++;
    while (start + end < most && was.at(-1 - end) === is.at(-1 - end)) end++;
    if (start + end < 4) continue;
    [was, is].forEach((words, side) => {
      pair[side].textContent = words.slice(0, start).join("");
      add(pair[side], "mark", words.slice(start, words.length - end).join(""));
      pair[side].append(words.slice(words.length - end).join(""));
    });
  }
}

function setReviewed(file, isSeen) {
  for (const part of [file, ...all(`#files [href="#${file.id}"]`)]) part.classList.toggle("seen", isSeen);
  file.querySelector(".reviewed").textContent = isSeen ? "Mark as not reviewed" : "Mark as reviewed";
  file.open = !isSeen;
  byId("progress").textContent = `${all("#diff .seen").length}/${files.length}`;
}

function goTo(file) {
  file?.firstElementChild.focus({ preventScroll: true });
  file?.scrollIntoView();
}

function toggleReviewed(file) {
  const isSeen = !file.classList.contains("seen");
  setReviewed(file, isSeen);
  goTo((isSeen && file.nextElementSibling) || file);
  localStorage.setItem(file.dataset.version, isSeen ? "reviewed" : "");
}

if (byId("timeline")) setUpTimeline();
all(":not(.removed) + .removed").forEach(markChanges);
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const file = event.target.closest("#diff .file");
  const ahead = files.find((one) => one.getBoundingClientRect().bottom > 60);
  if (event.key === "j") goTo(file ? file.nextElementSibling : ahead);
  if (event.key === "k") goTo(file ? file.previousElementSibling : ahead ?? files.at(-1));
  if (event.key === "x" && file) toggleReviewed(file);
});
for (const file of files) {
  file.querySelector(".reviewed").addEventListener("click", () => toggleReviewed(file));
  all(`#files [href="#${file.id}"]`)[0].addEventListener("click", () => (file.open = true));
}
// The marks belong to a file's content, so they outlast a new report unless it has changed.
for (const file of files) if (localStorage.getItem(file.dataset.version)) setReviewed(file, true);
