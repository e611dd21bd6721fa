"""Names for call sites: file and line, else the function, else module and offset."""

import re
from collections.abc import Iterable
from os.path import basename
from typing import Any

from onlinetrace.records import Site
from onlinetrace.symbols.module import Frame, Module

# What calls `main` or a thread's first function is not a helper's caller.
_RUNTIME = re.compile(r"lib(c|pthread|gomp|omp|iomp5)[-.]")
_FORTRAN_FILE = re.compile(r".*\.f(or|tn|[0-9]{2})?", re.IGNORECASE)


class Namer:
    """Reads each module once, when a site in it is first seen."""

    def __init__(self) -> None:
        self._modules: dict[str, Module] = {}

    def name(self, sites: Iterable[Site]) -> dict[int, dict[str, Any]]:
        return {site.id: self._describe(site) for site in sites}

    def _describe(self, site: Site) -> dict[str, Any]:
        own, *inlined_into = self._frames(site.module, site.offset, site.python)
        caller = None
        if inlined_into:
            caller = _caller_code(inlined_into[0], site.module, site.offset)
        elif own.function not in ("main", "MAIN__") and not _RUNTIME.match(basename(site.caller_module)):
            frame = self._frames(site.caller_module, site.caller_offset, site.python)[0]
            caller = _caller_code(frame, site.caller_module, site.caller_offset)
        return {
            "code": _code(own, site.module, site.offset),
            "file": own.file,
            "line": own.line,
            "function": own.function,
            "module": basename(site.module) or None,
            "offset": site.offset if site.module and not site.python else None,
            "caller": caller,
        }

    def _frames(self, module: str, offset: int, python: bool) -> list[Frame]:
        if not module:
            return [Frame()]
        if python:
            return [Frame(None, module, offset)]
        if module not in self._modules:
            self._modules[module] = Module(module)
        return self._modules[module].frames(offset)


def _code(frame: Frame, module: str, offset: int) -> str | None:
    if frame.file and frame.line:
        return f"{basename(frame.file)}:{frame.line}"
    return frame.function or (f"{basename(module)}+{offset:#x}" if module else None)


def _caller_code(frame: Frame, module: str, offset: int) -> str | None:
    written_by_compiler = frame.function == "main" and _FORTRAN_FILE.fullmatch(frame.file or "")
    return None if written_by_compiler else _code(frame, module, offset)
