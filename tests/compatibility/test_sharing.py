"""A released run is read into the model and written again. No field of any of its files may be lost."""

import pytest

from tests.compatibility import reading
from tests.compatibility.reading import stored
from tests.compatibility.released import RELEASED
from tests.compatibility.test_format_1 import holds

RUNS = reading.FOLDERS | {
    name: RELEASED / "00eda40" / name for name in ("run", "run.tar.gz", "redacted.tar.gz")
}


@pytest.mark.parametrize("name", RUNS)
def test_a_copy_with_room_for_all_has_every_stored_field(name, tmp_path):
    reading.printed("share", RUNS[name], "--output", tmp_path / "copy.tgz", "--budget", "10MB")
    for file in "report.json", "detail.json", "sites.json":
        copy, original = stored(tmp_path / "copy.tgz", file), stored(RUNS[name], file)
        # A copy has no writer, and detail.json's format is that of its report.
        lost = [key for key in original.keys() - {"writer", "format"} if not holds(copy[key], original[key])]
        assert lost == []
