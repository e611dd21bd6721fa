import pytest

from tests.support.simulation import Simulation


@pytest.fixture
def simulate(tmp_path):
    made = []

    def make(scripts, **options):
        made.append(Simulation(tmp_path, scripts, **options))
        return made[-1]

    yield make
    for simulation in made:
        simulation.close()
