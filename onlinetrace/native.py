"""Calls the loops over arrays that NumPy cannot express. Their C is in the repository's native/."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onlinetrace.files import built_file


def call(function: str, *arguments: NDArray[Any] | int) -> int:
    """An array is passed as its address, and must have the type that the C declares. Integers have 64 bits."""
    return int(_function(function)(*map(_word, arguments)))


def integers(values: ArrayLike) -> NDArray[np.int64]:
    """As C's `const int64_t *`."""
    return np.ascontiguousarray(values, np.int64)


def _word(argument: NDArray[Any] | int) -> ctypes.c_int64:
    if not isinstance(argument, np.ndarray):
        return ctypes.c_int64(argument)
    assert argument.flags.c_contiguous
    return ctypes.c_int64(argument.ctypes.data)


@cache
def _function(name: str) -> Any:
    function = ctypes.CDLL(str(built_file("libarrayloops.so")))[name]
    function.restype = ctypes.c_int64
    return function
