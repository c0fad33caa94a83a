// Runs before a page's own scripts, to learn what the DOM does not tell afterwards:
// who listens to the mouse, which shadow roots are closed, and what is still to come.

const MOUSE_EVENT = /^(click|dblclick|(mouse|pointer)(down|up|over|enter)|dragstart|drop)$/;
const QUIET_MS = 50;

// A page may give these names to things of its own.
const { Element, Map, Node, NodeFilter, Set, WeakRef, getComputedStyle, screen } = window;
const now = performance.now.bind(performance);
const listening = new WeakSet();
const shadowRoots = new WeakMap();
const passwordFields = new WeakSet();
const timers = new Map();
let lastChange = 0;
let lastDownload = -Infinity;
let insideTimer = false;

function wrap(owner, name, replacement) {
  owner[name] = new Proxy(owner[name], { apply: replacement });
}

const changes = new MutationObserver((records) => {
  lastChange = now();
  for (const { attributeName, oldValue, target } of records) {
    if (attributeName === "type" && oldValue === "password") passwordFields.add(target);
  }
});
const WATCHED = { subtree: true, childList: true, characterData: true, attributeOldValue: true };

// Not earlier: a record for each node that the parser adds would slow large pages down.
document.addEventListener("DOMContentLoaded", () => {
  changes.observe(document, WATCHED);
  lastChange = now();
});
window.addEventListener("scroll", () => (lastChange = now()), { capture: true, passive: true });
window.navigation?.addEventListener("navigate", (event) => {
  if (event.downloadRequest !== null) lastDownload = now();
});

wrap(EventTarget.prototype, "addEventListener", (original, target, values) => {
  if (target instanceof Element && MOUSE_EVENT.test(values[0])) listening.add(target);
  return Reflect.apply(original, target, values);
});

wrap(Element.prototype, "attachShadow", (original, host, values) => {
  const root = Reflect.apply(original, host, values);
  shadowRoots.set(host, root);
  changes.observe(root, WATCHED);
  return root;
});

wrap(window, "setTimeout", (original, owner, [callback, delay, ...rest]) => {
  if (typeof callback !== "function") return Reflect.apply(original, owner, [callback, delay]);
  function run(...values) {
    timers.delete(id);
    insideTimer = true;
    try {
      return Reflect.apply(callback, this, values);
    } finally {
      insideTimer = false;
    }
  }
  const id = Reflect.apply(original, owner, [run, delay, ...rest]);
  // A timer that a timer sets is usually a poll, which never ends.
  if (!insideTimer) timers.set(id, { set: now(), delay: Number(delay) || 0 });
  return id;
});

for (const name of ["clearTimeout", "clearInterval"]) {
  wrap(window, name, (original, owner, values) => {
    timers.delete(values[0]);
    return Reflect.apply(original, owner, values);
  });
}

// What the page is doing about an action that began `elapsed` ms ago; null if nothing.
function busy(elapsed, longestTimer) {
  const began = now() - elapsed;
  if (document.readyState === "loading") return "loading";
  if (lastDownload >= began) {
    lastDownload = -Infinity;
    return "download";
  }
  if (now() - Math.max(lastChange, began) < QUIET_MS) return "moving";
  for (const { set, delay } of timers.values()) {
    if (set >= began && delay <= longestTimer) return "moving";
  }
  const endsSoon = (animation) =>
    animation.playState === "running" && animation.effect?.getComputedTiming().endTime <= 1000;
  return document.getAnimations().some(endsSoon) ? "moving" : null;
}
