"""What tracing adds to a training step, and what it keeps, beside PyTorch's profiler.

    python -m benchmarks.training

The steps are small, so that the cost of each is large beside the machine's noise. Runs are interleaved. A run's
step is the median of its steps. The mean also has our processes' share, and all of the noise.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import onlinetrace
from tests.support import jobs

PROGRAM = Path(__file__).with_name("programs") / "steps.py"
TORCHRUN = [jobs.BIN / "torchrun", "--standalone", "--nproc-per-node", "2", "--no-python"]
ROUNDS, STEPS = 5, 2000


def run(folder: Path, tool: str) -> dict[str, float]:
    ours = [jobs.RUN, "--output", folder / "run"] * (tool == "onlinetrace")
    printed = jobs.run(
        [*TORCHRUN, *ours, sys.executable, PROGRAM, STEPS, tool], cwd=folder, timeout=900
    ).stdout
    found = json.loads(printed) | {"bytes": jobs.bytes_under(folder)}
    if ours:
        report = onlinetrace.open(folder / "run").report
        cost, elapsed = report["overhead"], report["elapsed"]
        taken = cost["slowdown"] * elapsed - cost["recorder_time"] / report["ranks"]
        found["of_limit"] = taken / (0.75 + cost["limit"] * elapsed)
    return found


def main() -> None:
    results: dict[str, list[dict[str, float]]] = {tool: [] for tool in ("none", "onlinetrace", "profiler")}
    for _ in range(ROUNDS):
        for tool, own in results.items():
            with tempfile.TemporaryDirectory() as folder:
                own.append(run(Path(folder), tool))
            print(tool, own[-1], flush=True)
    for name in ("median", "mean", "whole"):
        plain, ours, theirs = (statistics.median(each[name] for each in own) for own in results.values())
        print(f"{name}: {plain * 1e6:.0f} us a step")
        print(f"  we add {(ours - plain) * 1e6:.0f}, and the profiler {(theirs - plain) * 1e6:.0f}")
    ours, theirs = (
        statistics.median(each["bytes"] for each in results[tool]) for tool in ("onlinetrace", "profiler")
    )
    print(f"bytes: {ours:,.0f} against {theirs:,.0f}, or 1/{theirs / ours:.0f}")
    taken = max(each["of_limit"] for each in results["onlinetrace"])
    print(f"at most {taken:.0%} of the overhead limit was used")


if __name__ == "__main__":
    main()
