"""Fails if the C modules depend on each other in a circle. A module is x.c with x.h.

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


def symbols(source: Path, folders: list[Path]) -> tuple[set[str], set[str]]:
    """The global names that a file defines, and those that it needs."""
    with tempfile.NamedTemporaryFile() as compiled:
        search = [f"-iquote{folder}" for folder in folders]
        subprocess.run(["cc", "-D_GNU_SOURCE", *search, "-c", "-o", compiled.name, source], check=True)
        table = subprocess.check_output(["nm", "--extern-only", compiled.name], text=True)
    listed = [line.split()[-2:] for line in table.splitlines()]
    # A wrapper of the C library stands in for it, and who calls the library does not depend on the wrapper.
    own = {name for kind, name in listed if kind != "U" and not hasattr(ctypes.CDLL(None), name)}
    return own, {name for kind, name in listed if kind == "U"}


def circle(*folders: Path) -> list[str]:
    """A circle among one program's modules, each of which needs the next; empty if there is none."""
    files = sorted(file for folder in folders for file in folder.glob("*.[ch]"))
    needs: dict[str, set[str]] = defaultdict(set)
    for file in files:
        needs[file.stem].update(re.findall(r'^#include "(\w+)\.h"', file.read_text(), re.MULTILINE))
    tables = {file.stem: symbols(file, list(folders)) for file in files if file.suffix == ".c"}
    for module, (_, used) in tables.items():
        needs[module].update(other for other, (defined, _) in tables.items() if used & defined)
    try:
        TopologicalSorter({module: others - {module} for module, others in needs.items()}).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def main() -> None:
    with tempfile.TemporaryDirectory() as generated:
        subprocess.run([sys.executable, HERE / "recorder" / "generate.py", generated], check=True)
        found = circle(HERE / "recorder", Path(generated)) or circle(HERE / "run")
    if found:
        sys.exit(f"These C modules need each other in a circle: {' -> '.join(found)}")


if __name__ == "__main__":
    main()
