"use strict";
// The timeline is drawn a page at a time from JSON, and only ever through text nodes.
const PAGE = 200;
const CONTROLS = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const byId = (id) => document.getElementById(id);
const offset = Number(byId("timeline").dataset.offset);
const rows = JSON.parse(byId("rows").textContent).map(
  ([at, tone, count, label, tool, who, text, detail, output]) =>
    ({ at, tone, count, label, tool, who, text, detail, output }),
);
let matching = [];
let shown = 0;
let day = "";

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

function draw(row) {
  const [date, clock] = new Date((row.at + offset) * 1000).toISOString().split("T");
  if (date !== day) add(byId("events"), "li", (day = date), "day");
  const item = add(byId("events"), "li", "", row.tone);
  add(item, "time", clock.slice(0, 8));
  add(item, "b", row.label);
  const body = add(item, "div");
  if (row.count > 1) add(body, "span", `×${row.count}`, "tag");
  if (row.who) add(body, "span", row.who, "tag");
  add(body, row.tool ? "code" : "span", row.text);
  if (row.detail) add(body, "p", row.detail);
  if (row.output) {
    const details = add(body, "details");
    add(details, "summary", "output");
    add(add(details, "p"), "code", row.output);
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
    [row.label, row.who, row.text, row.detail, row.output].join("\n").toLowerCase());
}

function applyFilters() {
  const [search, kind, tool, order] = ["search", "kind", "tool", "order"].map((id) => byId(id).value);
  const wanted = search.trim().toLowerCase();
  matching = rows.filter((row) =>
    (!kind || row.tone === kind || (kind === "worker" && row.who)) &&
    (!tool || row.tool === tool) &&
    (!wanted || searchable(row).includes(wanted)));
  if (order) matching.reverse();
  [shown, day] = [0, ""];
  byId("events").replaceChildren();
  showMore();
}

for (const tool of [...new Set(rows.map((row) => row.tool))].filter(Boolean).sort()) {
  add(byId("tool"), "option", tool).value = tool;
}
for (const link of document.querySelectorAll("[data-show]")) {
  link.addEventListener("click", () => {
    byId("search").value = byId("tool").value = "";
    byId("kind").value = link.dataset.show;
    applyFilters();
  });
}
document.querySelector(".filters").addEventListener("input", applyFilters);
byId("more").addEventListener("click", showMore);
applyFilters();
