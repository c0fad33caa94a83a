// One tool call: its line in the conversation, and what it looks like when opened.

import { codeBlock, replacement, terminal } from "./code.js";
import { duration, h, icon, lookup, oneLine } from "./dom.js";
import { extension } from "./files.js";
import { webLink } from "./markdown.js";

const TOOLS = lookup({
  bash: ["terminal", "Shell"],
  python_execute: ["code", "Python"],
  str_replace_editor: ["edit", "Edit"],
  file_saver: ["edit", "Write"],
  browser_use: ["globe", "Browser"],
  web_search: ["search", "Search"],
  google_search: ["search", "Search"],
  deep_research: ["search", "Research"],
  read_table: ["table", "Read table"],
  data_visualization: ["image", "Chart"],
  planning: ["list", "Plan"],
  delegate: ["fork", "Delegate"],
});
const EDITS = lookup({
  view: ["file", "Read"],
  create: ["edit", "Write"],
  undo_edit: ["edit", "Undo"],
});
const CALL_STATES = {
  waiting: "needs approval",
  refused: "refused",
  failed: "failed",
  unknown: "outcome unknown",
  skipped: "not run",
  paused: "paused",
};
/** Most programs begin alike, with imports and the loading of a file. */
const SETS_UP = /^(import |from |\w+ = (\w+\.(read_\w+|load)|open)\(.*\)$)/;

const asText = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

function gistOf({ name, given }) {
  if (name === "python_execute") {
    const lines = asText(given.code).split("\n");
    const telling = lines.filter((line) => line.trim() && !SETS_UP.test(line)).slice(0, 5);
    if (telling[0]?.startsWith("#")) return telling[0].replace(/^# */, "");
    return telling.map((line) => line.trim()).join("; ") || lines.findLast(Boolean) || "";
  }
  if (name === "browser_use") {
    return Object.values(given)
      .map(asText)
      .join(" ")
      .replace(/^\w+/, (action) => action.replaceAll("_", " "));
  }
  const main = given.path ?? given.file_path ?? given.query ?? given.task ?? given.title;
  return main ? asText(main) : Object.values(given).map(asText).join(" ");
}

export function callLine(call, files) {
  const isEdit = call.name === "str_replace_editor" && EDITS[asText(call.given.command)];
  const [picture, label] = isEdit || (TOOLS[call.name] ?? ["tool", call.name]);
  const outcome = CALL_STATES[call.state] ?? (call.seconds >= 0.05 && duration(call.seconds));
  return [
    icon(call.state === "running" ? "spinner" : picture),
    h("b", label),
    h("span.gist", oneLine(gistOf(call).replaceAll(`${files.workspace}/`, ""))),
    h(`span.outcome.${call.state}`, outcome),
  ];
}

export function callBody(call) {
  const { name, given, state } = call;
  const output = call.output?.replace(/^<\/?untrusted_web_text>.*\n?/gm, "");
  const failed = state === "failed";
  if (name === "bash" && given.command) return terminal(asText(given.command), output, failed);
  const picture = call.picture ?? (state === "running" && call.screenBefore);
  const screen = picture && screenOf(picture, /^URL: (.*)/m.exec(output ?? "")?.[1]);
  const isBrowser = name === "browser_use" && screen;
  const printed = output && terminal("", output, failed);
  if (name !== "python_execute" && !failed && printed) printed.classList.add("quiet");
  return [!isBrowser && inputOf(call), screen, printed];
}

function inputOf({ name, given }) {
  const written = given.file_text ?? (name === "file_saver" ? given.content : null);
  if (name === "python_execute" && given.code) return codeBlock(asText(given.code), "python");
  if (written) return codeBlock(asText(written), extension(asText(given.path ?? given.file_path)));
  if (name === "str_replace_editor" && (given.old_str || given.new_str)) {
    return replacement(asText(given.old_str ?? ""), asText(given.new_str ?? ""));
  }
  const pairs = Object.entries(given).map(([key, value]) => [h("dt", key), h("dd", asText(value))]);
  return pairs.length > 0 && h("dl.arguments", pairs);
}

/** A picture is shown only from its own bytes, and never from an address. */
function screenOf(picture, url) {
  if (/^https?:\/\//i.test(picture)) return h("p", webLink(picture, "Image: ", picture));
  const src = picture.startsWith("data:image/") ? picture : `data:image/jpeg;base64,${picture}`;
  return h("figure.screen", url && h("figcaption", url), h("img", { src, alt: url ?? "Picture" }));
}

/** What `approval_asked` says will be run. */
export function approvalPreview({ name, preview }) {
  const language = { python_execute: "python", bash: "bash" }[name];
  return codeBlock(preview, language ?? (/^@@ /m.test(preview) ? "diff" : ""));
}
