"""Names a finished run's code again, from debug files that it did not have."""

import os
import re
from collections.abc import Iterable
from os.path import basename
from pathlib import Path
from typing import Any

from onlinetrace.answers.places import Places
from onlinetrace.answers.update import Answers
from onlinetrace.model.records import Site, StackFrame
from onlinetrace.store import format1
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json
from onlinetrace.symbols.debug_files import build_of, find_builds
from onlinetrace.symbols.module import DEBUG_FOLDER, Module
from onlinetrace.symbols.names import Namer

_ADDRESS = re.compile(r"[^\s(),]+\+0x[0-9a-f]+")


def matching_modules(folder: RunFolder, places: Iterable[Path]) -> dict[str, Module]:
    """By name, the run's modules for which a file of the same build has names."""
    builds = {
        each["path"]: each["build_id"] for each in folder.detail.get("modules") or () if each["build_id"]
    }
    given, modules = find_builds(places, set(builds.values())), {}
    for path, build in builds.items():
        files = [*([Path(path)] if build_of(Path(path)) == build else []), *given.get(build, ())]
        files += [
            each for each in [DEBUG_FOLDER / ".build-id" / build[:2] / f"{build[2:]}.debug"] if each.is_file()
        ]
        # A file of debug information alone has no machine code, which is needed to see through wrappers.
        opened = [Module(str(file)) for file in files]
        if with_names := max(opened, key=lambda each: (each.debug_bytes, each.symbol_count), default=None):
            with_code = next((each for each in opened if each.text), with_names)
            modules[basename(path)] = Module(with_code.path, debug_file=Path(with_names.path))
    return modules


def rename(folder: RunFolder, modules: dict[str, Module]) -> tuple[int, int]:
    """Changes the folder's `sites`, `detail` and `report` in memory. Returns how many sites and functions gained."""
    sites, functions = _sites(folder, modules), _functions(folder, modules)
    names = {old["code"]: new["code"] for old, new in sites} | {
        old: new["name"] for (old, _), new in functions.items()
    }
    for old, new in sites:
        old.update(new)
    places, report = Places(folder.sites), folder.report
    for listed in (
        report.get("functions") or (),
        *(each.get("functions") or () for each in report["clusters"]),
    ):
        for function in listed:
            function.update(functions.get((function["name"], function["module"]), {}))
    for cluster in report["clusters"]:
        cluster["code"] = list(filter(None, [places.burst(int(cluster["previous"]), int(cluster["site"]))]))
    report |= Answers().update(folder, final=True).fields | {"predicted": report.get("predicted")}
    folder.report, folder.manifest = (_replaced(each, names) for each in (report, folder.manifest))
    return len(sites), len(functions)


def _sites(folder: RunFolder, modules: dict[str, Module]) -> list[tuple[Json, Json]]:
    """Each entry that has gained, and its new fields. One with a frame that would lose its name stays as it is."""
    namer, changed = Namer(), []
    # A file that merely has the same name may be of another build.
    namer.modules |= {
        basename(each["path"]): Module(os.devnull) for each in folder.detail["modules"]
    } | modules
    for entry in folder.sites.values():
        frames = entry.get("stack") or ()
        if frames and all(frame["module"] in modules or not frame["function"] for frame in frames):
            stack = dict.fromkeys(
                StackFrame(frame["module"], frame["offset"], frame["own"]) for frame in frames
            )
            if all(frame.offset is not None for frame in stack):
                new = format1.plain(namer.name([Site(0, entry["call"], tuple(stack))])[0])
                changed += [(entry, new)] if _known(new["stack"]) > _known(frames) else []
    return changed


def _functions(folder: RunFolder, modules: dict[str, Module]) -> dict[tuple[str, str], Json]:
    """The new fields of those that have gained, by their old name and their module."""
    changed = {}
    for function in (folder.detail.get("samples") or {}).get("functions", ()):
        if (module := modules.get(function["module"])) and function["extents"]:
            name, file, line = module.frames(module.base + function["busiest"])[-1]
            if _known([{"function": name, "line": line}]) > _known(
                [function | {"function": "+0x" not in function["name"]}]
            ):
                new = changed[function["name"], function["module"]] = {
                    "name": name or function["name"],
                    "file": file,
                    "line": line,
                }
                function.update(new)
    return changed


def _known(frames: Iterable[Json]) -> int:
    return sum(bool(frame["function"]) + bool(frame["line"]) for frame in frames)


def _replaced(value: Any, names: dict[str, str]) -> Any:
    """In text that cannot be worked out again, such as an outlier's or a hang's, addresses give way to names."""
    if isinstance(value, str):
        return _ADDRESS.sub(lambda address: names.get(address[0], address[0]), value)
    if isinstance(value, dict):
        return {key: _replaced(each, names) for key, each in value.items()}
    return [_replaced(each, names) for each in value] if isinstance(value, list) else value
