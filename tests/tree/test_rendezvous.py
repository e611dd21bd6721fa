"""The rendezvous file on file systems that behave as NFS does."""

import os
import tempfile
from pathlib import Path

import pytest

from onlinetrace.tree import rendezvous

TICKET = rendezvous.Ticket(["tcp://127.0.0.1:1"], "public", "secret", 2, None)


@pytest.fixture
def inherited_acl(monkeypatch):
    make, chmod = tempfile.mkstemp, os.fchmod

    def make_shared(**options):
        descriptor, name = make(**options)
        chmod(descriptor, 0o660)
        return descriptor, name

    monkeypatch.setattr(tempfile, "mkstemp", make_shared)


def test_an_inherited_mode_is_taken_back(tmp_path, inherited_acl):
    rendezvous.publish(tmp_path / "file", TICKET)
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600
    assert rendezvous.look_up(tmp_path / "file") == TICKET


def test_the_key_is_not_written_where_others_could_read_it(tmp_path, inherited_acl, monkeypatch):
    monkeypatch.setattr(os, "fchmod", lambda *_: None)
    with pytest.raises(OSError, match="private: its mode is 660"):
        rendezvous.publish(tmp_path / "file", TICKET)
    assert not os.listdir(tmp_path)


def test_a_refusal_is_explained_once(tmp_path, capfd):
    rendezvous.publish(tmp_path / "file", TICKET)
    (tmp_path / "file").chmod(0o640)
    assert [rendezvous.look_up(tmp_path / "file") for _ in range(3)] == [None] * 3
    assert capfd.readouterr().err.count("its mode is 640") == 1


def test_folders_that_were_cached_as_missing_are_found(tmp_path, monkeypatch):
    path = tmp_path / "runs" / "today" / "file"
    rendezvous.publish(path, TICKET)
    missing, real_open = {path, path.parent, path.parent.parent}, os.open

    def open_through_cache(name, flags):
        if missing & {Path(name), *Path(name).parents}:
            raise FileNotFoundError(name)
        missing.difference_update([entry for entry in missing if entry.parent == Path(name)])
        return real_open(name, flags)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", open_through_cache)
        assert rendezvous.look_up(path) == TICKET
