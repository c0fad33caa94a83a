// A plan as a checklist.

import { h, icon } from "./dom.js";

const PLAN_MARKS = {
  not_started: ["ring", "to do"],
  in_progress: ["spinner", "under way"],
  completed: ["done", "done"],
  blocked: ["alert", "blocked"],
};

/** The children of a <details>. With `current`, its summary names the step under way. */
export function planParts(plan, current = false) {
  const done = plan.items.filter((step) => step.status === "completed").length;
  const underWay = current && plan.items.find((step) => step.status === "in_progress");
  return [
    h(
      "summary",
      icon("list"),
      h("b", underWay ? underWay.text : plan.title),
      h("progress", { value: done, max: plan.items.length, "aria-label": "Steps done" }),
      h("span.outcome", `${done}/${plan.items.length}`),
    ),
    h("ol", plan.items.map(planStep)),
  ];
}

function planStep(step) {
  const [mark, label] = PLAN_MARKS[step.status];
  return h(
    `li.${step.status}`,
    h("span", { role: "img", "aria-label": label }, icon(mark)),
    h("div", h(step.replaced ? "del" : "span", step.text), step.notes && h("small", step.notes)),
  );
}
