// The list of runs.

import { fill, h, icon, oneLine, statusWords, themeButton } from "../view/dom.js";
import { get } from "./api.js";

const PAGE = 100;

function dayOf(seconds) {
  const date = new Date(seconds * 1000);
  const daysAgo = Math.round((new Date().setHours(0, 0, 0, 0) - date.setHours(0, 0, 0, 0)) / 864e5);
  return ["Today", "Yesterday"][daysAgo] ?? date.toLocaleDateString("en", { dateStyle: "medium" });
}

export class Sidebar {
  #list = h("div.runs");
  #pages = 1;
  #tasks = [];
  #drawn = "";

  constructor() {
    this.node = h(
      "nav.sidebar",
      { "aria-label": "Runs", onclick: (event) => event.target.closest("a") && this.show(false) },
      h("header", h("span.logo", icon("logo")), h("b", "openmanus")),
      h("a.button.new", { href: "#" }, icon("plus"), "New task"),
      this.#list,
      h("footer", h("a", { href: "/docs", target: "_blank" }, "API"), themeButton()),
    );
    this.shade = h("div.shade", { onclick: () => this.show(false) });
  }

  /** In a narrow window it is a drawer. */
  show(shown) {
    const wasShown = this.node.classList.contains("open");
    this.node.classList.toggle("open", shown);
    if (shown) this.node.querySelector("a").focus();
    else if (wasShown) document.querySelector(".menu")?.focus();
  }

  async refresh() {
    const page = (_, number) => get(`/tasks?limit=${PAGE}&offset=${number * PAGE}`);
    this.#tasks = (await Promise.all(Array.from({ length: this.#pages }, page))).flat();
    this.draw();
  }

  draw() {
    const rows = this.#tasks.map((task) => [
      `#run=${task.task_id}`,
      task.prompt,
      task.status,
      dayOf(task.started),
    ]);
    const state = JSON.stringify([rows, location.hash]);
    if (state === this.#drawn) return;
    this.#drawn = state;
    const focused = this.#list.contains(document.activeElement) && document.activeElement.hash;
    const links = rows.map(([href, prompt, status, day], at) => [
      day !== rows[at - 1]?.[3] && h("h2", day),
      h(
        "a",
        { href, title: oneLine(prompt), "aria-current": href === location.hash && "page" },
        h(`i.dot.${status}`, { role: "img", "aria-label": statusWords(status) }),
        h("span.gist", oneLine(prompt) || href.slice(5)),
      ),
    ]);
    const onclick = () => (this.#pages++, this.refresh());
    const older = rows.length === this.#pages * PAGE && h("button.link", { onclick }, "Older runs");
    fill(
      this.#list,
      links,
      older,
      !rows.length && h("p.caption", "Your runs will be listed here."),
    );
    [...this.#list.children].find((link) => link.hash === focused)?.focus();
  }
}
