"""The report's words for what the recorder could not see."""

from functools import cache

from onlinetrace.model.records import Note

SAMPLING_REFUSED = (
    "The kernel refuses sampling, so no functions are named. Set kernel.perf_event_paranoid to 2 or less, and in a "
    "container allow perf_event_open; or give --sampling off."
)
_MESSAGES = {
    Note.SITES_FULL: "The table of call sites is full. Further calls are counted without a place.",
    Note.EDGES_FULL: "The table of totals is full. Further calls are counted by function, without a place.",
    Note.CHANNELS_FULL: "A rank used too many combinations of communicator, peer and tag. "
    "Messages on the further ones are counted, but not paired.",
    Note.REQUESTS_FULL: "A rank had too many requests pending at once. "
    "Some are not linked to their completion, and some messages are not paired.",
    Note.COMMUNICATORS_FULL: "A rank made too many communicators. "
    "Calls on the further ones are counted, but may not be matched across ranks.",
    Note.THREADS_FULL: "Too many threads of one rank called MPI at once. Some threads' calls are missing.",
    Note.NO_COUNTERS: "Hardware counters are not available here, so bursts are clustered by time.",
    Note.SOME_COUNTERS: "Some of the counters asked for are not available here.",
    Note.OPENMP: "OpenMP's threads are not all seen: its runtime has another tool, or over 256 kinds of task.",
    Note.GPU: "The program can use a GPU that is not followed, so waiting for it looks like computation. "
    "For CUDA, see `cuda` in the configuration.",
    Note.PAUSED: "The program left a stretch out with MPI_Pcontrol. Totals and traces do not include it.",
    Note.FOREIGN_COMMUNICATOR: "The program uses communicators from sessions, or to other jobs. "
    "Calls on them are counted, but have no peers.",
    Note.UNFINISHED_CALL: "An MPI call never returned, as when an error handler ends the job or throws. "
    "That thread's later calls are missing.",
    Note.COUNTERS_CLOSED: "The program closed the descriptors of a thread's counters. "
    "That thread's later bursts have no counts.",
    Note.LATE_SESSION: "A rank opened an MPI session while another of its threads could be inside MPI, "
    "and ran untraced from there on. To trace it all, ask MPI_Init_thread for MPI_THREAD_MULTIPLE.",
    Note.NO_PYTHON_LINES: "Calls from Python have no Python lines, which need CPython 3.9 or later. "
    "All calls of a function share one site.",
    Note.NO_SAMPLING: SAMPLING_REFUSED,
    Note.NO_PYTHON_SAMPLES: "Samples name the interpreter's functions and not Python's. Those need CPython 3.9 to "
    "3.14 with a GIL, and leave to start a thread and to use process_vm_readv.",
    Note.NO_STDIO: "I/O through stdio is not counted, as the C library is not a glibc that the recorder knows.",
    Note.MARKS_FULL: "A rank has too many marks. Further names are counted together, and marks beyond those that "
    "may be open at once are left out.",
    Note.UNKNOWN_TORCH: "This PyTorch has functions that the recorder does not know, so some of its collectives or "
    "phases are missing. It knows 2.13 and 2.14.",
    Note.NO_CUPTI: "CUDA's devices have no figures. CUPTI is taken by another tool such as PyTorch's profiler, "
    "is not on the library path, or is not of CUDA 11.8 to 13.",
    Note.DROPPED_SPANS: "Some kernels, copies or collectives are missing: CUPTI dropped records, or a rank has too "
    "many queues, names or threads.",
}


@cache
def describe(bits: int) -> dict[str, str]:
    """Warning codes and messages for the header's `notes`."""
    return {str(note.name).lower(): message for note, message in _MESSAGES.items() if bits & note}
