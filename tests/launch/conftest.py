from pathlib import Path

import pytest

from tests.support.jobs import build


@pytest.fixture(scope="session")
def own(tmp_path_factory):
    """programs/own.c, built with the default MPI."""
    return build(Path(__file__).parent / "programs" / "own.c", tmp_path_factory.mktemp("own"))
