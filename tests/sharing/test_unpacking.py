"""Archives that are not as `share` made them."""

import gc
import gzip
import io
import tarfile
import tempfile

import pytest

import onlinetrace
from onlinetrace.store import archive
from tests.sharing.archives import shared
from tests.support import jobs
from tests.support.running import refusal


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where archives are unpacked."""
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def with_member(folder, output, name, **fields):
    with tarfile.open(output, "w:gz") as tar:
        tar.add(folder, "run")
        member = tarfile.TarInfo(name)
        for field, value in fields.items():
            setattr(member, field, value)
        tar.addfile(member, io.BytesIO(b""))
    return output


@pytest.mark.parametrize(
    ("name", "fields", "said"),
    [
        ("../outside", {}, "leads outside"),
        ("run/trace/../../../outside", {}, "leads outside"),
        ("{}/outside", {}, "leads outside"),
        ("run/trace/region-2", {"type": tarfile.SYMTYPE, "linkname": ".."}, "link or a special file"),
        ("run/log", {"type": tarfile.LNKTYPE, "linkname": "run/sites.json"}, "link or a special file"),
        ("run/log", {"type": tarfile.FIFOTYPE}, "link or a special file"),
        ("run/log", {"pax_headers": {"comment": "x" * 2_000_000}}, "a header is over"),
        ("other/report.json", {}, "several runs"),
        ("run/report.json", {}, "several runs"),
    ],
)
def test_an_unsafe_archive_is_refused_before_anything_is_written(made, tmp_path, scratch, name, fields, said):
    unsafe = with_member(made(), tmp_path / "run.tgz", name.format(tmp_path), **fields)
    with pytest.raises(onlinetrace.RunFolderError, match=said):
        onlinetrace.open(unsafe)
    assert list(scratch.iterdir()) == [] and not (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("name", "size", "said"),
    [("run/log", 10**9 + 1, "unpacks to more than 1 GB"), ("run/detail.json", 10**8 + 1, "is over 20 MB")],
)
def test_one_that_would_unpack_past_the_limit_is_refused_from_its_header(tmp_path, name, size, said):
    member = tarfile.TarInfo(name)
    member.size = size
    (tmp_path / "run.tgz").write_bytes(gzip.compress(member.tobuf() + bytes(2048)))
    assert said in refusal("report", tmp_path / "run.tgz")


@pytest.mark.parametrize(("limit", "value"), [("MOST_MEMBERS", 5), ("MOST_UNPACKED", 200_000)])
def test_many_files_and_what_follows_the_last_count_too(made, tmp_path, monkeypatch, limit, value):
    path = shared(made(), tmp_path / "run.tgz")
    path.write_bytes(path.read_bytes() + gzip.compress(bytes(5_000_000)))
    assert onlinetrace.open(path).report["ranks"] == 4
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(onlinetrace.RunFolderError, match="is refused"):
        onlinetrace.open(path)


def test_any_damage_is_noticed(made, tmp_path):
    whole = shared(made(), tmp_path / "run.tgz").read_bytes()
    places = range(12, len(whole), len(whole) // 20)
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    cut_inside = gzip.compress(gzip.decompress(whole)[:1000])
    for content in [b"", b"text", whole[:-1], cut_inside, *(whole[:at] for at in places), *flipped]:
        (tmp_path / "run.tgz").write_bytes(content)
        with pytest.raises(onlinetrace.RunFolderError, match=r"run\.tgz"):
            onlinetrace.open(tmp_path / "run.tgz")


def test_tar_and_we_read_each_others_archives(made, tmp_path):
    folder, unpacked = made(), tmp_path / "unpacked"
    jobs.run(["tar", "czf", tmp_path / "renamed by mail", "-C", folder, "."])
    unpacked.mkdir()
    jobs.run(["tar", "xf", shared(folder, tmp_path / "run.tgz"), "-C", unpacked])
    for path in tmp_path / "renamed by mail", unpacked / "run":
        assert onlinetrace.open(path).events() == onlinetrace.open(folder).events()


@pytest.mark.parametrize("name", ["config.yaml", "inputs/config.yaml", "run/inputs/sites.json"])
def test_an_applications_file_with_one_of_our_names_is_no_second_run(made, tmp_path, name):
    folder = made()
    opened = onlinetrace.open(with_member(folder, tmp_path / "job.tgz", name))
    assert opened.events() == onlinetrace.open(folder).events()


def test_the_unpacked_trace_goes_with_the_run(made, tmp_path, scratch):
    run = onlinetrace.open(shared(made(), tmp_path / "run.tgz"))
    assert list(scratch.iterdir()) == []
    assert run.events().num_rows and list(scratch.iterdir())
    del run
    gc.collect()
    assert list(scratch.iterdir()) == []
