"""Finds better names for a finished run's code, in debug files that it did not have."""

import os
from collections.abc import Iterable, Iterator
from os.path import basename
from pathlib import Path

from onlinetrace.model.detail import LoadedModule, SampledFunction
from onlinetrace.model.records import Site, StackFrame
from onlinetrace.model.report import Documents
from onlinetrace.model.site_names import CodeName, SiteName
from onlinetrace.model.work import FunctionName, ParallelRegion
from onlinetrace.sharing.renaming import NewNames
from onlinetrace.symbols.debug_files import build_of, find_builds
from onlinetrace.symbols.module import DEBUG_FOLDER, Module
from onlinetrace.symbols.names import Namer, code_of


def new_names(documents: Documents, places: Iterable[Path]) -> NewNames:
    """`places` are debug files, or folders of them."""
    loaded, samples, openmp = (
        documents.detail.modules or [],
        documents.detail.samples,
        documents.report.openmp,
    )
    modules, namer = _matching_modules(loaded, places), Namer()
    # A file that merely has the same name may be of another build.
    namer.modules |= {basename(module.path): Module(os.devnull) for module in loaded} | modules
    return NewNames(
        {site: new for site, old in documents.sites.items() if (new := _site(old, namer, modules))},
        dict(_functions(samples.functions if samples else [], modules)),
        dict(_parallel_regions(openmp.regions if openmp else [], modules)),
    )


def _matching_modules(loaded: list[LoadedModule], places: Iterable[Path]) -> dict[str, Module]:
    """By name, the run's modules for which a file of the same build has names."""
    builds = {module.path: module.build_id for module in loaded if module.build_id}
    given, modules = find_builds(places, set(builds.values())), {}
    for path, build in builds.items():
        files = [*([Path(path)] if build_of(Path(path)) == build else []), *given.get(build, ())]
        files += filter(Path.is_file, [DEBUG_FOLDER / ".build-id" / build[:2] / f"{build[2:]}.debug"])
        if opened := [Module(str(file)) for file in files]:
            with_names = max(opened, key=lambda module: (module.debug_bytes, module.symbol_count))
            # A file of debug information alone has no machine code, which is needed to see through wrappers.
            with_code = next((module for module in opened if module.text), with_names)
            modules[basename(path)] = Module(with_code.path, debug_file=Path(with_names.path))
    return modules


def _site(old: SiteName, namer: Namer, modules: dict[str, Module]) -> SiteName | None:
    """None if it gains nothing, or if a frame would lose its name."""
    if not old.stack:
        return None
    stack = []
    for frame in old.stack:
        if not frame.module or frame.offset is None or (frame.function and frame.module not in modules):
            return None
        stack.append(StackFrame(frame.module, frame.offset, frame.own))
    new = namer.name([Site(0, old.call or "MPI", tuple(dict.fromkeys(stack)))])[0]
    new.inner_site = old.inner_site
    gain = sum(_known(frame.function, frame.line) for frame in new.stack or ())
    return new if gain > sum(_known(frame.function, frame.line) for frame in old.stack) else None


def _functions(
    functions: list[SampledFunction], modules: dict[str, Module]
) -> Iterator[tuple[tuple[str, str | None], FunctionName]]:
    for old in functions:
        if (module := modules.get(old.module or "")) and old.extents and old.busiest is not None:
            name, file, line = module.frames(module.base + old.busiest)[-1]
            if _known(name, line) > _known(None if "+0x" in old.name else old.name, old.line):
                new = FunctionName(name=name or old.name, module=old.module, file=file, line=line)
                yield (old.name, old.module), new


def _parallel_regions(
    regions: list[ParallelRegion], modules: dict[str, Module]
) -> Iterator[tuple[tuple[str | None, int | None], CodeName]]:
    for old in regions:
        if old.module in modules and old.offset is not None:
            frame = modules[old.module].frames(old.offset)[0]
            if _known(frame.function, frame.line) > _known(old.function, old.line):
                code = code_of(frame, old.module, old.offset)
                new = CodeName(code=code, function=frame.function, file=frame.file, line=frame.line)
                yield (old.module, old.offset), new


def _known(function: str | None, line: int | None) -> int:
    return bool(function) + bool(line)
