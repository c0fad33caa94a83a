"""Milliseconds on a usual input and on ten times that: `python -m benchmarks.scale [NAME ...]`."""

import argparse
from functools import partial
from statistics import median

from benchmarks.scale import features, interfaces, past_runs

INTERFACES = (interfaces.library, interfaces.command, interfaces.mcp, interfaces.http)
ROWS = {
    feature.__name__: (partial(interfaces.seconds, feature), size)
    for feature, size in features.USUAL_SIZES.items()
} | {name: (partial(past_runs.seconds, name), past_runs.USUAL_SIZE) for name in past_runs.ACTIONS}


def cell(seconds, size, interface, rounds):
    samples = [[seconds(each, interface) for each in (size, 10 * size)] for _ in range(rounds)]
    if None in samples[0]:
        return "-"
    return " / ".join(f"{median(times) * 1000:,.0f}" for times in zip(*samples, strict=True))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ROWS))
parser.add_argument("--rounds", type=int, default=1)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(ROWS):
    parser.error(f"unknown: {', '.join(unknown)}")
print(f"{'ms, usual / tenfold':24}" + "".join(f"{each.__name__:>16}" for each in INTERFACES))
for name in arguments.names or ROWS:
    seconds, size = ROWS[name]
    row = "".join(f"{cell(seconds, size, each, arguments.rounds):>16}" for each in INTERFACES)
    print(f"{f'{name} ({size:,})':24}{row}", flush=True)
