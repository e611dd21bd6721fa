"""What the application's file tells about tracing it, without running it."""

import contextlib
import mmap
import os
import re
import shutil
import stat
import struct
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from onlinetrace.errors import InputError
from onlinetrace.sources.live.library import recorder_path

LAUNCHERS = {"mpirun", "mpiexec", "srun", "orterun", "prterun", "aprun", "jsrun", "ibrun"}
_PT_LOAD, _PT_INTERP = 1, 3
_LOADER_PATIENCE = 10  # seconds, of the 20 for which a rank waits


@dataclass(frozen=True)
class Program:
    path: Path
    obstacle: str | None = None  # why the recorder cannot be preloaded into it
    refuses_preload: bool = False  # it would not start
    uses_asan: bool = False


def which(name: str, cwd: Path, search_path: str) -> Path | None:
    """Where `execvp` would find `name` in a process with this folder and PATH."""
    folders = os.pathsep.join(str(cwd / folder) for folder in (search_path or os.defpath).split(os.pathsep))
    path = shutil.which(str(cwd / name) if "/" in name else name, path=folders)
    return Path(path) if path else None


def find(command: list[str], cwd: Path, search_path: str) -> Program:
    if not command:
        raise InputError("No program was named. Use: mpirun onlinetrace-run [OPTIONS] PROGRAM [ARGUMENTS]")
    name = command[0]
    if Path(name).name.partition(".")[0] in LAUNCHERS:
        raise InputError(f"{name} goes first: {name} [ITS OPTIONS] onlinetrace-run [OPTIONS] PROGRAM")
    if Path(name).name == "torchrun":
        raise InputError(
            "torchrun goes first: torchrun [ITS OPTIONS] --no-python onlinetrace-run python SCRIPT"
        )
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
    image = _read_image(path)
    if image is None:
        return Program(path)
    if image.loader is None:
        return Program(path, "it is statically linked. Link it with a shared MPI library")
    if complaint := _complaint_of_loader(image):
        why = f"its C library cannot load the recorder ({complaint}). Build onlinetrace against that library"
        return Program(path, why, refuses_preload=True)
    return Program(path, uses_asan=image.uses_asan)


class _Image(NamedTuple):
    path: Path
    loader: str | None
    uses_asan: bool


def _read_image(path: Path, is_interpreter: bool = False) -> _Image | None:
    """The ELF file that runs, which for a script is its interpreter."""
    # By hand, because a library for ELF would take longer to import than the rest of the go-ahead.
    with (
        contextlib.suppress(OSError, ValueError, struct.error, OverflowError),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image,
    ):
        if not is_interpreter and (script := re.match(rb"#![ \t]*(/\S+)", image[:256])):
            return _read_image(Path(os.fsdecode(script[1])), is_interpreter=True)
        if image[:6] == b"\x7fELF\x02\x01":
            table, entry_size, count = struct.unpack_from("<Q14xHH", image, 32)
            segments = [struct.unpack_from("<I4xQ16xQ", image, table + i * entry_size) for i in range(count)]
            loaders = [image[at : at + size - 1] for kind, at, size in segments if kind == _PT_INTERP]
            if is_interpreter and not loaders:  # a static shell can start programs that are not
                return None
            names_end = next((size for kind, _, size in segments if kind == _PT_LOAD), 0)
            uses_asan = image.find(b"\0libasan.so", 0, names_end) >= 0
            return _Image(path, os.fsdecode(loaders[0]) if loaders else None, uses_asan)
    return None


def _complaint_of_loader(image: _Image) -> str | None:
    """A program with a C library of its own does not start if that lacks a symbol of the recorder's.

    Its loader knows best, and can list the program's libraries without running it.
    """
    # onlinetrace-run was built with the recorder and has started, so its loader will do.
    library, ours = recorder_path(), _read_image(Path(sysconfig.get_path("scripts"), "onlinetrace-run"))
    assert image.loader
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        if ours and ours.loader and os.path.samefile(image.loader, ours.loader):
            return None
        said = subprocess.run(
            [image.loader, "--list", image.path],
            cwd=library.parent,  # whose name may have a space, which would split LD_PRELOAD
            env=os.environ | {"LD_PRELOAD": f"./{library.name}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LOADER_PATIENCE,
        )
        for line in os.fsdecode(said.stderr + said.stdout).splitlines():
            if library.name in line and "not found" in line:
                return line.rpartition(": ")[2].partition(" (")[0]
    return None
