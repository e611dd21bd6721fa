import tempfile
from pathlib import Path

import pytest

from tests.report.conftest import browser, visit  # noqa: F401


@pytest.fixture
def open_folder():
    """One that any user may write in."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)
