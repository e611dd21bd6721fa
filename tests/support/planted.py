"""Runs tests/insight/programs/planted.c, and knows what is true of each of its shapes on two ranks."""

import json
import re
from typing import NamedTuple

import numpy as np

from tests.support.jobs import CLI, ROOT, run

SOURCE = ROOT / "tests" / "insight" / "programs" / "planted.c"


class Shape(NamedTuple):
    """Milliseconds: the program's arguments, the work of each rank in an iteration, and an iteration."""

    times: tuple
    useful: tuple
    iteration: float
    loss: str

    def efficiency(self):
        mean, most = np.mean(self.useful), max(self.useful)
        exact = {"parallel": mean / self.iteration, "load_balance": mean / most}
        return (
            exact | dict.fromkeys(["communication", "serialisation"], most / self.iteration) | {"transfer": 1}
        )


SHAPES = {
    "imbalance": Shape((20, 8, 5), (13, 25), 25, "imbalance"),
    "chain": Shape((10,), (10, 10), 20, "serialisation"),
    "late": Shape((20, 5, 5), (20, 10), 25, "imbalance"),
    "polled": Shape((20, 5, 5), (20, 10), 25, "imbalance"),
    "path": Shape((16, 4, 2, 8), (18, 12), 24, "imbalance"),
}


def own_clock(command, **options):
    """Run a command that ends in the program. Returns how long that ran, and how long each rank worked."""
    ran, worked = np.array(run(command, **options).stdout.split(), float).reshape(-1, 2).T
    return ran.max(), worked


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
    """The options that speed up the bursts which were planted to take that long."""
    near = [each for each in report["clusters"] if 0.8 < each["mean_duration"] * 1000 / milliseconds < 1.5]
    return [f"--cluster={each['id']}={factor}" for each in near]
