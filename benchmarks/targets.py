"""A figure beside its target, as a line that `python -m benchmarks` collects."""

MET, MISSED = "met     ", "MISSED  "


def judge(label, figure, *, at_most=float("inf"), at_least=0, unit="x"):
    target = f"at least {at_least:g}" if at_least else f"at most {at_most:g}"
    verdict = MET if at_least <= figure <= at_most else MISSED
    print(f"{verdict}{label}: {figure:.3g}{unit} ({target}{unit})", flush=True)
    return verdict == MET
