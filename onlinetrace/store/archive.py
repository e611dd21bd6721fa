"""A run folder as one .tar.gz. Archives come from other people, so nothing in one is trusted."""

import gzip
import io
import os
import re
import shutil
import tarfile
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO

from onlinetrace.errors import RunFolderError
from onlinetrace.files import open_regular
from onlinetrace.store import layout, limits
from onlinetrace.units import format_size

SUFFIXES = (".tar.gz", ".tgz")
MOST_UNPACKED = 1_000_000_000
MOST_MEMBERS = 100_000

_TOP = "run"  # the folder that `tar` unpacks ours into
_LONGEST_HEADER = 1 << 20  # and the most that is read at once
_REPORTS = {layout.REPORT, layout.compressed(layout.REPORT)}
_SMALL_FILES = {*layout.JSON_FILES, *map(layout.compressed, layout.JSON_FILES), layout.CONFIG}
_TRACE_FILE = re.compile(r"trace/region-[0-9]{1,9}/([a-z_]{1,32}/)?[0-9]{1,9}-[0-9]{1,9}\.parquet")
_GZIP_MAGIC = b"\x1f\x8b"


def is_archive(path: Path) -> bool:
    """By its content, since mail and browsers rename files."""
    try:
        if not path.is_file():
            return False
        with open_regular(path) as file:
            return path.name.lower().endswith(SUFFIXES) or file.read(2) == _GZIP_MAGIC
    except OSError:
        return path.name.lower().endswith(SUFFIXES)


def may_hold_a_run(path: Path) -> bool:
    """For a search, which must pass other archives quickly. Ours begin with the report."""
    if not path.name.lower().endswith(SUFFIXES) or not os.path.isfile(path):
        return False
    try:
        with open_regular(path) as file, gzip.open(file) as stream:
            return stream.read(100).rstrip(b"\0") == f"{_TOP}/{layout.REPORT}".encode()
    except (OSError, EOFError, zlib.error):
        return True


def pack(files: Mapping[str, bytes]) -> bytes:
    """The headers have no owner and no time, so the same files give the same bytes."""
    packed = io.BytesIO()
    with (
        gzip.GzipFile(filename="", mode="wb", fileobj=packed, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w", format=tarfile.USTAR_FORMAT) as tar,
    ):
        for name, content in files.items():
            member = tarfile.TarInfo(f"{_TOP}/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @cached_property
    def small_files(self) -> dict[str, bytes]:
        """The JSON files and the settings, by name. Reading them checks the whole archive."""
        return {name: b"".join(_blocks(content)) for name, content in self._files() if name in _SMALL_FILES}

    @cached_property
    def unpacked(self) -> Path:
        """A temporary folder with the trace, which lasts as long as this object."""
        _ = self.small_files  # nothing is written before all is checked
        try:
            folder = Path(tempfile.mkdtemp(prefix="onlinetrace-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            for name, content in self._files():
                if name not in _SMALL_FILES:
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with (folder / name).open("wb") as file:
                        file.writelines(_blocks(content))
        except OSError as error:
            raise RunFolderError(
                f"Cannot unpack {self.path}: {error.strerror}. Set TMPDIR to a folder with room."
            ) from None
        return folder

    @cached_property
    def _top(self) -> tuple[str, ...]:
        """The run's folder: the one with a report. An application's files may have the same names as ours."""
        tops = (top for top, name, _ in self._members() if name in _REPORTS)
        if (first := next(tops, None)) is None:
            raise RunFolderError(
                f"{self.path} has no {layout.REPORT}. Give an archive from `onlinetrace share`."
            )
        if any(top != first for top in tops):
            raise _several_runs(self.path)
        return first

    def _files(self) -> Iterator[tuple[str, IO[bytes]]]:
        """Those that belong to the run, by their names in its folder."""
        run_folder, seen = self._top, set()
        for top, name, content in self._members():
            if top == run_folder:
                if name in seen:
                    raise _several_runs(self.path)
                seen.add(name)
                yield name, content

    def _members(self) -> Iterator[tuple[tuple[str, ...], str, IO[bytes]]]:
        """The folder, name and content of each file that is named like one of a run's."""
        try:
            with open_regular(self.path) as file, _Unpacking(self.path, file) as stream:
                with tarfile.open(fileobj=stream, mode="r:") as tar:
                    for count, member in enumerate(iter(tar.next, None), start=1):
                        # tarfile would keep every header, and each may be large.
                        tar.members, tar.pax_headers = [], {}  # type: ignore[attr-defined]
                        top, name = _split(member.name)
                        self._check(member, name, count)
                        if name and (content := tar.extractfile(member)):
                            yield top, name, content
                while stream.read(_LONGEST_HEADER):  # the checksum is at the end
                    pass
        except (tarfile.TarError, ValueError, RecursionError, OverflowError):
            raise _damaged(self.path) from None
        except OSError as error:
            raise RunFolderError(f"Cannot read {self.path}: {error.strerror}.") from None

    def _check(self, member: tarfile.TarInfo, name: str, count: int) -> None:
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts:
            raise _refusal(self.path, f"the path {member.name[:100]!r} leads outside it")
        if not (member.isreg() or member.isdir()) or member.issparse() or member.size < 0:
            raise _refusal(self.path, f"{member.name[:100]!r} is a link or a special file")
        if count > MOST_MEMBERS:
            raise _refusal(self.path, f"it has more than {MOST_MEMBERS:,} files")
        if member.offset_data + member.size > MOST_UNPACKED:
            raise _too_large(self.path)
        if name in _SMALL_FILES and member.size > (room := limits.json_room(self.size)):
            raise _refusal(self.path, f"its {name} is over {format_size(room)}")


class _Unpacking(gzip.GzipFile):
    """Bounds what `tarfile` reads for headers, whose sizes it believes."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        super().__init__(fileobj=file, mode="rb")
        self._path = path

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _LONGEST_HEADER:
            raise _refusal(self._path, f"a header is over {format_size(_LONGEST_HEADER)}")
        if self.tell() > MOST_UNPACKED:
            raise _too_large(self._path)
        try:
            return super().read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _damaged(self._path) from None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return super().seek(offset, whence)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise _damaged(self._path) from None


def _blocks(content: IO[bytes]) -> Iterator[bytes]:
    """A file that ends early is cut short here, and the walk over the members then refuses the archive."""
    try:
        while block := content.read(_LONGEST_HEADER // 2):
            yield block
    except tarfile.ReadError:
        return


def _split(name: str) -> tuple[tuple[str, ...], str]:
    """The run's folder and the file's name within it, which is empty for a file that is no part of a run."""
    parts = PurePosixPath(name).parts
    for depth in (1, 3, 4):
        if (within := "/".join(parts[-depth:])) in _SMALL_FILES or _TRACE_FILE.fullmatch(within):
            return parts[:-depth], within
    return (), ""


def _damaged(path: Path) -> RunFolderError:
    return RunFolderError(f"{path} is damaged, cut short, or not a .tar.gz. Copy it again.")


def _several_runs(path: Path) -> RunFolderError:
    return RunFolderError(f"{path} holds several runs. Unpack it with tar, and give one of its folders.")


def _too_large(path: Path) -> RunFolderError:
    return _refusal(path, f"it unpacks to more than {format_size(MOST_UNPACKED)}")


def _refusal(path: Path, why: str) -> RunFolderError:
    return RunFolderError(f"{path} is refused: {why}. Ask for one made by `onlinetrace share`.")
