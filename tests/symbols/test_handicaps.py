"""How a function was built is told from the file alone, without debug information."""

from pathlib import Path

import numpy as np
import pytest

from onlinetrace.symbols.handicaps import handicap_of
from onlinetrace.symbols.names import Namer
from tests.support import jobs

PROGRAMS = Path(__file__).with_name("programs")
SOURCES = {"gcc": "loops.c", "clang": "loops.c", "aarch64-linux-gnu-gcc": "loops.c", "gfortran": "loops.f90"}


def handicap(folder, compiler, *flags):
    library = str(folder / "libloops.so")
    jobs.run([jobs.need(compiler), "-shared", "-fPIC", *flags, "-o", library, PROGRAMS / SOURCES[compiler]])
    namer = Namer()
    namer.read([library])
    module = namer.module(library)
    starts, _ = module.bounds(np.arange(module.text.start, module.text.stop, 4))
    (start,) = (start for start in set(starts.tolist()) if module.function(start) == "smooth")
    return handicap_of(module, "smooth", start)


@pytest.mark.parametrize("compiler", SOURCES)
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-O3", "-Os"])
def test_only_unoptimised_code_is_called_so(tmp_path, compiler, level):
    assert handicap(tmp_path, compiler, level, "-fno-omit-frame-pointer") == (
        "-O0" if level == "-O0" else None
    )


@pytest.mark.parametrize(
    "option", ["-fsanitize=address", "-fsanitize=thread", "-fsanitize=undefined", "--coverage", "-pg"]
)
def test_checks_that_were_left_on_are_named(tmp_path, option):
    assert handicap(tmp_path, "gcc", "-O2", option) == option
