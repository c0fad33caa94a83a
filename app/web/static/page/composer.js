// The box that the user types in, with its attachments.

import { byteSize, fill, h, icon, iconButton } from "../view/dom.js";
import { fileIcon } from "../view/files.js";

const MAX_FILES = 100;
/** By run, so that looking at another one loses nothing that was typed. */
const drafts = new Map();

export class Composer {
  /** While this is set, a message may be empty. */
  mayBeEmpty = false;
  #chips = h("div.chips");
  #error = h("p.error", { role: "alert" });
  #busy = false;

  /** `send(text, files)` may throw: the message is then shown, and the draft is kept. */
  constructor(key, { send, limitMb, controls }) {
    if (!drafts.has(key)) drafts.set(key, { text: "", files: [] });
    Object.assign(this, { send, limitMb, draft: drafts.get(key) });
    this.input = h("textarea", {
      rows: 1,
      dir: "auto",
      "aria-label": "Message",
      oninput: () => (this.draft.text = this.input.value),
      onkeydown: (event) => this.#onKey(event),
      onpaste: (event) => {
        // Cells that are copied from a spreadsheet come with a picture of themselves.
        if (!event.clipboardData.getData("text")) this.attach(event.clipboardData.files);
      },
    });
    this.input.value = this.draft.text;
    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.onchange = () => (this.attach(picker.files), (picker.value = ""));
    const buttons = h(
      "div.buttons",
      iconButton("clip", "Attach files", () => picker.click()),
      controls,
      iconButton("send", "Send", () => this.submit(), ".send"),
    );
    this.node = h("div", this.#error, h("div.composer", this.#chips, this.input, buttons, picker));
    this.#drawChips();
  }

  #onKey(event) {
    // An input method's Enter picks a word. Safari has ended the composition by then, but says 229.
    const isComposing = event.isComposing || event.keyCode === 229;
    const hasKeyboard = !matchMedia("(pointer: coarse)").matches || event.ctrlKey || event.metaKey;
    if (event.key === "Enter" && !event.shiftKey && !isComposing && hasKeyboard) {
      event.preventDefault();
      this.submit();
    }
  }

  attach(files) {
    const all = [...this.draft.files, ...files];
    const size = all.reduce((sum, file) => sum + file.size, 0);
    if (size > this.limitMb * 1e6) {
      return this.complain(
        `That is ${byteSize(size)}, and a message can carry ${this.limitMb} MB.`,
      );
    }
    if (all.length > MAX_FILES) return this.complain(`A message can carry ${MAX_FILES} files.`);
    this.draft.files = all;
    this.complain("");
    this.#drawChips();
    this.input.focus();
  }

  #drawChips() {
    const chip = (file) => {
      const onclick = () => {
        this.draft.files = this.draft.files.filter((each) => each !== file);
        this.attach([]);
      };
      const attributes = { onclick, "aria-label": `Remove ${file.name}` };
      return h("button.chip", attributes, fileIcon(file.name), h("span", file.name), icon("close"));
    };
    fill(this.#chips, this.draft.files.map(chip));
  }

  complain(text) {
    this.#error.textContent = text;
  }

  /** `send` stands in for the usual one, as when the words go with an approval. */
  async submit(send = null) {
    const { text, files } = this.draft;
    if (this.#busy) return;
    if (!text.trim() && !send && !this.mayBeEmpty) {
      return this.complain(files.length ? "Say what to do with the files." : "");
    }
    this.#busy = true;
    try {
      await (send ?? this.send)(text.trim() || null, files);
      const typedSince = this.draft.text.startsWith(text)
        ? this.draft.text.slice(text.length)
        : this.draft.text;
      this.draft.text = this.input.value = typedSince;
      if (!send) this.draft.files = this.draft.files.filter((file) => !files.includes(file));
      this.attach([]);
    } catch (error) {
      this.complain(error.message);
    } finally {
      this.#busy = false;
    }
  }
}
