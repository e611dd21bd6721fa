"""What-ifs and the phase model of a program with MPI and OpenCL, against experiments.

    python -m benchmarks.offload

Each figure is the median of interleaved rounds. The device is PoCL, with one thread for each rank.
"""

import json
import statistics
import tempfile
from pathlib import Path

from tests.support import jobs
from tests.support.running import ask, trace

SOURCE = jobs.ROOT / "tests" / "devices" / "programs" / "offload.c"
# Ranks must not yield as they wait. Linux then wakes them late beside PoCL's thread, but only while kernels are long.
ENVIRONMENT = {"POCL_MAX_PTHREAD_COUNT": "1", "OMPI_MCA_mpi_yield_when_idle": "0"}
ROUNDS, STEPS = 3, 400
# Milliseconds: rank 0's kernel, the host's work, and how much longer rank 1's kernel is.
BASE = (24, 16, 12)
CHANGES = {
    "--kind kernel=2": (12, 16, 6),
    "--kind kernel=5": (4.8, 16, 2.4),
    "--compute 2": (24, 8, 12),
    "--balanced": (30, 16, 0),
}


def arguments(kernel: float, host: float, more: float) -> list[float]:
    return [kernel, host, STEPS, more]


def main() -> None:
    errors: dict[str, list[float]] = {name: [] for name in (*CHANGES, "phase model")}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        program = jobs.build(SOURCE, folder, "-DWITH_MPI", "-lOpenCL")

        def untraced(times: tuple[float, float, float]) -> float:
            printed = jobs.run([*jobs.mpirun(2), program, *arguments(*times)], env=ENVIRONMENT).stdout
            return float(json.loads(printed)["loop"])

        for number in range(ROUNDS):
            run, before = (
                trace(folder, program, *arguments(*BASE), name=str(number), env=ENVIRONMENT),
                untraced(BASE),
            )
            errors["phase model"].append(run.report["phase_model"]["error"])
            for flags, times in CHANGES.items():
                predicted, real = (
                    ask("predict", run.folder, *flags.split())["speedup"],
                    before / untraced(times),
                )
                errors[flags].append(predicted / real - 1)
                print(f"{flags}: predicted {predicted:.3f}, real {real:.3f}", flush=True)
    for name, own in errors.items():
        print(f"{name}: {statistics.median(own):+.1%} ({min(own):+.1%} to {max(own):+.1%})")


if __name__ == "__main__":
    main()
