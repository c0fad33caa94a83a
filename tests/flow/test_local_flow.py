import json
import subprocess

from tests.rigs.command import COMMAND
from tests.rigs.local_model import MARKS, SMALL, cached_models  # noqa: F401

pytestmark = MARKS
REQUEST = (
    "Write the numbers 1 to 10 to numbers.txt, one on each line. "
    "Then read numbers.txt and write their sum to total.txt."
)


def test_a_flow_of_several_steps_finishes_on_the_real_model(workspace):
    flags = ["--model", f"local:{SMALL}", "--workspace", workspace, "--json", "-p", REQUEST]
    done = subprocess.run([*COMMAND, "flow", *flags], input="", capture_output=True, text=True)
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr or events[-1]["answer"]
    steps = [event["plan"]["items"] for event in events if event["type"] == "plan_updated"][-1]
    assert sum(step["status"] == "completed" for step in steps) >= 2
    assert (workspace / "numbers.txt").read_text().split() == [str(n) for n in range(1, 11)]
    assert (workspace / "total.txt").read_text().strip() == "55"
