// The right-hand side: what the agent is doing now, and its files.

import { approvalPreview, callBody, callLine } from "./calls.js";
import { byteSize, counted, fill, h, icon, iconButton } from "./dom.js";
import { fileIcon, kindOf } from "./files.js";
import { webLink } from "./markdown.js";

const MAX_LISTED = 300;

export class Panel {
  /** The user has chosen what to look at, so the run's progress leaves it alone. */
  touched = false;
  #tab = "activity";
  #pinned = null;
  #path = null;
  #asSource = false;
  #drawn = {};

  constructor(files, calls, onClose) {
    Object.assign(this, { files, calls });
    const tab = (name, ...label) =>
      h("button.tab", { onclick: () => this.#choose(name) }, ...label);
    this.count = h("span.count");
    this.tabs = { activity: tab("activity", "Activity"), files: tab("files", "Files", this.count) };
    this.views = { activity: this.#activityView(), files: this.#filesView() };
    this.node = h(
      "aside.panel",
      { "aria-label": "Activity and files" },
      h("header", Object.values(this.tabs), iconButton("close", "Close panel", onClose, ".last")),
      Object.values(this.views),
    );
  }

  #activityView() {
    const move = (by) => () => this.#showCall(this.calls[this.#index + by]);
    const oninput = () => this.#showCall(this.calls[this.slider.value]);
    this.slider = h("input", { type: "range", min: 0, "aria-label": "Call to show", oninput });
    this.position = h("span.dim");
    this.latest = h("button.link", { onclick: () => this.#showCall(this.calls.at(-1)) }, "Latest");
    this.line = h("div.heading");
    this.stage = h("div.stage");
    this.scrubber = h(
      "footer",
      iconButton("left", "Previous call", move(-1)),
      iconButton("right", "Next call", move(1)),
      this.slider,
      this.position,
      this.latest,
    );
    return h("section.view", this.line, this.stage, this.scrubber);
  }

  #filesView() {
    this.filter = h("input.filter", { placeholder: "Find a file", oninput: () => this.draw() });
    this.listing = h("div.listing");
    this.toolbar = h("div.heading");
    this.preview = h("div.stage.preview");
    return h("section.view", this.filter, this.listing, this.toolbar, this.preview);
  }

  get #index() {
    return (
      this.#pinned ??
      Math.max(
        this.calls.findLastIndex((call) => call.state !== "pending"),
        0,
      )
    );
  }

  #choose(tab, touched = true) {
    this.#tab = tab;
    this.touched ||= touched;
    this.draw();
  }

  /** At the last call it follows the run again. */
  #showCall(call) {
    if (!call) return;
    this.#pinned = call === this.calls.at(-1) ? null : call.index;
    this.#choose("activity");
  }

  showFile(path, touched = true) {
    [this.#path, this.#asSource] = [path, false];
    this.#choose("files", touched);
  }

  followRun() {
    if (!this.touched) this.#choose("activity", false);
  }

  /** Of the files that a request wrote, the one that is most worth a look. */
  showResult(paths, mayRunSites = false) {
    const names = paths
      .map((path) => this.files.resolve(path))
      .filter((name) => name && name !== "todo.md");
    const kinds = [mayRunSites && "site", "markdown", "image", "table"].filter(Boolean);
    const best = kinds.flatMap((kind) => names.filter((name) => kindOf(name) === kind))[0];
    if (best && !this.touched) this.showFile(best, false);
  }

  draw() {
    for (const [name, view] of Object.entries(this.views)) {
      view.hidden = name !== this.#tab;
      this.tabs[name].setAttribute("aria-pressed", !view.hidden);
    }
    this.count.textContent = this.files.list.length || "";
    if (this.#tab === "files") this.#drawFiles();
    else this.#drawActivity();
  }

  /** Redrawing would restart a game, and lose a scroll position or a selection. */
  #changed(part, ...state) {
    const before = this.#drawn[part];
    if (before && state.every((value, at) => value === before[at])) return false;
    this.#drawn[part] = state;
    return true;
  }

  #drawActivity() {
    const call = this.calls[this.#index];
    this.scrubber.hidden = this.line.hidden = !call;
    this.latest.hidden = this.#pinned === null;
    this.slider.max = this.calls.length - 1;
    this.slider.value = this.#index;
    this.position.textContent = `${this.#index + 1} of ${this.calls.length}`;
    if (!this.#changed("call", call, call?.state, call?.picture)) return;
    if (!call) return fill(this.stage, h("p.empty", "Commands, code and web pages appear here."));
    fill(this.line, callLine(call, this.files));
    fill(this.stage, call.state === "waiting" ? approvalPreview(call.asked) : callBody(call));
    this.stage.scrollTop = 0;
  }

  #drawFiles() {
    const { list } = this.files;
    const words = this.filter.value.toLowerCase();
    const found = list.filter(({ path }) => path.toLowerCase().includes(words));
    const shown = found.slice(0, MAX_LISTED);
    this.filter.hidden = list.length < 20 && !words;
    if (this.#changed("listing", JSON.stringify(shown), found.length)) {
      const more = found.length - shown.length;
      const rest = more > 0 && h("p.caption", `and ${counted(more, "more file")}`);
      fill(
        this.listing,
        shown.map((file) => this.#entry(file)),
        rest,
      );
    }
    for (const entry of this.listing.querySelectorAll("button")) {
      entry.setAttribute("aria-current", entry.title === this.#path);
    }
    const file = list.find(({ path }) => path === this.#path);
    // A site is also made of the files beside it.
    const parts =
      file && kindOf(file.path) === "site"
        ? list.filter(({ path }) => /\.(m?js|css)$/.test(path))
        : [];
    if (
      this.#changed("file", this.#path, JSON.stringify([file, parts]), this.#asSource, !list.length)
    ) {
      this.#drawPreview(file ?? (this.#path && { path: this.#path, size: 0 }));
    }
  }

  #entry({ path, size }) {
    const onclick = () => this.showFile(path);
    return h(
      "button",
      { onclick, title: path },
      fileIcon(path),
      h("span.gist", path),
      size !== null && h("small", byteSize(size)),
    );
  }

  async #drawPreview(file) {
    const say = (text) => fill(this.preview, h("p.empty", text));
    this.toolbar.hidden = !file;
    if (!file)
      return say(this.files.list.length ? "Choose a file to see it." : "There are no files.");
    const { path } = file;
    const isSite = kindOf(path) === "site" && this.files.siteUrl;
    const hasSource = isSite || ["markdown", "table"].includes(kindOf(path));
    const toggle = () => {
      this.#asSource = !this.#asSource;
      this.#choose("files");
      this.toolbar.querySelector("button").focus();
    };
    const ownTab = isSite && webLink(this.files.siteUrl(path), icon("external"));
    if (ownTab) Object.assign(ownTab, { className: "plain", title: "Open in a new tab" });
    fill(
      this.toolbar,
      h("b.gist", path),
      hasSource &&
        iconButton(
          this.#asSource ? "image" : "code",
          this.#asSource ? "Preview" : "Source",
          toggle,
        ),
      ownTab,
      iconButton("download", "Download", () =>
        this.files.download(path).catch((error) => say(error.message)),
      ),
    );
    const request = this.#drawn.file;
    const content = await this.files
      .preview(file, this.#asSource, (linked) => this.showFile(linked))
      .catch((error) => h("p.empty", error.message));
    if (request === this.#drawn.file) fill(this.preview, content).scrollTop = 0;
  }
}
