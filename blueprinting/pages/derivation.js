"use strict";

const ROW_HEIGHT = 20;
const FEW = 12;
const { texts, columns, idle } = JSON.parse(document.getElementById("data").textContent);
const search = document.getElementById("search");
const only = document.getElementById("only");
let chosen = null;

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children); // strings become text nodes, never markup
  return node;
}

const count = (number, one, many) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
const isEntity = (column, line) => column.ids[line] >= 0;

// Lineage. A column's `kept` and `edges` join its lines to those of the column before.

function sourcesOf(column, lines) {
  const found = new Set();
  for (const line of lines) if (column.kept[line] >= 0) found.add(column.kept[line]);
  for (const [, sources, targets] of column.edges) {
    if (targets.some((line) => lines.has(line))) sources.forEach((line) => found.add(line));
  }
  return found;
}

function targetsOf(column, lines) {
  const found = new Set();
  column.kept.forEach((source, line) => lines.has(source) && found.add(line));
  for (const [, sources, targets] of column.edges) {
    if (sources.some((line) => lines.has(line))) targets.forEach((line) => found.add(line));
  }
  return found;
}

function lightUp() {
  for (const column of columns) column.lit = new Set();
  if (!chosen) return;
  const start = columns.indexOf(chosen.column);
  chosen.column.lit.add(chosen.line);
  for (let at = start; at > 0; at--) columns[at - 1].lit = sourcesOf(columns[at], columns[at].lit);
  for (let at = start + 1; at < columns.length; at++) {
    columns[at].lit = targetsOf(columns[at], columns[at - 1].lit);
  }
}

// Drawing. Only the rows in view exist, so the size of a snapshot costs nothing here.

function filter(column) {
  const query = search.value.trim().toLowerCase();
  const wanted = (text, line) =>
    column.lit.has(line) || (!(only.checked && chosen) && texts[text].toLowerCase().includes(query));
  column.rows = [];
  column.lines.forEach((text, line) => wanted(text, line) && column.rows.push(line));
  column.sheet.style.height = `${column.rows.length * ROW_HEIGHT}px`;
  const parts = [column.size];
  if (chosen) parts.push(`${column.lit.size.toLocaleString("en")} lit`);
  if (query) parts.push(`${column.rows.length.toLocaleString("en")} shown`);
  column.status.textContent = parts.join(" · ");
}

function draw(column) {
  const first = Math.floor(column.list.scrollTop / ROW_HEIGHT);
  const lines = column.rows.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 1);
  const rows = lines.map((line, offset) => {
    const row = make("div", "row", texts[column.lines[line]]);
    row.classList.toggle("faint", !isEntity(column, line) && !column.foreign);
    row.classList.toggle("entity", isEntity(column, line));
    row.classList.toggle("made", column.number > 0 && isEntity(column, line) && column.kept[line] < 0);
    row.classList.toggle("lit", column.lit.has(line));
    row.classList.toggle("chosen", chosen?.column === column && chosen.line === line);
    row.style.top = `${(first + offset) * ROW_HEIGHT}px`;
    row.dataset.line = line;
    return row;
  });
  column.sheet.replaceChildren(...rows);
}

function reveal(column) {
  const top = column.rows.findIndex((line) => column.lit.has(line)) * ROW_HEIGHT;
  const { scrollTop, clientHeight } = column.list;
  if (top >= 0 && (top < scrollTop || top + ROW_HEIGHT > scrollTop + clientHeight)) {
    column.list.scrollTop = top - clientHeight / 4;
  }
}

function refresh() {
  for (const column of columns) {
    column.section.hidden = !column.shown;
    column.button.setAttribute("aria-pressed", column.shown);
  }
  for (const column of columns.filter((each) => each.shown)) {
    filter(column);
    reveal(column);
    draw(column);
  }
  document.getElementById("detail").replaceChildren(...describe());
}

function named(column, lines) {
  const ids = lines.slice(0, FEW).map((line) => texts[column.ids[line]]).join(", ");
  return lines.length > FEW ? `${ids} and ${lines.length - FEW} more` : ids;
}

function describe() {
  if (!chosen) {
    const hint = columns.every((column) => column.foreign)
      ? "This IR is foreign: it has text to read and search, but no lineage."
      : "Click an entity to light up what it came from and what it became. Arrow keys move, and " +
        "Escape clears. A green bar marks what the column's pass made.";
    return [make("span", "faint", hint)];
  }
  const { column, line } = chosen;
  const text = make("pre", "", texts[column.lines[line]].trim());
  const story = make("p", "", `${origin(column, line)} ${fate(column, line)}`);
  return [text, story, make("dl", "", ...columns.flatMap(litInFull))];
}

// A column may be too narrow for its lines, so the footer has the lit ones whole.
function litInFull(column) {
  const lines = [...column.lit].sort((a, b) => a - b);
  const shown = lines.slice(0, FEW).map((line) => make("pre", "", texts[column.lines[line]].trim()));
  if (lines.length > FEW) shown.push(make("span", "faint", `and ${lines.length - FEW} more`));
  return lines.length ? [make("dt", "faint", column.title), make("dd", "", ...shown)] : [];
}

function origin(column, line) {
  let at = columns.indexOf(column);
  while (at > 0 && columns[at].kept[line] >= 0) line = columns[at--].kept[line];
  if (at === 0) return "Comes from the input.";
  const edge = columns[at].edges.find(([, , targets]) => targets.includes(line));
  const from = edge?.[1].length ? ` from ${named(columns[at - 1], edge[1])}` : "";
  return `Made by ${columns[at].title}${edge ? `: ${texts[edge[0]]}${from}` : ""}.`;
}

function fate(column, line) {
  const uses = [];
  for (const next of columns.slice(columns.indexOf(column) + 1)) {
    const edges = next.edges.filter(([, sources]) => sources.includes(line));
    const relations = [...new Set(edges.map(([relation]) => texts[relation]))].join(", ");
    const targets = edges.flatMap((edge) => edge[2]);
    line = next.kept.indexOf(line);
    if (targets.length) uses.push(`${next.title}: ${relations} into ${named(next, targets)}.`);
    else if (line < 0) uses.push(`Erased by ${next.title}${relations && `: ${relations}`}.`);
    if (line < 0) return uses.join(" ");
  }
  return [...uses, "Kept to the end."].join(" ");
}

// Choosing. The address holds the choice, so that a link can point at an entity.

function choose(column, line) {
  chosen = column && { column, line };
  const id = column && `${column.number}/${encodeURIComponent(texts[column.ids[line]])}`;
  history.replaceState(null, "", `#${id ?? ""}`);
  lightUp();
  refresh();
}

function followAddress() {
  const [, number, encoded] = location.hash.match(/^#(\d+)\/(.*)$/s) ?? [];
  const column = columns.findLast((each) => each.number <= Number(number));
  const id = new URLSearchParams(`id=${encoded}`).get("id"); // unlike decodeURI, it never throws
  const line = column ? column.ids.findIndex((text) => texts[text] === id) : -1;
  if (line < 0) return choose(null);
  column.shown = true;
  choose(column, line);
}

function move(column, event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || column.foreign) return;
  event.preventDefault();
  let at = chosen?.column === column ? column.rows.indexOf(chosen.line) + step : 0;
  while (at in column.rows && !isEntity(column, column.rows[at])) at += step;
  if (at in column.rows) choose(column, column.rows[at]);
}

function build(column, at) {
  const entities = column.ids.filter((id) => id >= 0).length;
  const widest = column.lines.reduce((most, text) => Math.max(most, texts[text].length), 0);
  column.title = `${column.number} ${column.name}`;
  column.size = column.foreign
    ? count(column.lines.length, "line", "lines")
    : count(entities, "entity", "entities");
  // When they are many, begin with the last snapshot of each IR, and the input if there is room.
  const schemas = new Set(columns.map((each) => each.schema));
  const isLast = columns[at + 1]?.schema !== column.schema;
  column.shown = columns.length <= 5 || isLast || (at === 0 && schemas.size < 5);

  column.button = make("button", "", column.title);
  column.button.onclick = () => {
    column.shown = !column.shown;
    refresh();
  };
  column.sheet = make("div", "sheet");
  column.sheet.style.width = `${widest + 3}ch`;
  column.list = make("div", "list", column.sheet);
  column.list.tabIndex = 0;
  column.list.onscroll = () => draw(column);
  column.list.onkeydown = (event) => move(column, event);
  column.list.onclick = ({ target }) => {
    const isSelectingText = !getSelection().isCollapsed;
    if (target.matches(".entity") && !isSelectingText) choose(column, Number(target.dataset.line));
  };
  column.status = make("div", "faint");
  const schema = make("div", "faint", `${column.schema} · ${column.digest}`);
  const heading = make("h2", "", make("div", "", column.title), schema, column.status);
  column.section = make("section", "", heading, column.list);
}

for (const step of idle) {
  step.button = make("button", "", `${step.number} ${step.name}`);
  step.button.disabled = true;
  step.button.title = "This step changed nothing";
}
columns.forEach(build);
for (const step of [...columns, ...idle].sort((a, b) => a.number - b.number)) {
  document.getElementById("steps").append(step.button);
}
document.getElementById("columns").replaceChildren(...columns.map((column) => column.section));
search.oninput = only.onchange = refresh;
addEventListener("resize", () => columns.forEach((column) => column.shown && draw(column)));
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
followAddress();
