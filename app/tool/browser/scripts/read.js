// The whole page, on screen or not: searched, or written out as plain HTML.

const escapeHtml = (text) => text.replace(/[&<>"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const KEPT_TAGS = /^(a|h[1-6]|p|br|hr|ul|ol|li|dl|dt|dd|table|thead|tbody|tr|td|th|caption|pre|code|blockquote|b|strong|i|em|del|s)$/;

function isLaidOut(element) {
  if (NEVER_DRAWN.has(element.localName)) return false;
  return element.checkVisibility() || getComputedStyle(element).display === "contents";
}

function textNodes(element, found = []) {
  if (!isLaidOut(element) || OPAQUE.has(element.localName)) return found;
  for (const child of childrenOf(element)) {
    if (child.nodeType === Node.TEXT_NODE) found.push(child);
    else if (child.nodeType === Node.ELEMENT_NODE) textNodes(child, found);
  }
  return found;
}

function reveal(node, offset) {
  const parent = parentOf(node);
  parent.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
  const range = document.createRange();
  range.setStart(node, offset);
  range.setEnd(node, offset + 1);
  // The middle of a tall element can be far from the words.
  const pane = closest(parent, scrolls);
  const area = overlap(pane?.getBoundingClientRect(), viewport()) ?? viewport();
  const { top } = range.getBoundingClientRect();
  if (top < area.top || top > area.bottom - 20) {
    (pane ?? window).scrollBy({ top: top - (area.top + area.bottom) / 2, behavior: "instant" });
  }
}

function matchLine(node, offset) {
  const parent = parentOf(node);
  const element = closest(parent, statedRole) ?? parent;
  const isBlock = (outer) => !/^(inline|contents|table-cell)/.test(getComputedStyle(outer).display);
  const block = node.length > 300 ? null : closest(parent, isBlock);
  const around = block?.textContent.length < 600 ? block.innerText : null;
  const context = around ?? node.data.slice(Math.max(offset - 100, 0), offset + 200);
  const index = indexOf(element);
  const words = quote(squeeze(context.replaceAll("\t", " | ")), 400);
  const role = statedRole(element);
  return { index, text: `[${index}] ${role ? `${role} ${quote(squeeze(element.textContent), 80)} in` : "text"} ${words}` };
}

function find(firstFreeIndex, wanted, { skip, limit, reveal: revealsFirst }) {
  nextIndex = firstFreeIndex;
  const nodes = textNodes(document.documentElement);
  const words = wanted.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const lines = [];
  let [total, position, start] = [0, 0, 0];
  for (const match of nodes.map((node) => node.data).join("").matchAll(new RegExp(words.join("\\s*"), "gi"))) {
    while (start + nodes[position].length <= match.index) start += nodes[position++].length;
    if (total++ < skip || lines.length >= limit) continue;
    if (revealsFirst && !lines.length) reveal(nodes[position], match.index - start);
    lines.push(matchLine(nodes[position], match.index - start));
  }
  return { total, lines };
}

function html() {
  const out = [];
  function add(element) {
    if (!isLaidOut(element)) return;
    const name = element.localName;
    if (isField(element)) {
      const shown = name === "select" ? element.selectedOptions[0]?.label : element.value;
      if (shown && !isPassword(element) && !isToggle(element)) out.push(` ${escapeHtml(shown)} `);
    }
    if (name === "img" && element.alt) out.push(` ${escapeHtml(element.alt)} `);
    if (OPAQUE.has(name)) return;
    const isInline = () => name !== "text" && /^(inline|contents)/.test(getComputedStyle(element).display);
    const tag = KEPT_TAGS.test(name) ? name : isInline() ? "span" : "div";
    const link = name === "a" && /^(https?|file|mailto):/.test(element.href) ? ` href="${escapeHtml(element.href)}"` : "";
    const spans = element.colSpan > 1 || element.rowSpan > 1 ? ` colspan="${element.colSpan}" rowspan="${element.rowSpan}"` : "";
    const start = name === "ol" ? ` start="${element.start}"` : "";
    out.push(`<${tag}${link}${spans}${start}>`);
    for (const child of childrenOf(element)) {
      if (child.nodeType === Node.TEXT_NODE) out.push(escapeHtml(child.data));
      else if (child.nodeType === Node.ELEMENT_NODE) add(child);
    }
    if (name !== "br" && name !== "hr") out.push(`</${tag}>`);
  }
  add(document.documentElement);
  return out.join("").toWellFormed();
}
