// Which elements are controls, how each is described, and which index it has.

const ROLES = /^(button|link|checkbox|radio|switch|tab|option|menuitem\w*|treeitem|combobox|textbox|searchbox|slider|spinbutton)$/;
const TAG_ROLES = { button: "button", select: "select", textarea: "textbox", summary: "button", canvas: "canvas" };
const INPUT_ROLES = { submit: "button", reset: "button", image: "button", text: "textbox" };
const HAND = /^(pointer|grab|move)$/;
const HANDLERS = ["onclick", "ondblclick", "onmousedown", "onmouseup", "onmouseover", "onmouseenter"];
const CLOCK = /\d+(:\d\d)+|\d+(?= ?((s|secs?|seconds?)\b|秒))/g;
const ROW = /^(tr|li|article|row|listitem)$/;
const ICON_GLYPH = /\p{Co}/gu;
const MAX_VALUE = 1000;
const MAX_INLINE_OPTIONS = 12;

const shorten = (text, limit) => (text.length > limit ? `${text.slice(0, limit)}…` : text);
const quote = (text, limit) => JSON.stringify(shorten(text, limit).toWellFormed());
const isField = (element) => /^(input|select|textarea)$/.test(element.localName);
const isEditor = (element) => element.isContentEditable && !element.parentElement?.isContentEditable;
const isToggle = (element) => element?.localName === "input" && /^(checkbox|radio|file)$/.test(element.type);
const isDisabled = (element) => element.matches(":disabled, [aria-disabled=true]");

function isPassword(element) {
  if (element.localName !== "input") return false;
  const masked = getComputedStyle(element).webkitTextSecurity !== "none";
  if (masked || element.type === "password" || /password/.test(element.autocomplete)) passwordFields.add(element);
  return passwordFields.has(element);
}

// The role that the markup states.
function statedRole(element) {
  const name = element.localName;
  if (name === "input") return isPassword(element) ? "password" : (INPUT_ROLES[element.type] ?? element.type);
  if (name === "select") return "select";
  if (ROLES.test(element.getAttribute("role"))) return element.getAttribute("role");
  if (name === "a" && element.hasAttribute("href")) return "link";
  if (isEditor(element)) return "textbox";
  return Object.hasOwn(TAG_ROLES, name) ? TAG_ROLES[name] : null;
}

const hasHandler = (element) => listening.has(element) || HANDLERS.some((name) => element[name]);
const isList = (element) => /^(ul|ol|table|tbody)$/.test(element?.localName);

// jQuery lets an ancestor listen for all that match a selector, and keeps a record of those.
function isDelegatedTo(element) {
  const record = window.jQuery?._data;
  const matches = ({ selector }) => {
    try {
      return selector && element.matches(selector);
    } catch {
      return false; // jQuery has selectors of its own
    }
  };
  const delegates = (outer) => record(outer, "events")?.click?.some(matches);
  return !!record && !!(delegates(document) || closest(parentOf(element), delegates));
}

// Whether a script or the cursor makes a control of plain markup.
function actsAsControl(element, style, box) {
  if (isPage(element) || isList(element) || element.control) return false;
  const parent = parentOf(element);
  if (HAND.test(style.cursor) && style.cursor !== getComputedStyle(parent).cursor) return true;
  if (box.width * box.height > (screen.width * screen.height) / 4) return false; // it listens for its children
  if (hasHandler(element) || element.getAttribute("draggable") === "true" || isDelegatedTo(element)) return true;
  if (!/^(li|tr)$/.test(element.localName) || !isList(parent)) return false;
  const lists = [parent, parentOf(parent)].filter(isList);
  return lists.some((list) => hasHandler(list) || HAND.test(getComputedStyle(list).cursor));
}

function labelText(label) {
  const own = (node) => {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeType !== Node.ELEMENT_NODE || isField(node) || NEVER_DRAWN.has(node.localName)) return "";
    return [...node.childNodes].map(own).join("");
  };
  return label ? own(label) : "";
}

function nameOf(element, text) {
  const attribute = (name, owner = element) => squeeze(owner?.getAttribute(name));
  const ids = attribute("aria-labelledby").split(" ").filter(Boolean);
  const labels = [...ids.map((id) => element.getRootNode().getElementById(id)), ...(element.labels ?? [])];
  const stated = attribute("aria-label") || squeeze([...new Set(labels)].map(labelText).join(" "));
  if (/[\p{L}\p{N}]/u.test(text) && !stated.includes(text)) return text;
  const isButton = element.localName === "input" && statedRole(element) === "button";
  return (
    stated ||
    (isButton && (attribute("alt") || element.value || element.type)) ||
    attribute("placeholder") ||
    attribute("title") ||
    text ||
    attribute("alt") ||
    attribute("aria-label", element.querySelector("[aria-label]")) ||
    squeeze(element.querySelector("title")?.textContent)
  );
}

// For a control with no words: whatever its markup gives away.
function hintOf(element) {
  if (isField(element)) return element.name || element.id;
  const icon = element.querySelector("img, use, [class]");
  const source = (owner) => (owner?.getAttribute("src") ?? owner?.getAttribute("href"))?.replace(/^data:.*/s, "");
  const hints = [element, icon].flatMap((owner) => [owner?.getAttribute("class"), source(owner)?.split("/").pop()]);
  const colour = element.getAttribute("fill") ?? element.style?.backgroundColor;
  return squeeze([colour, element.id, ...hints].filter(Boolean).join(" "));
}

function valueOf(field) {
  if (field.localName === "select") {
    const texts = (options) => [...options].map((option) => squeeze(option.label));
    const choices = texts(field.options);
    const listed = choices.length > MAX_INLINE_OPTIONS ? choices.length : `[${choices.map((text) => quote(text, 60))}]`;
    return `value=${quote(texts(field.selectedOptions).join(", "), MAX_VALUE)} options=${listed}`;
  }
  if (field.type === "file") return field.files.length && `value=${quote([...field.files].map((file) => file.name).join(", "), MAX_VALUE)}`;
  if (isToggle(field) || statedRole(field) === "button") return "";
  if (isPassword(field)) return field.value && "value=(hidden)";
  const range = field.type === "range" ? ` from ${field.min || 0} to ${field.max || 100}` : "";
  return field.value && `value=${quote(field.value, MAX_VALUE)}${range}`;
}

function statesOf(element) {
  const aria = (name) => element.getAttribute(`aria-${name}`);
  const isOpen = element.localName === "summary" ? String(element.parentElement.open) : aria("expanded");
  const takesKeys = isField(element) || isEditor(element);
  return [
    isField(element) ? valueOf(element) : aria("valuenow") && `value=${quote(aria("valuenow"), 20)}`,
    (element.checked === true || aria("checked") === "true" || aria("pressed") === "true") && "checked",
    aria("selected") === "true" && "selected",
    isOpen === "true" ? "expanded" : isOpen === "false" && "collapsed",
    isDisabled(element) && "disabled",
    element.readOnly && "readonly",
    element.multiple && "multiple",
    takesKeys && element.matches(":focus") && "focused",
    takesKeys && element.matches(":user-invalid") && `invalid=${quote(element.validationMessage, 200)}`,
  ];
}

function describe(element, role, text) {
  const subject = isToggle(element.control) ? element.control : element;
  const name = nameOf(element, isEditor(element) ? "" : squeeze(text.replace(ICON_GLYPH, "")));
  const hint = name ? "" : hintOf(element);
  const typed = isEditor(element) && text && `value=${quote(text, MAX_VALUE)}`;
  const label = name ? quote(name, MAX_VALUE) : hint && `(${shorten(hint, 80)})`;
  return [role, label, typed, ...statesOf(subject)].filter(Boolean).join(" ");
}

const bindings = new Map();
const indexes = new WeakMap();
let nextIndex = 1;

// The record that a control belongs to: a row, or one of several cards of a kind.
function rowOf(element) {
  const isCard = (outer) =>
    !!outer.className && !/^t[dh]$/.test(outer.localName) &&
    [outer.previousElementSibling, outer.nextElementSibling].some((other) => other?.className === outer.className);
  return closest(parentOf(element), (outer) => ROW.test(outer.localName) || ROW.test(outer.getAttribute("role")) || isCard(outer));
}

// A row's text up to its first words. What follows, such as a price or a count, may change.
function headingOf(row, control) {
  const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  let heading = "";
  while (heading.length < 300 && !/\p{L}/u.test(heading) && texts.nextNode()) {
    if (!control.contains(texts.currentNode)) heading += texts.currentNode.data.trim();
  }
  return heading;
}

// Frameworks reuse a node for another control, so what it and its row say is part of what it is.
function identityOf(element, row) {
  const hasOwnContent = isField(element) || isEditor(element) || isFrame(element) || scrolls(element);
  const words = `${hasOwnContent ? "" : element.textContent.slice(0, 300)}\n${row ? headingOf(row, element) : ""}`;
  const value = statedRole(element) === "button" || isToggle(element) ? element.getAttribute("value") : "";
  const attributes = ["aria-label", "href", "name"].map((name) => element.getAttribute(name));
  const text = [words, value, ...attributes].join("\n");
  const inSeconds = (clock) => clock.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
  return { text: text.replace(CLOCK, ""), clocks: (text.match(CLOCK) ?? []).map(inSeconds), at: now() };
}

// A countdown keeps step with the time that has passed. "10:30" turning into "16:00" does not.
function isSame(before, after) {
  const passed = (after.at - before.at) / 1000;
  const keepsStep = (seconds, number) => {
    const change = Math.abs(seconds - before.clocks[number]);
    return change <= 1 || Math.abs(change - passed) <= 2;
  };
  return before.text === after.text && after.clocks.every(keepsStep);
}

function indexOf(element) {
  if (!locate(indexes.get(element))) {
    bindings.delete(indexes.get(element));
    indexes.set(element, nextIndex++);
  }
  const row = rowOf(element);
  const binding = { node: new WeakRef(element), row: row && new WeakRef(row), identity: identityOf(element, row) };
  bindings.set(indexes.get(element), binding);
  return indexes.get(element);
}

function locate(index) {
  const binding = bindings.get(index);
  const element = binding?.node.deref();
  return element?.isConnected && isSame(binding.identity, identityOf(element, binding.row?.deref())) ? element : null;
}
