"""Calls the loops over arrays that NumPy cannot express. Their C is in the repository's native/."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onlinetrace.files import built_file


def call(function: str, *arguments: NDArray[Any] | int) -> int:
    """An array is passed as its address, and must have the type that the C declares. An integer has 64 bits."""
    words = [ctypes.c_int64(word) if isinstance(word, int) else _address(word) for word in arguments]
    return int(_function(function)(*words))


def integers(values: ArrayLike) -> NDArray[np.int64]:
    """As C's `const int64_t *`."""
    return np.ascontiguousarray(values, np.int64)


def _address(array: NDArray[Any]) -> ctypes.c_void_p:
    assert array.flags.c_contiguous
    return ctypes.c_void_p(array.ctypes.data)


@cache
def _function(name: str) -> Any:
    function = ctypes.CDLL(str(built_file("libarrayloops.so")))[name]
    function.restype = ctypes.c_int64
    return function
