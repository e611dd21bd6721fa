"""The order of warnings: the job's first, then our own troubles, and last what only bears on the kept trace."""

from onlinetrace.model.notices import ReportWarning

_ABOUT_THE_JOB = (
    *(
        "interrupted",
        "hang",
        "stale",
        "left_for_memory",
        "memory_growth",
        "time_limit",
        "missing_ranks",
        "stall",
        "gpu",
        "shared_core",
        "slow_host",
        "disturbed",
    ),
    *("suspended", "loop_paused", "drift", "speed_changed", "other_threads", "paused"),
)
_ABOUT_THE_TRACE = (
    *("not_stable", "relaxed_stability", "low_coverage", "region_error", "part_of_iteration", "unclustered"),
    *(
        "too_many_clusters",
        "too_many_stages",
        "too_many_edges",
        "dropped_bursts",
        "outliers_lost",
        "unpaired",
    ),
    *("not_replayed", "no_counters"),
)


def is_about_the_trace(warning: ReportWarning) -> bool:
    return warning.code in _ABOUT_THE_TRACE


def by_importance(warnings: list[ReportWarning]) -> list[ReportWarning]:
    def place(warning: ReportWarning) -> int:
        if warning.code in _ABOUT_THE_JOB:
            return _ABOUT_THE_JOB.index(warning.code)
        return len(_ABOUT_THE_JOB) + is_about_the_trace(warning)

    return sorted(warnings, key=place)
