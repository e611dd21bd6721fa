"""Fails if the C modules, or their folders, depend on each other in a circle. A module is x.c with x.h.

One depends on another if it includes its header, or uses a symbol that it defines.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

HERE = Path(__file__).parent


def symbols(source: Path, roots: tuple[Path, ...]) -> tuple[set[str], set[str]]:
    """The global names that a file defines, and those that it needs."""
    with tempfile.NamedTemporaryFile() as compiled:
        search = [f"-iquote{root}" for root in roots]
        subprocess.run(["cc", "-D_GNU_SOURCE", *search, "-c", "-o", compiled.name, source], check=True)
        table = subprocess.check_output(["nm", "--extern-only", compiled.name], text=True)
    listed = [line.split()[-2:] for line in table.splitlines()]
    # A wrapper of the C library stands in for it, and who calls the library does not depend on the wrapper.
    defined = {name for kind, name in listed if kind != "U" and not hasattr(ctypes.CDLL(None), name)}
    return defined, {name for kind, name in listed if kind == "U"}


def needs_of(*roots: Path) -> dict[str, set[str]]:
    """For each of one program's modules, those that it depends on. A name is a path, such as `mpi/comms`."""
    modules = {
        file.resolve(): str(file.relative_to(root).with_suffix(""))
        for root in roots
        for file in sorted(root.rglob("*.[ch]"))
    }
    needs: dict[str, set[str]] = defaultdict(set)
    for file, module in modules.items():
        for header in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            places = ((folder / header).resolve() for folder in (file.parent, *roots))
            needs[module].add(next(modules[place] for place in places if place in modules))
    tables = {module: symbols(file, roots) for file, module in modules.items() if file.suffix == ".c"}
    for module, (_, used) in tables.items():
        needs[module].update(other for other, (defined, _) in tables.items() if used & defined)
    return needs


def circle(*roots: Path) -> list[str]:
    """A circle of modules or of folders, each of which needs the next; empty if there is none."""
    modules = needs_of(*roots)
    folders: dict[str, set[str]] = defaultdict(set)  # a module in no folder stands for itself
    for module, others in modules.items():
        folders[Path(module).parts[0]].update(Path(other).parts[0] for other in others)
    try:
        for needs in modules, folders:
            TopologicalSorter({name: others - {name} for name, others in needs.items()}).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def main() -> None:
    with tempfile.TemporaryDirectory() as generated:
        subprocess.run([sys.executable, HERE / "recorder" / "generate.py", generated], check=True)
        members = circle(HERE / "recorder", Path(generated)) or circle(HERE / "run")
    if members:
        sys.exit(f"These C modules or folders need each other in a circle: {' -> '.join(members)}")


if __name__ == "__main__":
    main()
