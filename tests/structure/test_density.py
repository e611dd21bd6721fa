import sys

import numpy as np
import pytest

from onlinetrace.online.features import FEATURES
from onlinetrace.structure.density import ALGORITHMS, APART, CELL
from tests.support.jobs import run


@pytest.mark.parametrize("metrics", [1, 2, 3])
def test_the_grid_gives_the_labels_of_scikit_learns_dbscan(metrics):
    groups = noise = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        count, width = random.integers(1, 300), int(400 ** (1 / metrics)) + 5
        places = np.column_stack(
            [random.integers(3, size=count), random.integers(-width, 0, (count, metrics))]
        )
        cells = random.permutation(np.unique(places, axis=0)) * [APART, *[CELL] * metrics]
        density = random.exponential(random.uniform(0.02, 0.5), len(cells))
        labels = ALGORITHMS["grid"](cells, density)
        assert labels.tolist() == ALGORITHMS["dbscan"](cells, density).tolist()
        groups, noise = groups + labels.max() + 1, noise + np.count_nonzero(labels < 0)
    assert groups > 40 and noise > 40


def test_the_front_end_starts_without_the_costly_libraries():
    roots = ", ".join(f"{package}.root" for package in FEATURES)
    code = f"import sys, onlinetrace.online.controller, {roots}; print(*sys.modules)"
    loaded = run([sys.executable, "-c", code]).stdout.split()
    assert "numpy" in loaded and not {"sklearn", "pandas", "scipy.stats"} & set(loaded)
