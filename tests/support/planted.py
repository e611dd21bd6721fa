"""Runs tests/answers/programs/planted.c, and knows what is true of each of its shapes on two ranks."""

import json
import re
from typing import NamedTuple

import numpy as np

from tests.support.jobs import CLI, ROOT, run

SOURCE = ROOT / "tests" / "answers" / "programs" / "planted.c"


class Shape(NamedTuple):
    """Milliseconds: the program's arguments, the work of each rank in an iteration, and an iteration."""

    times: tuple
    useful: tuple
    iteration: float
    loss: str

    def efficiency(self):
        return factors(self.useful, self.iteration, self.iteration)


def factors(useful, ideal, length):
    """From each rank's work, the time on an ideal network, and the real time."""
    mean, most = np.mean(useful), max(useful)
    return {
        "parallel": mean / length,
        "load_balance": mean / most,
        "communication": most / length,
        "serialisation": most / ideal,
        "transfer": ideal / length,
    }


SHAPES = {
    "imbalance": Shape((20, 8, 5), (13, 25), 25, "imbalance"),
    "chain": Shape((10,), (10, 10), 20, "serialisation"),
    "late": Shape((20, 5, 5), (20, 10), 25, "imbalance"),
    "polled": Shape((20, 5, 5), (20, 10), 25, "imbalance"),
    "path": Shape((16, 4, 2, 8), (18, 12), 24, "imbalance"),
}


class Timing(NamedTuple):
    """By the program's own clocks: its seconds, each rank's seconds of work, and their share off the CPU."""

    ran: float
    worked: np.ndarray
    off_cpu: float


def timing(output):
    ran, worked, on_cpu = np.array(output.split(), float).reshape(-1, 3).T
    return Timing(ran.max(), worked, max(1 - on_cpu.sum() / worked.sum(), 0))


def own_clock(command, **options):
    """Run a command that ends in the program."""
    return timing(run(command, **options).stdout)


def own_work(stem):
    """From the files of BURSTS: seconds of work by rank, iteration and place in it; how far apart the ranks began."""
    marks = np.array([np.fromfile(f"{stem}-{rank}").reshape(-1, 2, 2) for rank in range(2)]) / 1000
    return np.diff(marks[:, :-1])[..., 0], np.ptp(marks[:, -1, 0, 0])


def ideal_time(name, work):
    """How long that work takes if no MPI call takes any time."""
    if name == "chain":
        return work.sum()
    return work.max(axis=0).sum()


def names_line(place, marker):
    """Whether a place such as `planted.c:36-38` ends just after the line with that "planted:" comment."""
    lines = SOURCE.read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if re.search(rf"/\* planted:.* {marker} ", text))
    match = re.fullmatch(r"planted\.c:(\d+)-(\d+)", place or "")
    return bool(match) and int(match[1]) < line == int(match[2]) - 1


def report_of(folder):
    return json.loads((folder / "report.json").read_text())


def predict(folder, *options):
    return json.loads(run([CLI, "predict", folder, *options, "--json"]).stdout)


def faster_clusters(report, milliseconds, factor):
    """The options that speed up the first bursts of `path` which were planted to take that long."""
    near = [each for each in report["clusters"] if 0.8 < each["mean_duration"] * 1000 / milliseconds < 1.5]
    return [f"--cluster={each['id']}={factor}" for each in near if names_line(each["code"][0], "path")]
