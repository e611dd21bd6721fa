"""The report's words for what the recorder could not see."""

from functools import cache

from onlinetrace.records import Note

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
    Note.OPENMP: "The program uses OpenMP. Only threads that call MPI are seen.",
    Note.GPU: "The program can use a GPU. Devices are not seen, and waiting for one looks like computation.",
    Note.PAUSED: "The program left a stretch out with MPI_Pcontrol. Totals and traces do not include it.",
    Note.FOREIGN_COMMUNICATOR: "The program uses communicators from sessions, or to other jobs. "
    "Calls on them are counted, but have no peers.",
    Note.UNFINISHED_CALL: "An MPI call never returned, as when an error handler ends the job or throws. "
    "That thread's later calls are missing.",
}


@cache
def describe(bits: int) -> dict[str, str]:
    """Warning codes and messages for the header's `notes`."""
    return {str(note.name).lower(): message for note, message in _MESSAGES.items() if bits & note}
