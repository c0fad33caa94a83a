// One run on screen: heading, conversation and panel. The page and the replay both show this.

import { counted, fill, h, iconButton, oneLine, statusWords } from "./dom.js";
import { Panel } from "./panel.js";
import { Transcript } from "./transcript.js";

const NARROW = matchMedia("(max-width: 860px)");

export class RunView {
  #title = h("h1");
  #facts = h("p.facts");
  #status = h("span.status", { role: "status" });
  #opener = null;

  /** `before` and `after` are controls for the heading, and `dock` goes under the conversation. */
  constructor(files, { before, after, dock, fork }) {
    this.transcript = new Transcript(files, {
      fork,
      openFile: (path) => (this.panel.showFile(path), this.showPanel(true)),
    });
    this.panel = new Panel(files, this.transcript.calls, () => this.showPanel(false));
    this.scroller = h("div.scroller", {
      tabindex: 0,
      role: "region",
      "aria-label": "Conversation",
    });
    this.scroller.append(this.transcript.node);
    this.toggle = iconButton("panel", "Activity and files", () => this.showPanel(!this.#hasPanel));
    const heading = h(
      "header",
      before,
      h("div.titles", this.#title, this.#facts),
      this.#status,
      after,
      this.toggle,
    );
    const onkeydown = (event) => {
      if (event.key === "Escape" && NARROW.matches && this.#hasPanel) this.showPanel(false);
    };
    this.node = h(
      "div.run",
      { onkeydown },
      h("main", heading, this.scroller, dock),
      this.panel.node,
    );
    this.panel.draw();
  }

  get #hasPanel() {
    return this.panel.node.checkVisibility();
  }

  showPanel(shown) {
    if (shown) this.#opener = document.activeElement;
    this.node.dataset.panel = shown ? "open" : "closed";
    if (!shown) (this.#opener ?? this.toggle).focus();
    else if (NARROW.matches) this.panel.tabs.activity.focus();
  }

  add(events) {
    this.transcript.add(events);
    this.panel.draw();
    const { start, steps, usage } = this.transcript;
    if (!start) return;
    const cost =
      usage.cost === null
        ? "cost unknown"
        : `$${usage.cost.toFixed(usage.cost && usage.cost < 1 ? 4 : 2)}`;
    const facts = [start.model, counted(steps, "step"), counted(usage.tokens, "token"), cost];
    fill(this.#facts, facts.filter(Boolean).join(" · "));
    this.#facts.title = `Sandbox: ${start.sandbox}. Network: ${start.network ? "on" : "off"}.`;
  }

  describe(task, status) {
    document.title = `${oneLine(task).slice(0, 60)} · openmanus`;
    fill(this.#title, oneLine(task));
    this.node.dataset.status = status;
    if (this.#status.textContent !== statusWords(status)) {
      fill(this.#status, h(`i.dot.${status}`), h("span", statusWords(status)));
    }
  }
}
