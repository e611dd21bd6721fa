"""The real applications that benchmarks run, at a size that the command line can scale."""

import argparse
import subprocess
from pathlib import Path

from tests.support.jobs import WORKLOADS, need

STEPS = {"steady": 10_000, "phases": 5_000, "gromacs": 10_000}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", choices=STEPS)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, help="default: the input's own")
    parser.add_argument("--cells", type=int, default=16, help="the side of LAMMPS's box")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the runs; a later call goes on from what is there"
    )


def application(options: argparse.Namespace, folder: Path, part: float = 1) -> list[str]:
    """The command line, for a `part` of the steps. It must be run in `folder`."""
    steps = str(round(part * (options.steps or STEPS[options.workload])))
    if options.workload != "gromacs":
        sizes = ["-var", "steps", steps, "-var", "cells", str(options.cells)]
        return [need("lmp"), "-in", str(WORKLOADS / f"lammps-{options.workload}.in"), "-log", "none", *sizes]
    if not (folder / "water.tpr").exists():
        subprocess.run(["sh", WORKLOADS / "gromacs-water.sh"], cwd=folder, check=True, capture_output=True)
    return [need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-ntomp", "1", "-nobackup", "-nsteps", steps]
