// The screens before there is a run: a new task, no model, no token.

import { h, icon } from "../view/dom.js";
import { post, takeToken } from "./api.js";
import { Composer } from "./composer.js";

const IDEAS = [
  [
    "table",
    "Analyse a spreadsheet",
    "Find the main trends in the attached file. Make a chart, and write a short report.",
  ],
  ["play", "Build a game", "Build a snake game in one index.html, played with the arrow keys."],
  [
    "search",
    "Research a topic",
    "Compare heat pumps and gas boilers for a small house. Write a report with sources.",
  ],
];

const screen = (menu, ...parts) => h("main.welcome", h("header", menu), h("div.centre", ...parts));

export function welcome(info, menu) {
  const option = (value) => h("option", { value }, value === "flow" ? "flow (plans first)" : value);
  const agent = h("select", { "aria-label": "Agent" }, info.agents.map(option));
  const composer = new Composer("", {
    limitMb: info.max_upload_mb,
    controls: agent,
    async send(prompt, files) {
      location.hash = `run=${(await post("/tasks", { prompt, agent: agent.value }, files)).task_id}`;
    },
  });
  composer.input.placeholder = "Describe a task, and attach any files that it needs";
  const idea = ([picture, label, text]) => {
    const onclick = () => {
      composer.input.value = composer.draft.text = text;
      composer.input.focus();
    };
    return h("button.chip", { onclick }, icon(picture), label);
  };
  const node = info.problem
    ? screen(
        menu,
        h("h1", "One thing to set up"),
        h("pre.problem", info.problem),
        h(
          "p.caption",
          "Then start ",
          h("code", "openmanus serve"),
          " again. This page will notice.",
        ),
      )
    : screen(
        menu,
        h("h1", "What shall we get done?"),
        composer.node,
        h("div.chips", IDEAS.map(idea)),
        h("p.caption", `${info.model} · sandbox: ${info.sandbox}`),
      );
  document.title = "openmanus";
  return { node, composer };
}

export function locked(retry) {
  const input = h("input.filter", {
    type: "password",
    "aria-label": "Link or token",
    autocomplete: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    takeToken(input.value.trim()) || takeToken(`#token=${input.value.trim()}`);
    retry();
  };
  const node = screen(
    null,
    h("h1", "This tab needs the link"),
    h(
      "p.caption",
      "Open the link that ",
      h("code", "openmanus serve"),
      " printed, or paste it here.",
    ),
    h("form.unlock", { onsubmit }, input, h("button.button.primary", "Open")),
  );
  return { node, composer: { input } };
}
