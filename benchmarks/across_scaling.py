"""Does `scaling` recover the serial tenth of a program that is paced by the clock?"""

from benchmarks.across_common import PROGRAMS, Campaign, ask, conclude
from tests.support.jobs import build, run, traced


def main():
    campaign = Campaign(__doc__)
    program = build(PROGRAMS / "amdahl.c", campaign.scratch)
    for ranks, output in campaign.missing(["1", "2", "4", "8"]):
        run(traced(int(ranks), output, program, 25))
    result = ask("scaling", campaign.folder)
    print("times:", ", ".join(f"{run['elapsed']:.3f} s on {run['ranks']}" for run in result["runs"]))
    low, high = result["fit"]["interval"]
    print(f"{result['kind']}: serial fraction {result['serial_fraction']:.4f} ({low:.4f} to {high:.4f})")
    conclude({"the serial fraction is 0.10 ± 0.02": abs(result["serial_fraction"] - 0.1) <= 0.02})


if __name__ == "__main__":
    main()
