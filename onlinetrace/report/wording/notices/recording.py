"""What the recorder could not see, and what went wrong in our own processes."""

from onlinetrace.report.wording.templates import Words

SAMPLING_REFUSED = (
    "Some threads cannot be sampled, so their functions are not named. A thread needs a timer (see `ulimit -i`), "
    "a stack for signals of at least 16 kB, and a build without ThreadSanitizer."
)
WORDS: Words = {
    "sites_full": "The table of call sites is full. Further calls are counted without a place.",
    "edges_full": "The table of totals is full. Further calls are counted by function, without a place.",
    "channels_full": "A rank used too many combinations of communicator, peer and tag. "
    "Messages on the further ones are counted, but not paired.",
    "requests_full": "A rank had too many requests pending at once. "
    "Some are not linked to their completion, and some messages are not paired.",
    "communicators_full": "A rank made too many communicators. "
    "Calls on the further ones are counted, but may not be matched across ranks.",
    "threads_full": "Too many threads of one rank called MPI at once. Some threads' calls are missing.",
    "no_counters": "Hardware counters are not available here, so bursts are clustered by time.",
    "some_counters": "Some of the counters asked for are not available here.",
    "openmp": "OpenMP's threads are not all seen: its runtime has another tool, or over 256 kinds of task.",
    "gpu": "The program can use a GPU that is not followed, so waiting for it looks like computation. "
    "For CUDA, see `cuda` in the configuration.",
    "paused": "The program left a stretch out with MPI_Pcontrol. Totals and traces do not include it.",
    "foreign_communicator": "The program uses communicators from sessions, or to other jobs. "
    "Calls on them are counted, but have no peers.",
    "unfinished_call": "An MPI call never returned, as when an error handler ends the job or throws. "
    "That thread's later calls are missing.",
    "counters_closed": "The program closed the descriptors of a thread's counters. "
    "That thread's later bursts have no counts.",
    "late_session": "A rank opened an MPI session while another of its threads could be inside MPI, "
    "and ran untraced from there on. To trace it all, ask MPI_Init_thread for MPI_THREAD_MULTIPLE.",
    "no_python_lines": "Calls from Python have no Python lines, which need CPython 3.9 or later. "
    "All calls of a function share one site.",
    "no_sampling": SAMPLING_REFUSED,
    "no_python_samples": "Samples name the interpreter's functions and not Python's. Those need CPython 3.9 to "
    "3.14 with a GIL.",
    "no_stdio": "I/O through stdio is not counted, as the C library is not a glibc that the recorder knows.",
    "marks_full": "A rank has too many marks. Further names are counted together, and marks beyond those that "
    "may be open at once are left out.",
    "unknown_torch": "This PyTorch has functions that the recorder does not know, so some of its collectives or "
    "phases are missing. It knows 2.13 and 2.14.",
    "no_cupti": "CUDA's devices have no figures. CUPTI is taken by another tool such as PyTorch's profiler, "
    "is not on the library path, or is not of CUDA 11.8 to 13.",
    "dropped_spans": "Some kernels, copies or collectives are missing: CUPTI dropped records, or a rank has too "
    "many queues, names or threads.",
    "dropped_spans/names": "The job has too many names of kernels to sum them all. The counts and times of those "
    "that are estimated may be too low. The devices' totals are complete.",
    "unreachable": "Only rank 0's host is traced, because the others cannot reach it: {problem}.",
    "dropped_messages": "Messages between onlinetrace's processes were dropped ({count:.0f}): "
    "they were too large or malformed, or their receiver had stopped reading.",
    "refused_peers": "Connections of another user, or without the job's key, were refused ({count:.0f}).",
    "host_error": "A host had trouble, so its part may be lacking ({error}). See the log.",
    "write_failed": "Failed while {doing}: {error}. The run folder may be incomplete.",
    "internal": "Failed while {doing}: {error}. This is a bug in onlinetrace; see the log.",
}
