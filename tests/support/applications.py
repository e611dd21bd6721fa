"""LAMMPS and GROMACS on small inputs, traced, with what their own timers say."""

import re

from tests.support import jobs
from tests.support.running import trace


def lammps(steps, cells=10):
    """The command line."""
    size = ["-var", "steps", steps, "-var", "cells", cells]
    return [jobs.need("lmp"), "-in", jobs.WORKLOADS / "lammps-steady.in", "-log", "none", *size]


def gromacs(folder, steps, ranks, *options, tracer=(), **environment):
    """The report, and the wall time of each row of GROMACS's own table. `tracer` has our options."""
    jobs.need("gmx")
    jobs.run(["sh", jobs.WORKLOADS / "gromacs-water.sh", steps], cwd=folder)
    mdrun = [jobs.need("gmx_mpi"), "mdrun", "-s", "water.tpr", "-notunepme", *options]
    unbound = {"OMPI_MCA_hwloc_base_binding_policy": "none"}
    report = trace(folder, *tracer, *mdrun, ranks=ranks, env=unbound | environment).report
    rows = re.findall(
        r"^ (\S.{20}) [ \d]*?(\d+\.\d+) +\d+\.\d+ +\d+\.\d$", (folder / "md.log").read_text(), re.MULTILINE
    )
    return report, {name.strip(" *"): float(time) for name, time in rows}
