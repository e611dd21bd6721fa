"""What the user should know of the job's threads, hosts and end, and of their own analyses."""

from onlinetrace.report.wording.templates import Words

_TOTALS = {
    "marks": "The marks",
    "io": "The files' figures",
    "threads": "The threads' figures",
    "devices": "The devices' figures",
    "custom": "Your analyses",
}
WORDS: Words = {
    **{
        f"incomplete_totals/{feature}": f"{totals} lack the latest work of {{ranks}}."
        for feature, totals in _TOTALS.items()
    },
}
