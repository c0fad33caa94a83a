// Events in, conversation out. Each event touches only its own nodes, however long the run is.

import { approvalPreview, callBody, callLine } from "./calls.js";
import { byteSize, fill, fold, h, icon, oneLine, statusWords } from "./dom.js";
import { fileIcon } from "./files.js";
import { markdown } from "./markdown.js";
import { planParts } from "./plan.js";

/** What these calls say is shown as a question or an answer instead. */
const SPOKEN = ["terminate", "ask_human", "create_chat_completion"];
const STRETCH = 40;
const MAX_CHIPS = 12;
const NO_FILES = { image: (_, alt) => alt, file: (_, label) => label };

/** The part of the conversation that belongs to one agent. */
class Lane {
  calls = new Map();
  plans = new Map();
  step = 0;
  said = "";
  saidNode = null;
  draft = null;
  /** The browser's latest picture, which stays up while the next action runs. */
  screen = null;

  constructor(node) {
    this.node = node;
  }

  /** Nodes go into stretches, and the browser skips the full ones that are out of sight. */
  add(node) {
    const last = this.node.lastChild;
    if (last && last.childElementCount < STRETCH) return last.appendChild(node);
    last?.classList.add("full");
    this.node.append(h("div.stretch", node));
    return node;
  }

  dropDraft() {
    this.draft?.node.remove();
    this.draft = null;
  }
}

export class Transcript {
  node = h("div.transcript");
  /** Every call so far, in order. */
  calls = [];
  plan = null;
  start = null;
  result = null;
  steps = 0;
  usage = { tokens: 0, cost: 0 };
  #lanes = new Map([["", new Lane(this.node)]]);
  #stale = new Set();
  #downloads = new Map();
  #task = null;

  /** `actions` has `openFile(path)` and, in the page, `fork(step)`. */
  constructor(files, actions) {
    Object.assign(this, { files, actions, links: files.links(actions.openFile) });
  }

  add(events) {
    for (const event of events) this[`on_${event.type}`]?.(event, this.#lane(event.source));
    for (const draw of this.#stale) draw();
    this.#stale.clear();
  }

  /** Nothing is under way any more, though after a crash no event says so. */
  settle(cutOff = "unknown") {
    for (const lane of this.#lanes.values()) {
      lane.draft = null;
      for (const call of lane.calls.values()) {
        const state = { running: cutOff, pending: "skipped" }[call.state];
        if (state) this.#change(call, { state });
      }
      if (lane.status === "running") this.#head(lane, "interrupted");
    }
    this.add([]);
  }

  #lane(source = "") {
    if (!this.#lanes.has(source)) {
      const names = source.split("/");
      const label = names.pop();
      const step = this.plan?.items.find((each) => each.id === /step-([^-#]+)/.exec(label)?.[1]);
      const lane = new Lane(h("div.lane"));
      lane.title = step?.text ?? label.replaceAll("-", " ");
      lane.box = this.#lane(names.join("/")).add(h("details.agent", h("summary"), lane.node));
      this.#lanes.set(source, lane);
    }
    return this.#lanes.get(source);
  }

  #head(lane, status) {
    const mark = { running: "spinner", success: "done" }[status] ?? "alert";
    const words = mark === "alert" && statusWords(status);
    lane.status = status;
    fill(lane.box.firstChild, icon(mark), h("b", oneLine(lane.title)), h("span.outcome", words));
    lane.box.open =
      status !== "success" || this.#lanes.size < 8 || lane.box.matches(":focus-within");
  }

  #say(lane, text = "") {
    if (text.trim() && text.trim() !== lane.said) {
      lane.said = text.trim();
      lane.saidNode = lane.add(h("div.said", markdown(text, this.links)));
    }
    return text.trim() ? lane.saidNode : null;
  }

  #hear(text) {
    const root = this.#lane();
    root.said = "";
    return root.add(h("div.user", { dir: "auto" }, text));
  }

  #chips(paths) {
    const names = paths.map((path) => this.files.resolve(path)).filter(Boolean);
    const chip = (name) =>
      h(
        "button.chip",
        { onclick: () => this.actions.openFile(name) },
        fileIcon(name),
        h("span", name),
      );
    const more = names.length > MAX_CHIPS && h("span.dim", `and ${names.length - MAX_CHIPS} more`);
    return h("div.chips", names.slice(0, MAX_CHIPS).map(chip), more);
  }

  #call(lane, id, name, given) {
    const call = { name, given, state: "pending", step: lane.step, index: this.calls.length };
    const { fork } = this.actions;
    const forkButton = () =>
      h("button.link", { onclick: () => fork(call.step) }, icon("fork"), "Fork after this step");
    const summary = h("summary");
    const row = fold(".call", summary, () => [
      call.state === "waiting" ? approvalPreview(call.asked) : callBody(call),
      h("footer", `Step ${call.step}`, fork && forkButton()),
    ]);
    call.draw = () => {
      fill(summary, callLine(call, this.files));
      row.refresh();
    };
    lane.add(row);
    lane.calls.set(id, call);
    this.calls.push(call);
    this.#change(call, {});
    return call;
  }

  #change(call, changes) {
    if (call) this.#stale.add(Object.assign(call, changes).draw);
  }

  on_run_started(event, root) {
    this.settle();
    this.start = event;
    this.result = null;
    this.files.workspace = event.workspace;
    this.#task = event.task;
    root.said = "";
    if (event.task) this.#hear(event.task);
  }

  on_message_queued(event) {
    if (event.source) return;
    if (event.text !== this.#task) this.#hear(event.text);
    this.#task = null;
  }

  on_files_attached(event, lane) {
    lane.add(this.#chips(event.files)).classList.add("attached");
  }

  on_agent_started(event, lane) {
    this.#head(lane, "running");
  }

  on_agent_finished(event, lane) {
    lane.dropDraft();
    if (!/^\W*success\W*$/i.test(event.answer)) this.#say(lane, event.answer);
    this.#head(lane, event.status);
  }

  on_step_started(event, lane) {
    this.steps = lane.step = event.step;
    this.#task = null;
  }

  on_text_delta(event, lane) {
    if (!lane.draft) {
      const draft = { text: "", node: lane.add(h("div.said.draft")) };
      draft.draw = () => fill(draft.node, markdown(draft.text, NO_FILES));
      lane.draft = draft;
    }
    lane.draft.text += event.text;
    this.#stale.add(lane.draft.draw);
  }

  on_model_reply({ message }, lane) {
    this.#stale.delete(lane.draft?.draw);
    lane.dropDraft();
    lane.said = "";
    this.#say(lane, message.content ?? "");
    for (const { id, function: called } of message.tool_calls ?? []) {
      if (SPOKEN.includes(called.name)) lane.calls.delete(id);
      else this.#call(lane, id, called.name, parseArguments(called.arguments));
    }
  }

  on_tool_started(event, lane) {
    if (SPOKEN.includes(event.name)) return;
    const call = lane.calls.get(event.call_id) ?? this.#call(lane, event.call_id, event.name, {});
    if (event.name === "browser_use") call.screenBefore = lane.screen;
    this.#change(call, { state: "running", given: event.arguments, began: event.time });
  }

  on_picture_taken(event, lane) {
    const isBrowsing = (call) =>
      call.state === "running" && call.name === "browser_use" && !call.picture;
    this.#change([...lane.calls.values()].find(isBrowsing), { picture: event.base64_image });
  }

  on_tool_finished({ message, time }, lane) {
    const call = lane.calls.get(message.tool_call_id);
    lane.calls.delete(message.tool_call_id);
    if (message.name === "ask_human" && !message.is_error) this.#hear(message.content);
    if (!call) return;
    const failure =
      { refused: "refused", unknown: "unknown", waiting: "skipped" }[call.state] ?? "failed";
    this.#change(call, {
      state: message.is_error ? failure : "done",
      output: message.content,
      picture: message.base64_image ?? call.picture,
      seconds: time - call.began,
    });
    if (call.name === "browser_use") lane.screen = call.picture;
  }

  on_approval_asked(event, lane) {
    this.#change(lane.calls.get(event.call_id), { state: "waiting", asked: event });
  }

  on_approval_answered(event, lane) {
    this.#change(lane.calls.get(event.call_id), { state: event.approved ? "pending" : "refused" });
  }

  on_question_asked(event) {
    this.#say(this.#lane(), event.question)?.classList.add("question");
  }

  on_plan_updated({ plan, source }, lane) {
    const key = `${plan.id} ${plan.round}`;
    if (!source) this.plan = plan.items.length ? plan : null;
    if (!plan.items.length) return;
    if (!lane.plans.has(key)) {
      const card = { node: lane.add(h("details.plan", { open: true })) };
      card.draw = () => fill(card.node, planParts(card.plan));
      lane.plans.set(key, card);
    }
    this.#change(lane.plans.get(key), { plan });
  }

  on_usage({ usage }) {
    const { tokens, cost } = this.usage;
    this.usage = {
      tokens: tokens + usage.input_tokens + usage.output_tokens,
      cost: cost === null || usage.cost === null ? null : cost + usage.cost,
    };
  }

  on_notice(event, lane) {
    lane.dropDraft(); // a retry streams its text from the start
    lane.add(h(event.level === "warning" ? "p.notice.warning" : "p.notice", event.text));
  }

  on_downloading({ name, done, total }, lane) {
    if (!this.#downloads.has(name)) this.#downloads.set(name, lane.add(h("p.notice")));
    const bar = h("progress", { value: done, max: total });
    fill(this.#downloads.get(name), `${name} `, bar, ` ${byteSize(done)} of ${byteSize(total)}`);
  }

  on_files_restored({ step }, root) {
    const how = step === null ? "as they were before the undo" : `as they were after step ${step}`;
    root.add(h("p.divider", `The files were put back ${how}`));
  }

  on_forked(event, root) {
    this.settle();
    root.add(h("p.divider", `Forked from ${event.parent} after step ${event.step}`));
  }

  on_run_finished(event, root) {
    const isWaiting = event.status === "needs_input";
    this.settle(isWaiting ? "paused" : "unknown");
    this.result = event;
    const wantsApproval = isWaiting && this.calls.some((call) => call.state === "waiting");
    if (!wantsApproval && event.status !== "interrupted") this.#say(root, event.answer);
    if (event.missing_files.length) {
      root.add(h("p.notice.warning", `Claimed, but not there: ${event.missing_files.join(", ")}`));
    }
    if (isWaiting) return;
    if (event.files.length) root.add(this.#chips(event.files));
    const mark = icon(event.status === "success" ? "done" : "alert");
    root.add(h(`p.ending.${event.status}`, mark, statusWords(event.status)));
  }
}

function parseArguments(text) {
  try {
    const given = JSON.parse(text || "{}");
    if (given && typeof given === "object") return given;
  } catch {}
  return { arguments: text };
}
