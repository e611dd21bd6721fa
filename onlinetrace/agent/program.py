"""What the application's file tells about tracing it, without running it."""

import contextlib
import mmap
import os
import shutil
import stat
import struct
from dataclasses import dataclass
from pathlib import Path

from onlinetrace.errors import InputError

LAUNCHERS = {"mpirun", "mpiexec", "srun", "orterun", "prterun", "aprun", "jsrun", "ibrun"}
_PT_LOAD, _PT_INTERP = 1, 3


@dataclass(frozen=True)
class Program:
    path: Path
    obstacle: str | None = None  # why the recorder cannot be preloaded into it
    uses_asan: bool = False


def which(name: str, cwd: Path, search_path: str) -> Path | None:
    """Where `execvp` would find `name` in a process with this folder and PATH."""
    folders = os.pathsep.join(str(cwd / folder) for folder in (search_path or os.defpath).split(os.pathsep))
    found = shutil.which(str(cwd / name) if "/" in name else name, path=folders)
    return Path(found) if found else None


def find(command: list[str], cwd: Path, search_path: str) -> Program:
    if not command:
        raise InputError("No program was named. Use: mpirun onlinetrace-run [OPTIONS] PROGRAM [ARGUMENTS]")
    name = command[0]
    if Path(name).name.partition(".")[0] in LAUNCHERS:
        raise InputError(f"{name} goes first: {name} [ITS OPTIONS] onlinetrace-run [OPTIONS] PROGRAM")
    if path := which(name, cwd, search_path):
        return _inspect(path)
    if os.path.isdir(cwd / name):
        raise InputError(f"{name!r} is a folder, not a program.")
    if os.path.exists(cwd / name) and not os.access(cwd / name, os.X_OK):
        interpreter = "python " if name.endswith(".py") else "its interpreter "
        raise InputError(f"{name!r} is not executable. Run `chmod +x` on it, or put {interpreter}before it.")
    if os.path.exists(cwd / name):
        raise InputError(f"{name!r} is not on PATH. For the one in this folder, write ./{name}")
    raise InputError(f"Cannot find the program {name!r} {f'from {cwd}' if '/' in name else 'on PATH'}.")


def _inspect(path: Path) -> Program:
    status = path.stat()
    if (status.st_mode & stat.S_ISUID and status.st_uid != os.getuid()) or (
        status.st_mode & stat.S_ISGID and status.st_gid != os.getgid()
    ):
        return Program(path, "it is setuid or setgid, so the system ignores LD_PRELOAD. Run a plain copy")
    # By hand, because a library for ELF would take longer to import than the rest of the go-ahead.
    with (
        contextlib.suppress(OSError, ValueError, struct.error, OverflowError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image,
    ):
        if image[:6] == b"\x7fELF\x02\x01":
            table, entry_size, count = struct.unpack_from("<Q14xHH", image, 32)
            segments = [struct.unpack_from("<I28xQ", image, table + i * entry_size) for i in range(count)]
            if all(kind != _PT_INTERP for kind, _ in segments):
                return Program(path, "it is statically linked. Link it with a shared MPI library")
            names_end = next((size for kind, size in segments if kind == _PT_LOAD), 0)
            return Program(path, uses_asan=image.find(b"\0libasan.so", 0, names_end) >= 0)
    return Program(path)
