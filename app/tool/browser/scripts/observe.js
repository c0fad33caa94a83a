// One pass over the page that turns what is on screen into lines.

const OPAQUE = new Set(["input", "select", "textarea", "iframe", "frame", "canvas", "video", "audio"]);
const ONE_LINE_HEIGHT = 150;

// The part of a text node that lies inside `clip`. One node can be a whole book.
function textWithin(node, clip) {
  const range = document.createRange();
  range.selectNodeContents(node);
  const box = range.getBoundingClientRect();
  if (!overlap(box, clip)) return "";
  if (node.length < 500 || (box.top >= clip.top && box.bottom <= clip.bottom)) return node.data;
  const firstWhere = (isPast) => {
    let [low, high] = [0, node.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      range.setStart(node, middle);
      range.setEnd(node, Math.min(middle + 50, node.length));
      const first = range.getClientRects()[0];
      if (first && isPast(first)) high = middle;
      else low = middle + 1;
    }
    return low;
  };
  return node.data.slice(firstWhere((line) => line.bottom > clip.top), firstWhere((line) => line.top >= clip.bottom));
}

function observe(firstFreeIndex, region) {
  nextIndex = firstFreeIndex;
  const view = overlap(region ?? viewport(), viewport());
  const clipOf = clipper(view);
  const scroller = mainScroller();
  const smallHeight = innerHeight / 4;
  const lines = [];
  let open = null;
  let covered = 0;

  const write = (text) => {
    if (!open) lines.push((open = { text: "" }));
    open.text += text;
  };
  const endLine = () => {
    if (open?.keepsTogether) open.text += " ";
    else if (!open?.element || open.text.trim()) open = null;
  };
  const list = (element, role, details) => {
    const line = { element, role, text: "", ...details };
    lines.push(line);
    open = null;
    return line;
  };

  function readText(node, parent, style, silent) {
    const keepsBreaks = style.whiteSpaceCollapse !== "collapse";
    if (!keepsBreaks && !node.data.trim()) return open && write(" ");
    if (silent || !isDrawn(parent)) return;
    const text = textWithin(node, clipOf(parent));
    (keepsBreaks ? text.split("\n") : [text]).forEach((piece, number) => {
      if (number) endLine();
      write(piece);
    });
  }

  function roleOf(element, style, box, insideControl) {
    const stated = statedRole(element);
    if (stated || isFrame(element)) return stated ?? "frame";
    if (isToggle(element.control)) {
      // A styled label often stands in for a box that is hidden or lies beneath it.
      return hitPoint(element.control, view) ? null : element.control.type;
    }
    if (insideControl && !hasHandler(element)) return null;
    return actsAsControl(element, style, box) ? element.localName : null;
  }

  // Off screen there is nothing to read, but a fixed banner or dialog can be anywhere in the tree.
  function visitBelow(element, name, silent) {
    if (name === "slot") for (const child of element.assignedElements()) visit(child, false, silent);
    // Measuring is most of the cost. A plain cell lies in its row, unless that is a sticky first or last one.
    const holdsItsCells = name === "tr" && element.previousElementSibling && element.nextElementSibling;
    const holder = shadowOf(element) ?? element;
    for (let child = holder.firstElementChild; child; child = child.nextElementSibling) {
      if (holdsItsCells && child.localName === "td" && child.rowSpan === 1) visitBelow(child, "td", silent);
      else visit(child, false, silent);
    }
  }

  function visit(element, insideControl, silent) {
    const name = element.localName;
    if (NEVER_DRAWN.has(name)) return;
    const box = element.getBoundingClientRect();
    const isAway = box.bottom < view.top || box.top > view.bottom;
    if (isAway && box.height < smallHeight) return visitBelow(element, name, silent);
    const style = getComputedStyle(element);
    if (style.display === "none") return;

    const isCell = style.display === "table-cell";
    const isBlock = name === "br" || name === "text" || !(isCell || /^(inline|contents|ruby)/.test(style.display));
    if (isBlock) endLine();
    else if (isCell && open?.text.trim()) write(" | ");

    const clip = overlap(box, view) && overlap(box, clipOf(element));
    let role = clip && roleOf(element, style, box, insideControl);
    // A see-through field over a styled one takes clicks; a faded-out menu is not there.
    if (role && !isDrawn(element, { ignoringOpacity: isField(element) })) role = null;
    const point = role && hitPoint(element, clip);
    const isStated = !!role && role !== name;
    let line = null;
    if (point || (role && isDisabled(element))) {
      line = list(element, role, { point, isStated: isStated || !!statedRole(element), clip });
      line.keepsTogether = box.height < ONE_LINE_HEIGHT;
      open = line;
    } else if (role && statedRole(element) && !element.labels?.length) {
      covered++;
      silent = true;
    } else if (clip && element !== scroller && !OPAQUE.has(name) && scrolls(element) && hitPoint(element, clip)) {
      list(element, "pane", { isStated: true });
    }

    if (name === "img" && clip && !silent && element.alt && isDrawn(element)) {
      write(open?.element ? ` ${element.alt} ` : ` (image: ${element.alt}) `);
    }
    if (line) silent = false;
    else if (element.control && hitPoint(element.control, view)) silent = true; // it names its field
    if (!OPAQUE.has(name)) {
      for (const child of childrenOf(element)) {
        if (child.nodeType === Node.TEXT_NODE) readText(child, element, style, silent);
        else if (child.nodeType === Node.ELEMENT_NODE) visit(child, insideControl || !!line?.isStated, silent);
      }
    }
    if (line) {
      line.isWrapper = !line.isStated && lines.at(-1) !== line && !line.text.trim();
      open = null;
    } else if (isBlock) endLine();
  }

  function finish({ element, role, text, point, clip, isWrapper }) {
    text = squeeze(text);
    // A page's own "[3]" must not pass for an index.
    if (!element) return /[^\s|]/.test(text) ? [{ text: text.replace(/^(?=\P{L}{0,3}\[\s*\d)/u, "\\").toWellFormed() }] : [];
    if (isWrapper) return [];
    const index = indexOf(element);
    const line = { index, point, text: `[${index}] ${describe(element, role, text)}` };
    if (role === "password") line.password = element.value; // to mask it, should a URL hold it later
    if (scrolls(element)) {
      const { above, below } = scrollPosition(element);
      line.text += ` scrolls: ${above} px above, ${below} px below`;
    }
    if (isFrame(element)) {
      const { x, y } = frameOrigin(element);
      line.region = { left: clip.left - x, top: clip.top - y, right: clip.right - x, bottom: clip.bottom - y };
    }
    return [line];
  }

  if (view && document.documentElement) visit(document.documentElement, false, false);
  return { title: String(document.title), lines: lines.flatMap(finish), covered, ...scrollPosition(scroller) };
}
