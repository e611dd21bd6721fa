"""Opens a run folder or its archive, and checks it. Nothing here imports NumPy, so that `report` answers at once."""

import errno
import gzip
import io
import os
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, TypeVar

from onlinetrace.errors import InputError, RunFolderError
from onlinetrace.files import open_regular
from onlinetrace.model.detail import Detail
from onlinetrace.model.notices import Notice, ReportWarning
from onlinetrace.model.regions import Manifest, Region
from onlinetrace.model.report import Documents, Report
from onlinetrace.model.site_names import SiteNames
from onlinetrace.store import format1, layout, limits
from onlinetrace.store.archive import Archive, is_archive
from onlinetrace.store.memory_note import add_note

T = TypeVar("T")

_MOST_REOPENINGS = 3  # a file is replaced once a window, so even a second is rare
_BLOCK = 1 << 20
# The one warning that a reader adds, and so must have in words without the report's layer.
STALE = "Nothing was recorded after {elapsed:.1f} s: the job or the front-end was killed."


class RunFolder:
    """The JSON files of a run, each read when first used.

    The front-end assigns `report`, `manifest`, `sites` and `detail` instead, to spare reading what it wrote.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if self.path.name in (layout.REPORT, layout.compressed(layout.REPORT), layout.PAGE):
            self.path = self.path.parent
        self.archive = Archive(self.path) if is_archive(self.path) else None

    @property
    def files(self) -> Path:
        """The folder that holds trace/. For an archive that is not `path`, which is the user's name for it."""
        return self.archive.unpacked if self.archive else self.path

    @cached_property
    def report(self) -> Report:
        if not self.archive and not os.path.isdir(self.path):
            raise RunFolderError(
                f"{self.path} is not a folder or a shared archive. Give the one that onlinetrace-run named."
            )
        if not self.archive and not layout.has_report(self.path) and os.access(self.path, os.X_OK):
            raise RunFolderError(
                f"{self.path} has no {layout.REPORT}: it is not a run folder, or its job has not reached "
                "MPI_Init. Give the folder that onlinetrace-run named, or wait for the first window."
            )
        report = self._load(layout.REPORT, format1.read_report)
        # The manifest is written first, so it is right even if the job was killed between the two.
        reported = {(region.id, region.bytes): region for region in report.regions}
        report.regions = [reported.get((region.id, region.bytes), region) for region in self.manifest.regions]
        unchanged = {region.id for region in report.regions if (region.id, region.bytes) in reported}
        report.findings.regions = [figures for figures in report.findings.regions if figures.id in unchanged]
        if report.state == "running":
            _add_age(report)
        if report.state != "finished" and not self.archive and os.path.exists(self.path / layout.MEMORY_NOTE):
            self._load(layout.MEMORY_NOTE, partial(add_note, report))
        return report

    @cached_property
    def manifest(self) -> Manifest:
        return self._load(layout.MANIFEST, format1.read_manifest)

    @cached_property
    def sites(self) -> SiteNames:
        return self._load(layout.SITES, format1.read_sites)

    @cached_property
    def detail(self) -> Detail:
        return self._load(layout.DETAIL, format1.read_detail)

    @property
    def documents(self) -> Documents:
        return Documents(self.report, self.detail, self.sites)

    def region(self, region: int) -> Region:
        regions = {listed.id: listed for listed in self.manifest.regions}
        if region not in regions:
            kept = ", ".join(map(str, regions)) or "none"
            raise InputError(f"{self.path} has no region {region}. Its regions are: {kept}.")
        return regions[region]

    def read(self, name: str) -> bytes:
        """A file other than the trace's, which may be stored compressed."""
        try:
            content = packed = self._stored(name)
        except FileNotFoundError:
            content, packed = None, self._stored(name := layout.compressed(name))
        size = self.archive.size if self.archive else len(packed)
        try:
            if content is None:
                content = _at_most(gzip.GzipFile(fileobj=io.BytesIO(packed)), limits.json_room(size))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _damaged(self.path / name, "it cannot be unpacked") from None
        if excess := limits.json_excess(content, size):
            raise RunFolderError(
                f"{self.path / name} is refused: it {excess}, far beyond what onlinetrace writes. "
                "Ask for the run as it was written."
            )
        return content

    def _stored(self, name: str) -> bytes:
        if not self.archive:
            return _read(self.path / name)
        if name not in self.archive.small_files:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return self.archive.small_files[name]

    def _load(self, name: str, reader: Callable[[bytes], T]) -> T:
        path = self.path / name
        try:
            return reader(self.read(name))
        except OSError as error:
            raise RunFolderError(
                f"Cannot read {path}: {error.strerror}. Copy the whole run folder."
            ) from None
        except ValueError as error:
            raise _damaged(path, str(error)) from None
        except format1.NewerFormatError as error:
            raise RunFolderError(
                f"{self.path} has format {error}, from a newer onlinetrace; this one reads up to "
                f"format {format1.FORMAT}. Upgrade onlinetrace."
            ) from None


def _damaged(path: Path, how: str) -> RunFolderError:
    return RunFolderError(
        f"{path} is damaged: it is not what onlinetrace wrote ({how[:200]}). Copy the folder again."
    )


def _at_most(file: io.BufferedIOBase | BinaryIO, most: int) -> bytes:
    """A little more, if the file is larger. `file.read(most)` would reserve that much for any file."""
    content = io.BytesIO()
    while content.tell() <= most and (block := file.read(_BLOCK)):
        content.write(block)
    return content.getvalue()


def _read(path: Path, reopenings: int = _MOST_REOPENINGS) -> bytes:
    """On NFS, a file that another host replaces goes stale under its reader."""
    try:
        with open_regular(path) as file:
            return _at_most(file, limits.LARGEST_JSON)
    except OSError as error:
        if error.errno != errno.ESTALE or not reopenings:
            raise
    return _read(path, reopenings - 1)


def _is_alive(pid: int) -> bool:
    """A process that was killed and not yet reaped has no command line."""
    try:
        return bool(Path(f"/proc/{pid:d}/cmdline").read_bytes())
    except OSError:
        return False


def _add_age(report: Report) -> None:
    """Or say that the job no longer runs, if its writer has gone or its next report is overdue."""
    writer, age = report.writer, (datetime.now(UTC) - datetime.fromisoformat(report.updated)).total_seconds()
    has_gone = writer and writer.space == layout.process_space() and not _is_alive(writer.pid)
    if not report.shared and (has_gone or age > report.stale_after):
        report.state, figures = "interrupted", {"elapsed": report.elapsed}
        report.warnings.append(
            ReportWarning("stale", STALE.format(**figures), [Notice("stale", figures=figures)])
        )
    else:
        report.age = max(round(age, 1), 0)
