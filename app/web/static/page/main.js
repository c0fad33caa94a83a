// Starts the page, and shows what the address names: a new task, or #run=ID.

import { fill, iconButton } from "../view/dom.js";
import { get, takeToken } from "./api.js";
import { Session } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { locked, welcome } from "./welcome.js";

const POLL_MILLISECONDS = 3000;
const sidebar = new Sidebar();
const menu = iconButton("menu", "Runs", () => sidebar.show(true), ".menu");
let info = null;
let current = null;

function show(screen) {
  current?.close?.();
  if (current) current.node.replaceWith(screen.node);
  else fill(document.body, sidebar.node, sidebar.shade, screen.node);
  current = screen;
  if (!matchMedia("(pointer: coarse)").matches) screen.composer.input.focus();
}

function route() {
  const id = /^#run=([\w-]+)$/.exec(location.hash)?.[1];
  show(id ? new Session(id, info, menu, refresh) : welcome(info, menu));
  sidebar.draw();
}

/** While the server is away the page stays as it is, and the next poll tries again. */
async function refresh() {
  try {
    if (!info || info.problem) {
      const before = JSON.stringify(info);
      info = await get("/info");
      if (JSON.stringify(info) !== before) route();
    }
    await sidebar.refresh();
  } catch (error) {
    if (error.status === 401 && (info || !current)) show(locked(refresh));
    if (error.status === 401) info = null;
  }
}

function onAddress() {
  if (takeToken(location.hash)) history.replaceState(null, "", location.pathname);
  if (info) route();
  refresh();
}

addEventListener("hashchange", onAddress);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") sidebar.show(false);
  if (event.key === "/" && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    current?.composer.input.focus();
  }
});
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type === "drop") current?.composer.attach?.(event.dataTransfer.files);
  });
}
setInterval(() => document.hidden || refresh(), POLL_MILLISECONDS);
onAddress();
