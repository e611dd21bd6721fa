import pytest

from tests.support.jobs import build
from tests.tree.peers import Tree, make_job
from tests.tree.running import PROGRAMS


@pytest.fixture
def plant(tmp_path):
    """Makes trees, and ends their processes afterwards."""
    trees = []

    def make(**settings):
        trees.append(Tree(make_job(tmp_path, **settings)))
        return trees[-1]

    yield make
    for tree in trees:
        tree.close()


@pytest.fixture(scope="session")
def until_told(tmp_path_factory):
    return build(PROGRAMS / "until_told.c", tmp_path_factory.mktemp("program"))
