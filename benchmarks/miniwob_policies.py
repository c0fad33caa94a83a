"""One script for each MiniWoB++ task type. They read the tool's text and call its actions."""

import json
import re
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, NamedTuple

STRING = r'"(?:[^"\\]|\\.)*"'


class Control(NamedTuple):
    number: int
    role: str
    name: str
    line: str
    before: str
    """The line above it."""

    @property
    def value(self) -> str:
        return str(json.loads(re.findall(f"value=({STRING})", self.line)[0]))


class Player:
    def __init__(self, browser: Any) -> None:
        self.act = browser
        self.goal = self.lines[0]
        self.quoted = re.findall(r'"([^"]*)"', self.goal)

    @property
    def lines(self) -> list[str]:
        return list(self.act.state.partition("\n\n")[2].splitlines()[:-1])

    def all(self, role: str = ".*", name: str | None = None, hint: str = "") -> list[Control]:
        controls = []
        for before, line in zip(["", *self.lines], self.lines, strict=False):
            if parts := re.match(rf"\[(\d+)\] (\S+)(?: ({STRING}))?", line):
                label = json.loads(parts[3] or '""')
                if re.fullmatch(role, parts[2]) and name in (None, label) and hint in line:
                    controls.append(Control(int(parts[1]), parts[2], label, line, before))
        return controls

    def read(self, pattern: str) -> Any:
        return re.findall(pattern, self.goal)[0]

    def ordinal(self) -> int:
        return int(self.read(r"(\d+)(?:st|nd|rd|th)")) - 1

    async def click(self, control: Control) -> None:
        await self.act("click_element", index=control.number)

    async def press(self, name: str = "Submit") -> None:
        await self.click(self.all(name=name)[-1])

    async def type(self, control: Control, text: object) -> None:
        await self.act("input_text", index=control.number, text=str(text))

    async def answer(self, text: object) -> None:
        await self.type(self.all("textbox|number|date|time")[-1], text)
        await self.press()


Policy = Callable[[Player], Awaitable[None]]
POLICIES: dict[str, Policy] = {}


def plays(*tasks: str) -> Callable[[Policy], Policy]:
    def register(policy: Policy) -> Policy:
        POLICIES.update(dict.fromkeys(tasks, policy))
        return policy

    return register


@plays("click-button", "click-link", "unicode-test")
async def click_quoted(p: Player) -> None:
    await p.press(p.quoted[0])


@plays("click-test", "focus-text")
async def click_the_only_one(p: Player) -> None:
    await p.click(p.all()[0])


@plays("click-test-2", "click-test-transfer", "click-button-sequence")
async def click_named(p: Player) -> None:
    for name in re.findall("ONE|TWO", p.goal):
        await p.press(name)


@plays("click-dialog", "click-dialog-2")
async def dialog(p: Player) -> None:
    await p.press(p.quoted[0].replace("x", "Close"))


@plays("click-checkboxes", "click-checkboxes-large", "click-checkboxes-transfer", "click-option")
async def tick(p: Player) -> None:
    wanted = " ".join(p.lines).partition("Select ")[2].partition(" and click")[0].split(", ")
    for control in p.all("checkbox|radio"):
        if control.name in wanted:
            await p.click(control)
    await p.press()


@plays("choose-list", "click-scroll-list")
async def choose(p: Player) -> None:
    wanted = p.read("Select (.*) from the").replace(", ", "\n")
    await p.act("select_dropdown_option", index=p.all("select")[0].number, text=wanted)
    await p.press()


@plays("click-collapsible", "click-collapsible-nodelay")
async def expand(p: Player) -> None:
    await p.click(p.all("tab")[0])
    await p.press()


@plays("click-tab")
async def tab(p: Player) -> None:
    await p.press(p.read(r"Tab #\d"))


@plays("click-tab-2", "click-tab-2-hard", "click-collapsible-2")
async def link_in_a_section(p: Player) -> None:
    for section in p.all("tab"):
        if not p.all("span", p.quoted[0]):
            await p.click(section)
    await p.click(p.all("span", p.quoted[0])[0])


@plays("click-menu")
async def menu(p: Player) -> None:
    *parents, item = p.read("Select (.*)").split(">")
    for name in parents:
        await p.act("hover", index=p.all("menuitem", name)[-1].number)
    await p.press(item)


@plays("grid-coordinate")
async def grid(p: Player) -> None:
    await p.click(p.all("circle", hint=p.read(r"\(.*\)"))[0])


@plays("focus-text-2")
async def focus(p: Player) -> None:
    await p.click(p.all("textbox")[p.ordinal()])


@plays("enter-text", "enter-text-dynamic", "enter-text-2")
async def enter(p: Player) -> None:
    text = p.quoted[0]
    await p.answer(
        text.upper() if "upper" in p.goal else text.lower() if "lower" in p.goal else text
    )


@plays("enter-date")
async def date(p: Player) -> None:
    await p.answer(datetime.strptime(p.read(r"[\d/]{10}"), "%m/%d/%Y").date())


@plays("enter-time")
async def time(p: Player) -> None:
    await p.answer(f"{datetime.strptime(p.read('Enter (.*M) as'), '%I:%M %p'):%H:%M}")


@plays("choose-date", "choose-date-easy", "choose-date-medium")
async def calendar(p: Player) -> None:
    wanted = datetime.strptime(p.read(r"[\d/]{10}"), "%m/%d/%Y")
    await p.click(p.all("textbox")[0])
    for _ in range(12):
        if f"{wanted:%B %Y}" not in p.act.state:
            await p.press("Prev")
    await p.press(str(wanted.day))
    await p.press()


@plays("enter-password")
async def password(p: Player) -> None:
    for field in p.all("password"):
        await p.type(field, p.quoted[0])
    await p.press()


@plays("login-user")
async def login(p: Player) -> None:
    for field, text in zip(p.all("textbox|password"), p.quoted, strict=True):
        await p.type(field, text)
    await p.press("Login")


@plays("copy-paste", "copy-paste-2")
async def copy(p: Player) -> None:
    sources = p.all("textbox", hint="value=")
    source = sources[p.ordinal() if len(sources) > 1 else 0]
    await p.type(p.all("textbox", hint="answer")[0], source.value)
    await p.press()


@plays("scroll-text")
async def edge_word(p: Player) -> None:
    await p.answer(re.findall(r"\w+", p.all("textbox")[0].value)[-1 if "last" in p.goal else 0])


@plays("find-word")
async def word(p: Player) -> None:
    place = -1 if "last" in p.goal else p.ordinal()
    await p.answer(re.findall(r"\w+", p.lines[1])[place])


@plays("text-transform")
async def transcribe(p: Player) -> None:
    await p.answer(p.lines[1])


@plays("read-table", "read-table-2")
async def table(p: Player) -> None:
    cells = dict(line.split(" | ") for line in p.lines if " | " in line)
    for field in p.all("textbox"):
        key = field.before[:-1] if field.before.endswith(":") else p.read("value of (.*) into")
        await p.type(field, cells[key])
    await p.press()


@plays("simple-arithmetic")
async def arithmetic(p: Player) -> None:
    left, sign, right, _ = p.lines[1].split()
    a, b = int(left), int(right)
    await p.answer({"+": a + b, "-": a - b, "x": a * b}[sign])


@plays("simple-algebra")
async def algebra(p: Player) -> None:
    left, sign, right, _, total = p.lines[1].split()
    factor = 1 if sign == "+" else -1
    if left == "x":
        await p.answer(int(total) - factor * int(right))
    else:
        await p.answer(factor * (int(total) - int(left)))


@plays("guess-number")
async def guess(p: Player) -> None:
    low, high = 0, 9
    for _ in range(4):
        await p.answer(middle := (low + high) // 2)
        if "higher" not in p.act.state and "lower" not in p.act.state:
            return
        low, high = (middle + 1, high) if "higher" in p.act.state else (low, middle - 1)


@plays("odd-or-even")
async def parity(p: Player) -> None:
    for odd, even in zip(p.all(name="Odd"), p.all(name="Even"), strict=True):
        await p.click(odd if int(even.before) % 2 else even)
    await p.press()


@plays("find-greatest")
async def greatest(p: Player) -> None:
    values = []
    for place in range(3):
        await p.click(p.all("div")[place])
        values.append(int(p.all("div")[place].name))
    await p.click(p.all("div")[values.index(max(values))])
    await p.press()


@plays("form-sequence-2")
async def form(p: Player) -> None:
    radio, box = map(int, re.findall(r"(\d)(?:st|nd|rd)", p.goal))
    await p.click(p.all("radio")[radio - 1])
    await p.type(p.all("textbox")[box - 1], p.quoted[0])
    await p.press()


@plays("multi-orderings")
async def movie(p: Player) -> None:
    values = p.read(r"for (.*) movies directed by (.*) from year (\d+)")
    wanted = dict(zip(("Genre", "Director", "Year"), values, strict=True))
    for field in p.all("textbox"):
        await p.type(field, wanted[field.before.split()[0]])
    await p.press()


@plays("use-autocomplete", "use-autocomplete-nodelay")
async def autocomplete(p: Player) -> None:
    start, end = [*p.quoted, ""][:2]
    await p.type(p.all("textbox")[0], start)
    await p.click(next(c for c in p.all() if c.name.startswith(start) and c.name.endswith(end)))
    await p.press()


@plays("use-spinner")
async def spinner(p: Player) -> None:
    wanted = int(p.read(r"-?\d+"))
    for _ in range(abs(wanted)):
        await p.click(p.all("button")[0 if wanted > 0 else 1])
    await p.press()


@plays("use-slider")
async def slider(p: Player) -> None:
    await p.click(p.all(hint="slider-handle")[0])
    distance = int(p.read(r"-?\d+")) - int(p.all(name="Submit")[0].before)
    if distance:
        await p.act("send_keys", keys=("Right " if distance > 0 else "Left ") * abs(distance))
    await p.press()


@plays("drag-box")
async def box(p: Player) -> None:
    await p.act("drag", index=p.all(name="s")[0].number, to_index=p.all(name="L")[0].number)
    await p.press()


@plays("navigate-tree")
async def tree(p: Player) -> None:
    while not p.all(name=p.quoted[0]):
        await p.click(p.all(hint="expandable")[0])
    await p.press(p.quoted[0])


@plays("phone-book")
async def phone_book(p: Player) -> None:
    while p.read("Find (.*) in the") not in p.lines:
        await p.press(">")
    detail = p.read(r"their (\w+)")
    await p.click(next(c for c in p.all() if c.before.lower().startswith(detail)))


@plays("search-engine")
async def search(p: Player) -> None:
    await p.type(p.all("textbox")[0], p.quoted[0])
    await p.press("Search")
    page, place = divmod(p.ordinal(), 3)
    if page:
        await p.press(str(page + 1))
    await p.click(p.all("link")[place])


@plays("email-inbox-delete", "email-inbox-important")
async def inbox(p: Player) -> None:
    sender, icon = p.read(r"email by (\S+) and click the (\w+)")
    await p.act("scroll_to_text", text=sender)
    controls = p.all()
    row = next(place for place, c in enumerate(controls) if c.name.split()[:1] == [sender])
    await p.click(next(c for c in controls[row:] if f"({icon}" in c.line))


@plays("buy-ticket")
async def ticket(p: Player) -> None:
    def measure(offer: Control) -> list[int]:
        source = offer.before if "duration" in p.goal else offer.name
        return [int(number) for number in re.findall(r"\d+", source)]

    best = min if re.search("shortest|cheapest", p.goal) else max
    await p.click(best(p.all("button"), key=measure))
