// Everything on screen is made here, from nodes. No string is ever read as HTML.

/** `h("p.note.dim", {title: "…", onclick: f}, ...children)`. Empty children are left out. */
export function h(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const ICONS = {
  logo: "M4 19V8a3 3 0 0 1 3-3l5 8 5-8a3 3 0 0 1 3 3v11",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  menu: "M4 7h16M4 12h16M4 17h16",
  left: "M14 6l-6 6 6 6",
  right: "M10 6l6 6-6 6",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  play: "M8 5l11 7-11 7z",
  check: "M5 13l4 4 10-10",
  ring: RING,
  done: `${RING}M8 12.5l3 3 5-6`,
  alert: `${RING}M12 8v5M12 16v.1`,
  spinner: "M12 3a9 9 0 1 0 9 9",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5z",
  globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18`,
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l5 5",
  terminal: "M5 7l5 5-5 5M13 17h6",
  code: "M9 7l-5 5 5 5M15 7l5 5-5 5",
  edit: "M4 20l1-5L16 4l4 4L9 19zM13 7l4 4",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  image: "M4 5h16v14H4zM4 16l5-5 6 6M14 15l2-2 4 4M15 9v.1",
  table: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 5v14",
  list: "M10 7h10M10 12h10M10 17h10M5 7v.1M5 12v.1M5 17v.1",
  tool: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  fork: "M12 21v-7L6 8V3M12 14l6-6V3M3.5 5.5L6 3l2.5 2.5M15.5 5.5L18 3l2.5 2.5",
  clip: "M17 8v8a5 5 0 0 1-10 0V7a3.3 3.3 0 0 1 6.6 0v9a1.6 1.6 0 0 1-3.2 0V8",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  external: "M14 4h6v6M20 4l-9 9M18 14v6H4V6h6",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  panel: "M4 5h16v14H4zM14 5v14",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon", `icon-${name}`);
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export function iconButton(name, label, onclick, classes = "") {
  return h(`button.plain${classes}`, { title: label, "aria-label": label, onclick }, icon(name));
}

/** A <details> whose body is built each time that it opens, so that closed ones cost nothing. */
export function fold(kind, summary, build) {
  const body = h("div.fold-body");
  const node = h(`details${kind}`, summary, body);
  node.refresh = () => fill(body, node.open && build());
  node.addEventListener("toggle", node.refresh);
  return node;
}

export function themeButton() {
  const root = document.documentElement;
  // A replay that is shown in a sandbox has no storage.
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {}
  };
  root.dataset.theme = stored((storage) => storage.theme) ?? "";
  return iconButton("theme", "Light or dark", () => {
    const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
    root.dataset.theme = next === usual ? "" : next;
    stored((storage) => (storage.theme = root.dataset.theme));
  });
}

/** A table of names that come from outside, where "constructor" must find nothing. */
export const lookup = (entries) => Object.assign(Object.create(null), entries);

export const counted = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const oneLine = (text) => text.slice(0, 300).trim().replace(/\s+/g, " ");

export function byteSize(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function duration(seconds) {
  if (seconds < 59.5) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  return `${Math.floor(Math.round(seconds) / 60)} min ${Math.round(seconds) % 60} s`;
}

const STATUS_WORDS = lookup({
  success: "Done",
  needs_input: "Waiting for you",
  limit: "Reached a limit",
  interrupted: "Stopped",
});

export const statusWords = (status) =>
  STATUS_WORDS[status] ?? status[0].toUpperCase() + status.slice(1);
