// Code, diffs and delimited tables.

import { counted, h, icon, iconButton, lookup } from "./dom.js";

const MAX_COLOURED = 100_000;
const MAX_ROWS = 500;
const MAX_COLUMNS = 100;
const QUOTED = /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/.source;

function grammar(comment, string, words) {
  const keyword = words.replaceAll(" ", "|");
  const groups = `(?<comment>${comment.source})|(?<string>${string.source}|${QUOTED})`;
  return new RegExp(`${groups}|\\b(?:(?<keyword>${keyword})|(?<number>\\d[\\d_.]*))\\b`, "g");
}

const PYTHON = grammar(
  /#.*/,
  /"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)/,
  "and as assert async await break class continue def elif else except False finally for from " +
    "if import in is lambda None not or pass raise return True try while with yield",
);
const SCRIPT = grammar(
  /(?<!:)\/\/.*|\/\*[^]*?(?:\*\/|$)/,
  /`[^`]*`/,
  "async await break case catch class const else export false for function if import let new " +
    "null of return switch this throw true try var while",
);
const SHELL = grammar(/(?<!\S)#.*/, /`[^`]*`/, "case do done elif else esac fi for if then while");
const GRAMMARS = lookup({
  ...{ python: PYTHON, py: PYTHON, bash: SHELL, sh: SHELL, shell: SHELL },
  ...{ javascript: SCRIPT, js: SCRIPT, typescript: SCRIPT, ts: SCRIPT, json: SCRIPT },
});

/** Direction marks and control characters could disguise a command, so they are spelled out. */
function undisguised(text) {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(
      /[\0-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g,
      (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
}

function coloured(text, language) {
  if (text.length > MAX_COLOURED) return text;
  if (language === "diff") return text.split("\n").map(diffLine);
  const pieces = [];
  let end = 0;
  for (const found of GRAMMARS[language] ? text.matchAll(GRAMMARS[language]) : []) {
    const kind = Object.keys(found.groups).find((name) => found.groups[name]);
    pieces.push(text.slice(end, found.index), h(`span.${kind}`, found[0]));
    end = found.index + found[0].length;
  }
  return [pieces, text.slice(end)];
}

function diffLine(line) {
  const kind = { "+": ".added", "-": ".removed", "@": ".comment" }[line[0]] ?? "";
  return h(`span.line${kind}`, `${line}\n`);
}

export function codeBlock(text, language = "") {
  const copy = iconButton("copy", "Copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.replaceChildren(icon("check"));
    setTimeout(() => copy.replaceChildren(icon("copy")), 1500);
  });
  const shown = coloured(undisguised(text.trimEnd()), language);
  return h("div.code", h("pre", shown), navigator.clipboard && copy);
}

export function terminal(command, output, failed) {
  const withoutColours = output?.replace(/\x1b\[[0-9;?]*[a-zA-Z]/g, "").trimEnd();
  return h(
    "pre.terminal",
    command && h("span.command", `${undisguised(command.trimEnd())}\n`),
    output && h(failed ? "span.failure" : "span", undisguised(withoutColours)),
  );
}

/** One replacement as a diff. The lines that both texts begin and end with are its context. */
export function replacement(before, after) {
  const [old, now] = [before, after].map((text) =>
    text ? text.replace(/\n$/, "").split("\n") : [],
  );
  const shorter = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < shorter && old[head] === now[head]) head++;
  while (head + tail < shorter && old.at(-tail - 1) === now.at(-tail - 1)) tail++;
  const marked = (mark, lines, from, to) => lines.slice(from, to).map((line) => `${mark} ${line}`);
  const lines = [
    marked(" ", old, 0, head),
    marked("-", old, head, old.length - tail),
    marked("+", now, head, now.length - tail),
    marked(" ", old, old.length - tail),
  ];
  return codeBlock(lines.flat().join("\n"), "diff");
}

function readRows(text, separator, limit) {
  const cell = new RegExp(
    `(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\\n]*))(${separator}|\\n|$)`,
    "y",
  );
  const rows = [[]];
  for (let found; rows.length <= limit && (found = cell.exec(text));) {
    rows.at(-1).push(found[1]?.replaceAll('""', '"') ?? found[2]);
    if (!found[3]) break;
    if (found[3] === "\n") rows.push([]);
  }
  return rows.filter((row) => row.some((value) => value.trim()));
}

/** How many rows share the most usual width over one. The right separator has the most. */
function agreement(rows) {
  const tally = Array(MAX_COLUMNS + 1).fill(0);
  for (const row of rows) if (row.length > 1) tally[Math.min(row.length, MAX_COLUMNS)]++;
  return Math.max(...tally);
}

export function delimitedTable(source) {
  const text = source.replace(/\r\n?/g, "\n").replace(/^sep=.\n/, "");
  const score = (separator) => agreement(readRows(text, separator, 50));
  const separator = ["\t", ";", ",", "|"].reduce((a, b) => (score(b) > score(a) ? b : a));
  const rows = readRows(text, separator, Infinity);
  const filled = rows.slice(0, 20).map((row) => row.filter((value) => value.trim()).length);
  const usual = filled.toSorted((a, b) => a - b)[filled.length >> 1];
  const start = filled.findIndex((number) => number > usual / 2);
  if (start < 0) return h("p.empty", "This file is empty.");
  const [head, ...body] = rows.slice(start);
  const cut = body.length > MAX_ROWS || head.length > MAX_COLUMNS;
  const size = `${counted(body.length, "row")}, ${counted(head.length, "column")}`;
  const cells = (row) => row.slice(0, MAX_COLUMNS);
  const shown = body.slice(0, MAX_ROWS).map(cells);
  const isNumber = (row, at) => /^[-+(]?[$€£¥]?[\d.,\s]*[%€)]?$/.test(row[at] ?? "");
  const sides = cells(head).map((_, at) =>
    shown.every((row) => isNumber(row, at)) ? "right" : "",
  );
  return h(
    "div",
    rows.slice(0, start).map((row) => h("p.caption", row.join(" "))),
    grid(cells(head), shown, sides),
    h(
      "p.caption",
      size,
      cut && `. The first ${MAX_ROWS} rows and ${MAX_COLUMNS} columns are shown.`,
    ),
  );
}

/** `sides` has "right", "center" or "" for each column. */
export function grid(head, rows, sides = []) {
  const row = (tag, cells) =>
    h(
      "tr",
      cells.map((cell, at) => h(sides[at] ? `${tag}.${sides[at]}` : tag, cell)),
    );
  const body = rows.map((cells) => row("td", cells));
  return h("div.grid", h("table", h("thead", row("th", head)), h("tbody", body)));
}
