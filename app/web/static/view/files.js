// A run's files: their paths, and a preview of each kind.

import { codeBlock, delimitedTable } from "./code.js";
import { byteSize, h, icon, lookup } from "./dom.js";
import { markdown } from "./markdown.js";

const MAX_PREVIEW_BYTES = { image: 25e6, other: 2e6 };
const IMAGE_TYPES = lookup({
  ...{ png: "png", jpg: "jpeg", jpeg: "jpeg", gif: "gif" },
  ...{ webp: "webp", avif: "avif", bmp: "bmp", svg: "svg+xml" },
});
const KINDS = lookup({ html: "site", htm: "site", md: "markdown", csv: "table", tsv: "table" });
const KIND_ICONS = { site: "globe", image: "image", table: "table" };

export const extension = (path) => path.split(".").pop().toLowerCase();
export const kindOf = (path) => (IMAGE_TYPES[extension(path)] ? "image" : KINDS[extension(path)]);
export const fileIcon = (path) => icon(KIND_ICONS[kindOf(path)] ?? "file");

/** The page and the replay each supply `read(path)`, which gives a Blob, and set `list`. */
export class Files {
  list = [];
  workspace = "";
  /** Set where sites can run in an origin of their own. */
  siteUrl = null;

  constructor(read) {
    this.read = read;
  }

  /** The path within the workspace, or null if `target` points anywhere else. */
  resolve(target, from = "") {
    const slashed = (path) => path.replaceAll("\\", "/");
    let path = slashed(target).replace(/^(sandbox:|file:\/\/)/, "");
    const root = [slashed(this.workspace), "/workspace"].find((each) =>
      path.startsWith(`${each}/`),
    );
    if (root) path = path.slice(root.length);
    else if (/^([a-z][\w+.-]*:|\/|#)/i.test(path)) return null;
    const parts = root ? [] : from.split("/").slice(0, -1);
    for (const part of path.split("/")) {
      if (part === ".." && !parts.pop()) return null;
      if (!["", ".", ".."].includes(part)) parts.push(part);
    }
    return parts.join("/") || null;
  }

  /** For `markdown`. `open` is called with the path of a link that is clicked. */
  links(open, from = "") {
    const find = (target) => this.resolve(unescaped(target), from);
    return {
      image: (target, alt) => (find(target) ? this.image(find(target), alt) : alt),
      file: (target, label) =>
        find(target) ? h("button.link", { onclick: () => open(find(target)) }, label) : label,
    };
  }

  /** As a data: URL. In a blob: URL, an SVG that is opened in a tab would have our origin. */
  image(path, alt) {
    const node = h("img", { alt: alt || path });
    const reader = new FileReader();
    const missing = () => node.replaceWith(h("span.dim", `(No image: ${path})`));
    const type = `image/${IMAGE_TYPES[extension(path)]}`;
    reader.onload = () => (node.src = reader.result);
    node.onerror = missing;
    this.read(path).then((blob) => reader.readAsDataURL(new Blob([blob], { type })), missing);
    return node;
  }

  async download(path) {
    const bytes = new Blob([await this.read(path)], { type: "application/octet-stream" });
    const href = URL.createObjectURL(bytes);
    h("a", { href, download: path.split("/").pop() }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async preview({ path, size }, asSource, open) {
    const kind = asSource ? null : kindOf(path);
    if (kind === "site" && this.siteUrl) {
      const sandbox = "allow-scripts allow-same-origin allow-forms allow-modals allow-pointer-lock";
      return h("iframe", { sandbox, title: path, src: this.siteUrl(path) });
    }
    if (size > (MAX_PREVIEW_BYTES[kind] ?? MAX_PREVIEW_BYTES.other)) {
      return h("p.empty", `At ${byteSize(size)}, this file is too big to show. Download it.`);
    }
    const blob = await this.read(path);
    if (kind === "image") return h("div.picture", this.image(path));
    const text = await blob.text();
    if (text.includes("\0"))
      return h("p.empty", "This file is not UTF-8 text. Download it to open it.");
    const warning =
      text.includes("\ufffd") && h("p.notice.warning", "Parts of this file are not UTF-8.");
    if (kind === "markdown") return [warning, markdown(text, this.links(open, path))];
    return [warning, kind === "table" ? delimitedTable(text) : codeBlock(text, extension(path))];
  }
}

function unescaped(target) {
  try {
    return decodeURIComponent(target);
  } catch {
    return target;
  }
}
