// Markdown to nodes. HTML in it stays text, and it loads nothing but the workspace's images.
// Each search ahead has a bound, so that no text takes more than linear time.

import { codeBlock, grid } from "./code.js";
import { h } from "./dom.js";

const MAX_DEPTH = 12;
const FENCE = /^( {0,3})(`{3,}(?!.*`)|~{3,})\s*([\w+-]*)/;
const HEADING = /^ {0,3}(#{1,6}) +(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( {0,3})([-*+]|\d{1,9}[.)])(?: {1,4}|$)/;
const TARGET =
  /\( ?(?:<([^<>\n]{1,2000})>|((?:[^()\s]|\([^()\s]*\)){0,2000}))(?: "[^"\n]{0,300}")? ?\)/;
const INLINE = new RegExp(
  [
    /\\(?<escaped>[!-/:-@[-`{-~])/,
    /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>[^]{0,1000}?[^`])\k<ticks>(?!`)/,
    new RegExp(
      `(?<bang>!?)\\[(?<label>(?:[^[\\]]|\\[[^[\\]]*\\]){0,500})\\](?<target>${TARGET.source})`,
    ),
    /<(?<named>https?:\/\/[^\s<>]+)>/,
    /(?<bare>https?:\/\/(?:[!#-'*-;=?-~]|\([!#-'*-;=?-~]*\)){1,2000}(?<![.,:;!?*_'\]]))/,
    /(?<mark>\*\*\*|\*\*|~~|(?<!\w)__)(?=[^\s*])(?<strong>[^]{0,1000}?\S)\k<mark>(?!\*)/,
    /(?<!\*|[a-zA-Z\d])\*(?=[^\s*])(?<starred>(?:[^*]|\*\*){0,500}?[^\s*])\*(?!\*)/,
    /(?<!\w)_(?=[^\s_])(?<lined>[^_]{0,500}[^\s_])_(?!\w)/,
    /(?<newline>\n|<br ?\/?>)/,
    /&(?<entity>amp|lt|gt|quot|nbsp);/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', nbsp: "\xa0" };

/** `links.image(target, alt)` and `links.file(target, label)` make nodes for workspace paths. */
export function markdown(text, links) {
  const lines = text.replace(/^\t+/gm, (tabs) => "    ".repeat(tabs.length)).split(/\r\n?|\n/);
  return h("div.markdown", { dir: "auto" }, blocks(lines, links, 0));
}

export function webLink(href, ...label) {
  return h("a", { href, target: "_blank", rel: "noopener noreferrer", title: href }, ...label);
}

function blocks(lines, links, depth) {
  if (depth > MAX_DEPTH) return h("p", lines.join("\n"));
  const nodes = [];
  let at = 0;
  const take = (belongs) => {
    const start = at;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  const spans = (text) => inline(text, links, 0);
  const startsTable = () => lines[at].includes("|") && isDivider(lines[at + 1] ?? "");
  const startsBlock = (line) =>
    [FENCE, HEADING, RULE, QUOTE, ITEM].some((start) => start.test(line)) || startsTable();

  function fenced([, indent, marks, language]) {
    at++;
    const closing = new RegExp(`^ {0,3}${marks[0]}{${marks.length},}\\s*$`);
    const body = take((line) => !closing.test(line)).map((line) => outdent(line, indent.length));
    at++;
    return codeBlock(body.join("\n"), language.toLowerCase());
  }

  function table() {
    const [head, divider] = [tableCells(lines[at++]), tableCells(lines[at++])];
    const sides = divider.map((cell) =>
      !cell.endsWith(":") ? "" : cell[0] === ":" ? "center" : "right",
    );
    const rows = take((line) => line.includes("|")).map((line) => tableCells(line).map(spans));
    return grid(head.map(spans), rows, sides);
  }

  function list(first) {
    const start = parseInt(first[2]);
    const items = [];
    for (
      let item;
      (item = ITEM.exec(lines[at] ?? "")) && isNaN(parseInt(item[2])) === isNaN(start);
    ) {
      const text = lines[at++].slice(item[0].length);
      const isInside = (line) => !line.trim() || line.startsWith(`${item[1]}  `);
      const rest = take(isInside).map((line) => outdent(line, item[0].length));
      const [box = "", tick] = /^\[([ xX])\] /.exec(text) ?? [];
      items.push(
        h(
          box ? "li.task" : "li",
          box && h("input", { type: "checkbox", disabled: true, checked: tick !== " " }),
          blocks([text.slice(box.length), ...rest], links, depth + 1),
        ),
      );
    }
    return isNaN(start) ? h("ul", items) : h("ol", { start }, items);
  }

  function paragraph() {
    const text = [
      lines[at++],
      ...take((line) => line.trim() && !startsBlock(line) && !/^=+$/.test(line)),
    ];
    const isHeading = /^(={3,}|-{3,})$/.test(lines[at] ?? "");
    return h(
      isHeading ? (lines[at++][0] === "=" ? "h1" : "h2") : "p",
      spans(text.join("\n").trim()),
    );
  }

  while (at < lines.length) {
    const line = lines[at];
    let found;
    if (!line.trim()) at++;
    else if ((found = FENCE.exec(line))) nodes.push(fenced(found));
    else if ((found = HEADING.exec(line)))
      (at++, nodes.push(h(`h${found[1].length}`, spans(found[2]))));
    else if (RULE.test(line)) (at++, nodes.push(h("hr")));
    else if ((found = ITEM.exec(line))) nodes.push(list(found));
    else if (QUOTE.test(line)) {
      const quoted = take((each) => QUOTE.test(each)).map((each) => each.replace(QUOTE, ""));
      nodes.push(h("blockquote", blocks(quoted, links, depth + 1)));
    } else nodes.push(startsTable() ? table() : paragraph());
  }
  return nodes;
}

const outdent = (line, width) => line.slice(Math.min(width, line.search(/[^ ]|$/)));

const isDivider = (line) =>
  line.includes("|") && tableCells(line).every((cell) => /^:?-+:?$/.test(cell));

function tableCells(line) {
  const cells = line
    .trim()
    .replace(/^\||(?<!\\)\|$/g, "")
    .split(/(?<!\\)\|/);
  return cells.map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/** Inside a link's label, `links` is null. */
function inline(text, links, depth) {
  const nodes = [];
  let end = 0;
  for (const found of depth > MAX_DEPTH ? [] : text.matchAll(INLINE)) {
    nodes.push(text.slice(end, found.index), span(found.groups, links, depth + 1));
    end = found.index + found[0].length;
  }
  return [nodes, text.slice(end)];
}

function span(found, links, depth) {
  const url = found.named ?? found.bare;
  if (url) return links ? webLink(url, url) : url;
  if (found.code) return h("code", found.code);
  if (found.target) return reference(found, links, depth);
  if (found.strong) {
    const inner = inline(found.strong, links, depth);
    return h(found.mark === "~~" ? "del" : "strong", found.mark === "***" ? h("em", inner) : inner);
  }
  if (found.starred ?? found.lined)
    return h("em", inline(found.starred ?? found.lined, links, depth));
  return found.newline ? h("br") : (found.escaped ?? ENTITIES[found.entity]);
}

function reference({ bang, label, target }, links, depth) {
  const [, bracketed, plain] = TARGET.exec(target);
  const [address, words] = [bracketed ?? plain, inline(label, null, depth)];
  if (!links) return words;
  if (/^https?:\/\//i.test(address))
    return webLink(address, bang && "Image: ", label ? words : address);
  return bang ? links.image(address, label) : links.file(address, words);
}
