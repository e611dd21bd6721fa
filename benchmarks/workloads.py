"""The real applications that benchmarks run, at a size that the command line can scale."""

import argparse
import re
import subprocess
from pathlib import Path

from tests.support.jobs import WORKLOADS, need

STEPS = {"steady": 10_000, "phases": 5_000, "gromacs": 10_000, "hpcc": 1000}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", choices=STEPS)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, help="or HPCC's matrix order; default: the input's own")
    parser.add_argument("--cells", type=int, default=16, help="the side of LAMMPS's box")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the runs; a later call goes on from what is there"
    )


def prepare_hpcc(folder: Path, order: int = STEPS["hpcc"]) -> None:
    """Debian's example input, for two ranks."""
    example = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    example = re.sub(r"^\d+( +Ns)", rf"{order}\1", example, flags=re.MULTILINE)
    (folder / "hpccinf.txt").write_text(re.sub(r"^2( +Ps)", r"1\1", example, flags=re.MULTILINE))


def application(options: argparse.Namespace, folder: Path, part: float = 1) -> list[str]:
    """The command line, for a `part` of the steps. It must be run in `folder`."""
    steps = str(round(part * (options.steps or STEPS[options.workload])))
    if options.workload == "hpcc":
        prepare_hpcc(folder, int(steps))
        return [need("hpcc")]
    if options.workload != "gromacs":
        sizes = ["-var", "steps", steps, "-var", "cells", str(options.cells)]
        return [need("lmp"), "-in", str(WORKLOADS / f"lammps-{options.workload}.in"), "-log", "none", *sizes]
    if not (folder / "water.tpr").exists():
        subprocess.run(["sh", WORKLOADS / "gromacs-water.sh"], cwd=folder, check=True, capture_output=True)
    return [need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", "1", "-nobackup", "-nsteps", steps]


def prepare_pitzdaily(folder: Path, first: int, steps: int) -> list[str]:
    """The command line, to be run in the new `folder`. Rank 0 gets `first` per cent of the cells."""
    need("blockMesh")
    folder.mkdir()
    script = ["sh", WORKLOADS / "openfoam-pitzdaily.sh", *map(str, (first, 100 - first, steps))]
    subprocess.run(script, cwd=folder, check=True, capture_output=True)
    return ["env", "WM_PROJECT_DIR=/usr/share/openfoam", need("simpleFoam"), "-parallel"]
