"""The hangs of programs/hangs.c and programs/hangs.py, with their answers."""

from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).parent / "programs"
C_FLAGS = "-rdynamic", "-fopenmp", "-pthread", "-lm"


class Known(NamedTuple):
    """The last rank is the culprit, unless all are alike."""

    way: str
    cause: str
    function: str
    of_all: bool = False


def _each(cause, ways, of_all=False):
    return [Known(way, cause, way, of_all) for way in ways.split()]


IN_C = [
    *_each(
        "stuck",
        "open_fifo lock_twice converge diverge spin_on_flag yield_on_flag nap_on_flag await_file sleep_for_ever "
        "await_signal read_pipe fill_pipe read_stream read_socket poll_pipe lock_file await_semaphore upgrade_lock "
        "take_spin_lock stop_itself miss_condition walk_circle cross_locks",
    ),
    Known("join_blocked", "stuck", "lock_twice"),
    Known("join_endless", "stuck", "diverge"),
    Known("await_child", "stuck", "read_pipe"),
    Known("lose_a_thread", "stuck", "read_pipe"),
    *_each("mismatch", "extra_barrier extra_bcast extra_split leave_loop"),
    *_each("mismatch", "swap_roots", of_all=True),
    *_each(
        "deadlock",
        "extra_receive receive_from_any receive_from_self extra_probe extra_ssend extra_large_send extra_wait "
        "test_for_ever probe_with_naps",
    ),
    *_each("deadlock", "receive_first send_first differ_in_tags", of_all=True),
]
IN_PYTHON = [
    *_each("stuck", "empty_queue take_lock_twice count_for_ever read_command"),
    Known("await_future", "stuck", "take_lock_twice"),
    Known("join_process", "stuck", "empty_queue"),
    *_each("deadlock", "receive_object"),
]


def culprit(stack):
    """The application's innermost function."""
    return next((frame["function"] for frame in stack["frames"] if frame["own"]), None)
