"""What a scripted model does to use each feature, on an input of a given size."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.rigs.flows import role_of
from tests.rigs.model_protocols import Turn
from tests.rigs.model_server import call
from tests.rigs.pdf import pdf_of
from tests.rigs.search_engines import article

END = "The end."
TOOL_SERVER = """
import sys
from mcp.server.mcpserver import MCPServer
server = MCPServer("many", log_level="ERROR")
for number in range(int(sys.argv[1])):
    server.add_tool(lambda text: text, name=f"echo_{number}", description=f"Echo number {number}")
server.run()
"""


@dataclass
class Script:
    setup: list
    """Replies that make the input and load libraries. The clock starts after them."""
    timed: object
    """The replies before the answer, or a function from each request to its reply."""
    agent: str = "manus"

    def reply(self, request, number):
        if number >= len(self.setup) and callable(self.timed):
            return self.timed(request)
        replies = self.setup if callable(self.timed) else self.setup + self.timed
        return replies[number] if number < len(replies) else END


def python(code):
    return call("python_execute", code=code)


def editor(command, path, **arguments):
    return call("str_replace_editor", command=command, path=path, **arguments)


def browser(action, **arguments):
    return call("browser_use", action=action, **arguments)


def sales(rows):
    row = 'f"20{10 + n % 15}-{1 + n % 12:02}-{1 + n % 28:02},Shop {n % 7},{n % 997}.{n % 100}\\n"'
    lines = f"['day,shop,revenue\\n', *({row} for n in range({rows}))]"
    return python(f"open('{rows}.csv', 'w').writelines({lines})")


def publish_articles(site, count, paragraphs):
    text = "In the year {}, the river at mill {} rose by {} cm, and the town built a higher wall."
    hits = [
        (site.page(article(*(text.format(n, mill, n % 97) for n in range(paragraphs)))), "Mill", "")
        for mill in range(count)
    ]
    site.find = lambda query: hits[:1] if query == "first" else hits


def steps(size, site):
    """With its usage given, as counting tokens would take the scripted server longer than us."""
    calls = (python(f"print({n}, 'x' * 500)") for n in range(size))
    return Script([python("1")], [Turn(calls=[each], usage=(1, 1)) for each in calls])


def output(size, site):
    return Script([python("1")], [python(f"for n in range({size}): print(n, 'x' * 90)")])


def shell(size, site):
    return Script([call("bash", command="true")], [call("bash", command=f"seq {size}")])


def text_file(size, site):
    lines = f"f'{{n}}: {{\"x\" * 40}}\\n' for n in range({size})"
    edit = editor("str_replace", "a.txt", old_str=f"\n{size - 1}:", new_str="\nlast:")
    return Script(
        [python(f"open('a.txt', 'w').writelines({lines})")], [editor("view", "a.txt"), edit]
    )


def workbook(size, site):
    frame = f"pandas.DataFrame({{name: range({size}) for name in 'abcde'}})"
    return Script(
        [python(f"import pandas; {frame}.to_excel('a.xlsx')")], [editor("view", "a.xlsx")]
    )


def pdf(size, site):
    url = site.add("/a.pdf", pdf_of(*[f"Page {n}" for n in range(size)]), content_type="text/plain")
    fetch = f"import urllib.request as web; web.urlretrieve({url!r}, 'a.pdf')"
    return Script([python(fetch)], [editor("view", "a.pdf")])


def files(size, site):
    write = f"for n in range({size}): open(f'{{n}}.txt', 'w').write(str(n))"
    return Script([python("1")], [python(write)])


def table(size, site):
    setup = [sales(10), sales(size), call("read_table", path="10.csv")]
    return Script(setup, [call("read_table", path=f"{size}.csv")])


def chart(size, site):
    def draw(rows):
        how = {"x": "day", "y": "revenue", "group": "shop", "period": "month"}
        return call("data_visualization", path=f"{rows}.csv", **how)

    return Script([sales(10), sales(size), draw(10)], [draw(size)])


def page(size, site):
    rows = "".join(f"<tr><td><a href=/{n}>Item {n}</a><td>{n * 7}" for n in range(size))
    return Script(
        [browser("go_to_url", url=site.page("<p>Ready"))],
        [
            browser("go_to_url", url=site.page(f"<table>{rows}</table>")),
            browser("extract_content", goal="item 77"),
        ],
    )


def search(size, site):
    publish_articles(site, 5, size)
    first, second = (call("web_search", query=q, fetch_content=True) for q in ("first", "river"))
    return Script([first], [second])


def research(size, site):
    publish_articles(site, size, 100)

    def reply(request):
        if request.tools:
            asked = call("deep_research", query="Floods?", max_depth=1, results_per_search=size)
            return END if request.turns > 1 else asked
        if quote := re.search(r"In the year \d+, the river at mill \d+ rose", request.text):
            return json.dumps({"findings": [{"quote": quote[0], "claim": "It rose [1]."}]})
        return json.dumps({"queries": ["river"]})

    return Script([call("web_search", query="first", fetch_content=True)], reply)


def answer(size, site):
    return Script([python("1")], ["A line of the answer.\n" * size + END])


def mcp_tools(size, site):
    server = {"command": sys.executable, "args": ["-c", TOOL_SERVER, str(size)]}
    Path(os.environ["OPENMANUS_CONFIG"]).with_name("mcp.json").write_text(
        json.dumps({"mcpServers": {"many": server}})
    )
    use = {"name": f"mcp_many_echo_{size - 1}", "arguments": json.dumps({"text": "hi"})}
    timed = [call("find_tools", query=f"echo {size - 1}"), call("call_tool", **use)]
    return Script([python("1")], timed)


def write_and_end(request, name):
    if request.turns:
        return call("terminate", status="success", answer="Written.")
    return editor("create", name, file_text="done")


def delegate(size, site):
    def reply(request):
        if item := re.search(r"this item only:\n(\d+)", request.text):
            return write_and_end(request, f"{item[1]}.out")
        return END if request.turns > 1 else call("delegate", task="Write.", items=[*range(size)])

    return Script([python("1")], reply)


def flow(size, site):
    names = [f"{number}.out" for number in range(size)]

    def reply(request):
        if (role := role_of([request.text])) in names:
            return write_and_end(request, role)
        planned = call("planning", command="create", steps=names)
        return {"plan": planned, "review": "continue", "report": END}[role]

    return Script([], reply, agent="flow")


USUAL_SIZES = {
    steps: 30,
    output: 10_000,
    shell: 100_000,
    text_file: 20_000,
    workbook: 2_000,
    pdf: 30,
    files: 300,
    table: 20_000,
    chart: 20_000,
    page: 500,
    search: 100,
    research: 2,
    answer: 500,
    mcp_tools: 50,
    delegate: 20,
    flow: 5,
}
