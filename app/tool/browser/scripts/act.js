// What an action needs to know about its control. The events themselves come from Playwright.

const SCREEN_OVERLAP = 0.85; // of a step, so that a sticky header hides nothing for good

function aim(element) {
  const reach = () => isDrawn(element, { ignoringOpacity: true }) && hitPoint(element, viewport());
  let point = reach();
  if (!point) {
    element.scrollIntoView({ block: "center", inline: "nearest", behavior: "instant" });
    point = reach();
  }
  const box = element.getBoundingClientRect();
  const isCentre = point && Math.hypot(point.x - box.left - box.width / 2, point.y - box.top - box.height / 2) < 1;
  const neverEnds = (animation) => animation.effect.getComputedTiming().endTime === Infinity;
  const takesText = isField(element) && !isToggle(element) && statedRole(element) !== "button";
  return {
    problem: isDisabled(element) ? "disabled" : point ? null : "covered",
    position: point && !isCentre ? { x: point.x - box.left - element.clientLeft, y: point.y - box.top - element.clientTop } : null,
    // Playwright's own checks never pass for a control that pulses, or for a closed root's slot.
    force: element.getRootNode().mode === "closed" || !!closest(element, (outer) => outer.getAnimations().some(neverEnds)),
    kind: statedRole(element),
    editable: takesText ? !element.readOnly : !!element.isContentEditable,
    multiple: !!element.multiple,
  };
}

// A date or number field silently drops or changes a value that it does not understand.
function accepts(field, text) {
  const trial = field.cloneNode();
  trial.value = text = text.trim();
  if (field.type === "range") return text !== "" && Number(trial.value) === Number(text);
  return field.type === "color" ? trial.value === text.toLowerCase() : !!trial.value === !!text;
}

function options(element) {
  if (element.localName !== "select") return null;
  return [...element.options].map((option) => ({
    text: squeeze(option.label),
    value: option.value,
    selected: option.selected,
    disabled: option.matches(":disabled"),
  }));
}

// Returns how far it moved, or null if there is nothing here that scrolls.
function scroll(element, direction, pixels) {
  const pane = closest(element, scrolls) ?? mainScroller();
  const { above, below, height } = scrollPosition(pane);
  if (!above && !below) return null;
  pane.scrollBy({ top: direction * (pixels || Math.min(height, innerHeight) * SCREEN_OVERLAP), behavior: "instant" });
  return scrollPosition(pane).above - above;
}
