import pytest

from tests.tree.peers import Tree, make_job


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
