from functools import partial

import pytest

from tests.support.simulation import Simulation


@pytest.fixture
def simulate(tmp_path):
    return partial(Simulation, tmp_path)
