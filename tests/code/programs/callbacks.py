"""Python calls native code, which calls Python again: nearly all the time is in `compare`, beneath qsort."""

import ctypes
import time

from mpi4py import MPI


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(first, second):
    return len([number for number in range(20_000) if number % 7]) > 0


def sort():
    ctypes.CDLL(None).qsort((ctypes.c_int * 20)(), 20, 4, compare)


while time.process_time() < 1.5:
    sort()
    MPI.COMM_WORLD.Barrier()
