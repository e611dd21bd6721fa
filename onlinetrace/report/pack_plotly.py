"""Run by the build: takes plotly.js and its licence from the plotly package, which only the build needs."""

import base64
import sys
import zlib
from importlib.metadata import files
from pathlib import Path


def main(output: Path) -> None:
    by_name = {file.name: file for file in files("plotly") or ()}
    licence = by_name["LICENSE.txt"].read_binary()
    # Every page is a copy of the script, so the licence travels inside it.
    script = b"/*\n" + licence + b"*/\n" + by_name["plotly.min.js"].read_binary()
    (output / "plotly.LICENSE.txt").write_bytes(licence)
    (output / "plotly.packed").write_bytes(base64.b64encode(zlib.compress(script, 9)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
