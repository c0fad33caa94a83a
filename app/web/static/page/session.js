// A run in the page: follows its events, and carries out what the user does with it.

import { approvalPreview } from "../view/calls.js";
import { fill, h, icon, iconButton } from "../view/dom.js";
import { Files } from "../view/files.js";
import { planParts } from "../view/plan.js";
import { RunView } from "../view/run.js";
import { escapePath, get, post, request, stream } from "./api.js";
import { Composer } from "./composer.js";

const RESUMABLE = ["interrupted", "failed", "limit", "stuck"];
const CHANGES_STATUS = ["run_started", "run_finished"];
const CHANGES_FILES = ["snapshot_taken", "run_finished", "files_attached"];
const REST_MILLISECONDS = 2000;
const BY_NAME = new Intl.Collator(undefined, { numeric: true });
const LOCAL = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);

/** Calls of the result never overlap, and one more follows if any came in the meantime. */
function inTurn(work) {
  let [running, next] = [Promise.resolve(), null];
  return () => (next ??= running = running.catch(() => {}).then(() => ((next = null), work())));
}

export class Session {
  #closing = new AbortController();
  #task = null;
  #forkStep = null;
  #drawn = {};
  #wake = () => {};
  #atEnd = true;
  #plan = h("details.plan", { hidden: true });
  #prompt = h("div");
  #connection = h("p.error", { role: "alert" });

  constructor(id, info, menu, onChange) {
    this.path = `/tasks/${encodeURIComponent(id)}`;
    this.onChange = onChange;
    this.files = new Files(async (path) =>
      (await request(`${this.path}/files/${escapePath(path)}`)).blob(),
    );
    const stop = () => this.#attempt(() => this.#post("cancel"));
    this.stop = h("button.button", { onclick: stop, hidden: true }, icon("stop"), "Stop");
    this.composer = new Composer(id, {
      limitMb: info.max_upload_mb,
      controls: this.stop,
      send: (prompt, files) => this.#send(prompt, files),
    });
    const fork = (step) => this.#chooseFork(step);
    this.view = new RunView(this.files, {
      fork,
      before: menu,
      after: [
        iconButton("fork", "Fork", () => fork(this.view.transcript.steps)),
        iconButton("trash", "Delete", () => this.#attempt(() => this.#delete())),
      ],
      dock: h("div.dock", this.#plan, this.#prompt, this.#connection, this.composer.node),
    });
    this.node = this.view.node;
    this.#keepAtEnd();
    this.#follow();
  }

  close() {
    this.#closing.abort();
  }

  get #isActive() {
    return ["queued", "running"].includes(this.#task?.status);
  }

  /** New content scrolls into view, unless the user has gone up or opened something to read. */
  #keepAtEnd() {
    const { scroller, transcript } = this.view;
    let top = 0;
    scroller.addEventListener("scroll", () => {
      const isNearEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 24;
      this.#atEnd = isNearEnd || (this.#atEnd && scroller.scrollTop >= top);
      top = scroller.scrollTop;
    });
    scroller.addEventListener(
      "click",
      (event) => (this.#atEnd &&= !event.target.closest("summary")),
    );
    const observer = new ResizeObserver(
      () => this.#atEnd && (scroller.scrollTop = scroller.scrollHeight),
    );
    observer.observe(transcript.node);
    observer.observe(scroller);
  }

  async #follow() {
    const { signal } = this.#closing;
    let offset = 0;
    for (let isStale = true; !signal.aborted;) {
      try {
        if (isStale) await Promise.all([this.#readTask(), this.#readFiles()]);
        this.#connection.textContent = "";
        for await (const [events, next] of stream(this.path, offset, signal)) {
          [offset, isStale] = [next, true];
          this.#take(events);
        }
        if (isStale || this.#isActive) await this.#comeToRest();
        isStale = false;
      } catch (error) {
        const isFinal = error.status === 404;
        this.#connection.textContent = isFinal ? error.message : `${error.message} Trying again…`;
        if (isFinal) return;
        isStale = true;
      }
      // A terminal or another tab may take the run up again.
      await new Promise((resolve) => setTimeout((this.#wake = resolve), REST_MILLISECONDS));
    }
  }

  #take(events) {
    const has = (types) => events.some((event) => types.includes(event.type));
    this.view.add(events);
    if (this.#isActive) this.view.panel.followRun();
    // If one of these fails, so does the stream, which says so.
    if (has(CHANGES_STATUS)) this.#readTask().catch(() => {});
    if (has(CHANGES_FILES)) this.#readFiles().catch(() => {});
    this.#drawDock();
  }

  async #comeToRest() {
    await Promise.all([this.#readTask(), this.#readFiles()]);
    if (this.#isActive) return;
    const { transcript, panel } = this.view;
    transcript.settle();
    // A site runs in this browser, outside the sandbox: without network, only when it is asked for.
    const mayRunSites = LOCAL && transcript.start?.network;
    if (this.#task.status === "success")
      panel.showResult(transcript.result?.files ?? [], mayRunSites);
    panel.draw();
  }

  #readTask = inTurn(async () => {
    const before = this.#task?.status;
    this.#task = await get(this.path, this.#closing.signal);
    this.view.describe(this.#task.prompt, this.#task.status);
    this.#drawDock();
    if (this.#task.status !== before) this.onChange();
  });

  #readFiles = inTurn(async () => {
    const { files, preview_url } = await get(`${this.path}/files`, this.#closing.signal);
    const depth = (file) => file.path.split("/").length;
    this.files.list = files.sort((a, b) => depth(a) - depth(b) || BY_NAME.compare(a.path, b.path));
    this.files.siteUrl = LOCAL ? (path) => preview_url + escapePath(path) : null;
    this.view.panel.draw();
  });

  #drawDock() {
    if (!this.#task) return;
    const { status, approvals } = this.#task;
    const { plan } = this.view.transcript;
    const isForking = this.#forkStep !== null;
    this.stop.hidden = !this.#isActive;
    this.#plan.hidden = !plan || !this.#isActive;
    if (plan && plan !== this.#drawn.plan) fill(this.#plan, planParts(plan, true));
    this.composer.mayBeEmpty = isForking;
    this.composer.input.placeholder = this.#invitation();

    const prompt = JSON.stringify([this.#forkStep, status, approvals]);
    if (prompt !== this.#drawn.prompt) {
      if (isForking) fill(this.#prompt, this.#forkCard());
      else if (approvals.length) fill(this.#prompt, this.#approvalCard(approvals));
      else fill(this.#prompt, RESUMABLE.includes(status) && this.#resumeCard());
    }
    this.#drawn = { plan, prompt };
  }

  #invitation() {
    if (this.#forkStep !== null) return "What should the new run do differently?";
    if (this.#task.status === "queued") return "Waiting for its turn";
    if (this.#isActive) return "Steer it: your words are read at the next step";
    if (this.#task.approvals.length) return "Add a reason, or say what to do instead";
    return this.#task.status === "needs_input" ? "Your answer" : "Ask for more";
  }

  #approvalCard(approvals) {
    const decide = (approved) => ({
      onclick: () => this.composer.submit((prompt) => this.#post("approval", { approved, prompt })),
    });
    const all = approvals.length > 1 ? ` all ${approvals.length}` : "";
    return h(
      "section.card.approval",
      { "aria-label": "Approval" },
      h(
        "div.asked",
        approvals.map((asked) => [h("b", `Allow ${asked.name}?`), approvalPreview(asked)]),
      ),
      h(
        "div.buttons",
        h("button.button", decide(false), `Refuse${all}`),
        h("button.button.primary", decide(true), `Allow${all}`),
      ),
    );
  }

  #resumeCard() {
    const onclick = () => this.composer.submit((prompt) => this.#post("messages", { prompt }));
    const resume = h("button.button.primary", { onclick }, icon("play"), "Resume");
    return h("div.card", h("span", "It can go on from where it stopped."), resume);
  }

  #forkCard() {
    const words = `A new run starts from the conversation and files after step ${this.#forkStep}.`;
    return h(
      "div.card",
      icon("fork"),
      h("span", words),
      iconButton("close", "Do not fork", () => this.#chooseFork(null)),
    );
  }

  #chooseFork(step) {
    this.#forkStep = step;
    this.#drawDock();
    this.composer.input.focus();
  }

  async #send(prompt, files) {
    if (this.#forkStep === null) return this.#post("messages", { prompt }, files);
    if (files.length) throw new Error("Fork first, and then attach the files to a message.");
    location.hash = `run=${(await post(`${this.path}/fork`, { prompt, step: this.#forkStep })).task_id}`;
  }

  async #post(action, fields, files) {
    await post(`${this.path}/${action}`, fields, files);
    this.#atEnd = true;
    this.view.panel.touched = false;
    await this.#readTask().catch(() => {}); // it was sent, whatever becomes of this
    this.#wake();
  }

  async #delete() {
    if (!confirm("Delete this run's conversation and snapshots? Its files stay.")) return;
    await request(this.path, { method: "DELETE" });
    location.hash = "";
  }

  #attempt(action) {
    this.composer.complain("");
    action().catch((error) => this.composer.complain(error.message));
  }
}
