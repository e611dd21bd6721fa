from importlib.metadata import files
from pathlib import Path

from tests.support.running import line_with

PROGRAMS = Path(__file__).parent / "programs"


def line(source, comment):
    return line_with(PROGRAMS / source, comment)


def nvtx_flag():
    header = next(file.locate() for file in files("nvidia-nvtx-cu12") if file.match("nvtx3/nvToolsExt.h"))
    return f"-I{header.parents[1]}"
