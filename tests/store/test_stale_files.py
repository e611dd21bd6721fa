import errno
import json
from pathlib import Path

import pytest

from onlinetrace import RunFolderError
from onlinetrace.store import folder, format1
from onlinetrace.store.folder import RunFolder

FOLDER = Path(__file__).parent / "format-1"


def go_stale(monkeypatch, times):
    read, failures = folder.open_regular, [OSError(errno.ESTALE, "Stale file handle")] * times

    def read_over_nfs(path):
        if failures:
            raise failures.pop()
        return read(path)

    monkeypatch.setattr(folder, "open_regular", read_over_nfs)


def test_a_file_that_another_host_replaced_is_opened_again(monkeypatch):
    go_stale(monkeypatch, 1)
    assert format1.plain(RunFolder(FOLDER).sites) == json.loads((FOLDER / "sites.json").read_text())


def test_a_file_that_stays_stale_is_an_error(monkeypatch):
    go_stale(monkeypatch, 1000)
    with pytest.raises(RunFolderError, match="Stale file handle"):
        _ = RunFolder(FOLDER).sites
