"""Is the advice on real applications what the real fix gives?

Needs Debian's openfoam, openfoam-examples, quantum-espresso and quantum-espresso-data.
"""

from statistics import median

from benchmarks.across_common import Campaign, ask, conclude
from benchmarks.workloads import prepare_pitzdaily
from tests.support.jobs import WORKLOADS, need, run, traced

PAIRS, AIM = 3, 0.05


def commands(scratch):
    """By application and whether it is fixed: the command, and its folder."""
    found = {}
    for fixed, (split, pools) in enumerate([(75, 2), (50, 1)]):
        case = scratch / f"split-{split}"
        found["pitzDaily", fixed] = prepare_pitzdaily(case, split, 300), case
        found["silicon", fixed] = (
            [need("pw.x"), "-nk", pools, "-in", WORKLOADS / "espresso-silicon.in"],
            scratch,
        )
    return dict(sorted(found.items()))


def main():
    campaign = Campaign(__doc__)
    known = commands(campaign.scratch)
    kinds = {f"{name}-{fixed}-{n}": (name, fixed) for n in range(PAIRS) for name, fixed in known}
    for name, output in campaign.missing(kinds):
        command, folder = known[kinds[name]]
        run(traced(2, output, *command), cwd=folder, env={"OMP_NUM_THREADS": "1"})

    checks = {}
    for application in dict(known.keys()):
        rows = []
        for n in range(PAIRS):
            uneven, fixed = (campaign.folder / f"{application}-{each}-{n}" for each in (0, 1))
            report = ask("report", uneven)
            first, balanced = (
                report["verdict"]["losses"][0],
                1 - 1 / ask("predict", uneven, "--balanced")["speedup"],
            )
            rows.append((1 - ask("report", fixed)["elapsed"] / report["elapsed"], first["gain"], balanced))
            print(
                f"{application}, {report['elapsed']:.1f} s: the fix saved {rows[-1][0]:.1%}; the first loss is "
                f"{first['kind']}, with a gain of {first['gain']:.1%}; --balanced saves {balanced:.1%}"
            )
        really, gain, balanced = map(median, zip(*rows, strict=True))
        checks[f"{application}: a gain of {gain:.1%} is near {really:.1%}"] = abs(gain - really) <= AIM
        checks[f"{application}: --balanced, {balanced:.1%}, is near that"] = abs(balanced - really) <= AIM
    conclude(checks)


if __name__ == "__main__":
    main()
