"""The job is slow to reach its steady pace, as it sets up or compiles."""

from onlinetrace.analysis.cause import Cause


class StartUp(Cause):
    after = ("serial", "system")
