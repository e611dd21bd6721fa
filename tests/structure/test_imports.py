import sys

from tests.support.jobs import run

LEAN = """
import sys
from onlinetrace.frontend import imports
with imports.lean():
    from onlinetrace.frontend import loop
import numpy as np
from onlinetrace.structure.clustering import ALGORITHMS
cells, density = np.array([[0, 0.0], [0, 0.05], [0, 9], [0, 9.05]]), np.ones(4)
print(len(set(ALGORITHMS["dbscan"](cells, density))), "pandas" in sys.modules)
print(len(set(ALGORITHMS["hdbscan"](cells, density))))
import pandas, scipy.stats, sklearn.metrics
print(scipy.stats.norm.cdf(0), sklearn.metrics.label_ranking_average_precision_score([[1, 0]], [[2, 1]]))
"""


def test_lean_imports_leave_everything_usable():
    assert run([sys.executable, "-c", LEAN]).stdout.split() == ["2", "False", "2", "0.5", "1.0"]
