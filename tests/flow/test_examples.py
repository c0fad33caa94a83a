"""Each example runs as a program, with a scripted model and everything else real."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.rigs.browser import OFFLINE_FLAGS
from tests.rigs.command import ROOT, configure
from tests.rigs.flows import role_of
from tests.rigs.model_server import ModelServer, call

GAME = """<!doctype html><title>Noughts and crosses</title><h1 id="news">X to play</h1>
<script>
const lines = ["012", "345", "678", "036", "147", "258", "048", "246"], squares = [];
let turn = "X";
for (let i = 0; i < 9; i++) {
  const square = squares[i] = document.body.appendChild(document.createElement("button"));
  square.textContent = "square " + i;
  square.onclick = () => {
    square.textContent = turn;
    const won = lines.some(line => [...line].every(j => squares[j].textContent == turn));
    news.textContent = won ? turn + " wins" : (turn = turn == "X" ? "O" : "X") + " to play";
  };
}
</script>"""


def run_example(name, script, config=""):
    with ModelServer(script) as server:
        configure(server, config)
        done = subprocess.run(
            [sys.executable, ROOT / "examples" / f"{name}.py"],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=150,
        )
    assert (done.returncode, done.stderr, server.refused) == (0, "", [])
    return done.stdout


def call_then_quote(first):
    return lambda request: f"It is {request.last.strip()}." if request.turns else first


def test_custom_tool():
    script = call_then_quote(call("days_between", start="2028-02-01", end="2028-03-01"))
    assert run_example("custom_tool", script) == "It is 29.\n"


def test_custom_agent():
    script = call_then_quote(call("python_execute", code="print(sum(map(int, str(2**100))))"))
    output = run_example("custom_agent", script)
    assert output.startswith("python_execute ")
    assert output.endswith("It is 115.\n")


def test_structured_output():
    fields = {"supplier": "Harbour Supplies", "total": 1280.5}
    script = [call("create_chat_completion", **fields, due=due) for due in ("May", "2028-05-03")]
    output = run_example("structured_output", script)
    assert output == "Pay Harbour Supplies 1280.50 by Wednesday 03 May.\n"


def test_flow():
    sources = {
        "primes.py": "print(*(n for n in range(2, 30) if all(n % d for d in range(2, n))))",
        "fib.py": "a, b = 1, 1\nfor _ in range(10):\n    print(a)\n    a, b = b, a + b",
    }
    steps = [{"text": name, "agent": "swe", "depends_on": [], "files": [name]} for name in sources]
    steps.append({"text": "compare", "depends_on": [1, 2], "files": ["both.txt"]})
    compare = (
        "import subprocess, sys\n"
        "run = lambda f: set(map(int, subprocess.check_output([sys.executable, f]).split()))\n"
        "open('both.txt', 'w').write(str(sorted(run('primes.py') & run('fib.py'))))"
    )
    first_turns = {
        name: call("str_replace_editor", command="create", path=name, file_text=source)
        for name, source in sources.items()
    } | {
        "plan": call("planning", command="create", steps=steps),
        "compare": call("python_execute", code=compare),
        "review": "continue",
        "report": "See both.txt.",
    }

    def script(request):
        role = role_of([request.text])
        return call("terminate", status="success") if request.turns else first_turns[role]

    assert "See both.txt.\n\nsuccess" in run_example("flow", script)
    assert next(Path("workspace").glob("*/both.txt")).read_text() == "[2, 3, 5, 13]"


def test_browser_game():
    def script(request):
        if request.turns == 0:
            return call("str_replace_editor", command="create", path="game.html", file_text=GAME)
        if request.turns == 1:
            return call("browser_use", action="go_to_url", url="game.html")
        if request.turns < 7:
            square = [0, 3, 1, 4, 2][request.turns - 2]
            index = re.search(rf"\[(\d+)\][^\[\n]*square {square}", request.text)[1]
            return call("browser_use", action="click_element", index=int(index))
        return "The page showed: " + re.search(r"[XO] (wins|to play)", request.last)[0]

    config = f"[browser]\nheadless = true\nextra_chromium_args = {json.dumps(OFFLINE_FLAGS)}\n"
    answer, path = run_example("browser_game", script, config).splitlines()
    assert answer == "The page showed: X wins"
    assert Path(path).read_text() == GAME
