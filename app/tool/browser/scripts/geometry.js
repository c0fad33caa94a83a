// The tree as it is drawn, through shadow roots and slots, and what of it can be seen and hit.

const NEVER_DRAWN = new Set(["head", "script", "style", "noscript", "template", "defs", "title"]);
const PROBES = [[0.5, 0.5], [0.15, 0.5], [0.85, 0.5], [0.5, 0.15], [0.5, 0.85], [0.1, 0.1], [0.9, 0.9]];

const shadowOf = (element) => element.shadowRoot ?? shadowRoots.get(element);
const parentOf = (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
const isPage = (element) => element === document.documentElement || element === document.body;
const isFrame = (element) => element.localName === "iframe" || element.localName === "frame";
const squeeze = (text) => (text ?? "").replace(/\s+/g, " ").trim();

function childrenOf(element) {
  const name = element.localName;
  if (name === "slot" && element.assignedNodes?.().length) return element.assignedNodes();
  if (name === "details" && !element.open) return element.querySelectorAll(":scope > summary");
  return (shadowOf(element) ?? element).childNodes;
}

function closest(node, test) {
  while (node && !test(node)) node = parentOf(node);
  return node;
}

function viewport() {
  return { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
}

function overlap(a, b) {
  if (!a || !b) return null;
  const [left, top] = [Math.max(a.left, b.left), Math.max(a.top, b.top)];
  const [right, bottom] = [Math.min(a.right, b.right), Math.min(a.bottom, b.bottom)];
  return right - left > 1 && bottom - top > 1 ? { left, top, right, bottom } : null;
}

// Returns a function that gives the part of `view` in which an element's content can show.
function clipper(view) {
  const known = new Map();
  return function clipOf(element) {
    if (!element || isPage(element)) return view;
    if (!known.has(element)) {
      const { position, overflowX, overflowY, display } = getComputedStyle(element);
      let container = position === "fixed" ? null : parentOf(element);
      if (position === "absolute") {
        container = closest(container, (outer) => getComputedStyle(outer).position !== "static");
      }
      const clips = (overflowX !== "visible" || overflowY !== "visible") && !/^(inline|contents)$/.test(display);
      const outer = clipOf(container);
      known.set(element, clips ? overlap(outer, element.getBoundingClientRect()) : outer);
    }
    return known.get(element);
  };
}

function isDrawn(element, { ignoringOpacity = false } = {}) {
  const boxed = closest(element, (outer) => getComputedStyle(outer).display !== "contents");
  return !!boxed?.checkVisibility({ visibilityProperty: true, opacityProperty: !ignoringOpacity });
}

function elementAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; hit && (inner = shadowOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) hit = inner;
  return hit;
}

function isHitAt(element, x, y) {
  const hit = elementAt(x, y);
  if (closest(hit, (outer) => outer === element)) return true;
  // For slotted text the host takes the hit, and a closed root hides the way to its slots.
  const host = element.getRootNode().host;
  const shows = (slot) => hit === host || slot.assignedElements().some((child) => child.contains(hit));
  return !!host && [...element.querySelectorAll("slot")].some(shows);
}

// A point at which a click reaches the element, or null if it is covered.
function hitPoint(element, clip) {
  for (const box of element.getClientRects()) {
    const area = overlap(box, clip);
    for (const [across, down] of area ? PROBES : []) {
      const x = area.left + (area.right - area.left) * across;
      const y = area.top + (area.bottom - area.top) * down;
      if (isHitAt(element, x, y)) return { x, y };
    }
  }
  return null;
}

function scrolls(element) {
  if (element.scrollHeight - element.clientHeight < 4 || element === document.scrollingElement) return false;
  // Unless the root has an overflow of its own, the body's belongs to the window.
  const root = getComputedStyle(document.documentElement);
  if (isPage(element) && (element !== document.body || root.overflowY === "visible")) return false;
  return /auto|scroll/.test(getComputedStyle(element).overflowY);
}

// What a wheel would move: a pane that fills much of the window, or else the page.
function mainScroller() {
  const page = document.scrollingElement ?? document.documentElement;
  const pageScrolls = page.scrollHeight > innerHeight + 3;
  const isMain = (pane) =>
    scrolls(pane) && (!pageScrolls || pane.clientHeight * pane.clientWidth > 0.6 * innerHeight * innerWidth);
  for (const across of [0.5, 0.75, 0.25]) {
    const pane = closest(elementAt(innerWidth * across, innerHeight / 2), isMain);
    if (pane) return pane;
  }
  return page;
}

function scrollPosition(pane) {
  const height = pane === document.scrollingElement ? innerHeight : pane.clientHeight;
  const range = Math.max(pane.scrollHeight - height, 0);
  // A reversed column, as in a chat, counts from its end.
  const reversed = getComputedStyle(pane).flexDirection === "column-reverse";
  const above = Math.round(pane.scrollTop + (reversed ? range : 0));
  return { above, below: range - above > 3 ? range - above : 0, height };
}

function frameOrigin(frame) {
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  return {
    x: box.left + frame.clientLeft + parseFloat(style.paddingLeft),
    y: box.top + frame.clientTop + parseFloat(style.paddingTop),
  };
}

// Points inside a frame as points of this page; null for each that is covered here.
function inParent(frame, points) {
  const origin = frameOrigin(frame);
  return points.map((point) => {
    const [x, y] = [origin.x + point.x, origin.y + point.y];
    return isHitAt(frame, x, y) ? { x, y } : null;
  });
}
