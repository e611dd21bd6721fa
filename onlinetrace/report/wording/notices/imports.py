"""What an imported trace lacks, and what was left out of it."""

from onlinetrace.report.wording.templates import Words

_RENUMBERED = (
    "and are numbered from 0 here. Waiting is known only for collectives whose members are all there."
)
WORDS: Words = {
    "sites_full/import": "The trace has too many call sites, so later ones are known only by their call.",
    "unpaired/import": "{count:,.0f} ends of messages lie in no call of the trace, and are left out.",
    "left_out/tracer": "For {length:time}, some rank's tracer was switched off or writing its buffer. "
    "That time is left out for all ranks, so later times are earlier here than in the trace.",
    "other_tasks": "{count:,.0f} of the trace's tasks never run, or are of a program without MPI. They are "
    "left out, and the others are numbered from 0.",
    "no_names": "No .pcf file lies beside {file}, so places and counters are unknown.",
    "openmp/paraver": "The trace has threads but no parallel regions, so only their calls are counted.",
    "openmp/otf2": "Of an OTF2 trace only the MPI calls and the waits for devices are read, and not its threads' or "
    "devices' work. A wait for a device counts against the efficiency, even while the device works.",
    "staggered": "The ranks' profiles begin up to {apart:time} apart. What a rank did before its first event "
    "is unknown, and counts as idle. Profile more steps to make that matter less.",
    "some_ranks": "The files are of {ranks} of {size:,.0f}, " + _RENUMBERED,
    "some_ranks/unnamed": "The files are of ranks that some do not name, " + _RENUMBERED,
    "no_kernels": "The hosts call a device's runtime, but the profile has no kernels or copies in a form that is "
    "read. The figures are of the hosts alone.",
    "inferred": "The profile has no cuda_sync events, so what each stream waited for is inferred from the times. "
    "Profile with enable_cuda_sync_events to record it.",
}
