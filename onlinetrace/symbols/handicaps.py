"""Tells whether a function is slow because of how it was built, or of which library supplies it."""

import re
from functools import lru_cache
from os.path import basename

import numpy as np

from onlinetrace.symbols.module import Module
from onlinetrace.symbols.unoptimised import is_unoptimised

# The compiler's options that slow all code down, each with a symbol that it makes a module use.
_INSTRUMENTED = {
    b"__asan_init": "-fsanitize=address",
    b"__tsan_init": "-fsanitize=thread",
    b"__msan_init": "-fsanitize=memory",
    b"__ubsan_handle_": "-fsanitize=undefined",
    b"__gcov_init": "--coverage",
    b"mcount": "-pg",
    b"_mcount": "-pg",
}
_C_LIBRARY = re.compile(r"libc[-.]")  # it defines `mcount`
_PROFILING = ("mcount", "_mcount", "__mcount_internal")
# By level, since a tuned library gains most on products of matrices. LAPACK gains through the BLAS that it calls.
_BLAS = {
    "blas3": "gemm|symm|hemm|syr2?k|her2?k|trmm|trsm",
    "blas2": "[gs]bmv|gemv|ger[cu]?|symv|hemv|[st]pmv|syr2?|her2?|t[rb][ms]v",
    "blas1": "axpy|dot[cu]?|d?scal|z?nrm2|copy|swap|d?rot|asum|amax",
}
_TUNED_BLAS = (b"gotoblas", b"openblas_", b"scipy_openblas", b"mkl_", b"bli_", b"ATL_", b"armpl", b"nvpl_")


def handicap_of(module: Module, name: str, address: int | None) -> str | None:
    """A compiler's option, `-O0` among them, or a level of the reference BLAS. `address` is one in the function."""
    if _C_LIBRARY.match(basename(module.path)):
        return "-pg" if name in _PROFILING else None
    if option := _instrumentation(module):
        return option
    for level, routines in _BLAS.items():
        if re.fullmatch(f"(cblas_|f2c_)?i?[sdcz]({routines})_?", name):
            return None if any(map(module.mentions, _TUNED_BLAS)) else level
    start, end = (int(bound[0]) for bound in module.bounds(np.array([address or 0])))
    return "-O0" if end and is_unoptimised(module, range(start, end)) else None


@lru_cache(maxsize=256)
def _instrumentation(module: Module) -> str | None:
    """A large library has tens of megabytes of names to search."""
    return next((option for symbol, option in _INSTRUMENTED.items() if module.mentions(symbol)), None)
