// The start of a replay file, whose run is inside it as JSON.

import { h, icon, themeButton } from "./dom.js";
import { Files } from "./files.js";
import { RunView } from "./run.js";

const recorded = JSON.parse(document.getElementById("run").textContent);

const embedded = new Files(async (path) => {
  const file = recorded.files.find((each) => each.path === path);
  if (file?.content == null) throw new Error(file?.left_out ?? "This file is not in the replay.");
  return new Blob([Uint8Array.from(atob(file.content), (byte) => byte.charCodeAt(0))]);
});
embedded.list = recorded.files;

const replay = new RunView(embedded, {
  before: h("span.logo", icon("logo")),
  after: themeButton(),
});
document.body.append(replay.node);
replay.add(recorded.events);
replay.transcript.settle();
replay.describe(recorded.task, recorded.status);
replay.panel.showResult(recorded.files.filter((file) => file.content).map((file) => file.path));
replay.panel.draw();
