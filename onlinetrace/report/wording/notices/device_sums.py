"""What the sums of the devices' spans lack."""

from onlinetrace.report.wording.templates import Words

WORDS: Words = {
    "dropped_spans/names": "The job has too many names of kernels to sum them all. The counts and times of those "
    "that are estimated may be too low. The devices' totals are complete.",
}
