"""The words for memory."""

from onlinetrace.model.endings import CodeFrame
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.stacks import frame_at
from onlinetrace.units import format_size, format_time


def growth_clause(measured: Measured) -> str:
    """Such as `rank 1 grows by 200 MB a second, in remember at leak.c:10`. Empty unless one grows."""
    if not ((memory := measured.memory) and memory.growth):
        return ""
    grows = "grows" if measured.state == "running" else "grew"
    place = (
        f", in {frame_at(CodeFrame(memory.function, memory.file, memory.line))}" if memory.function else ""
    )
    return f"rank {memory.growing_rank} {grows} steadily by {format_size(memory.growth)} a second{place}"


def growth_sentence(notice: Notice, measured: Measured) -> str:
    if not (measured.memory and measured.memory.full_in is not None):
        return "A rank's memory grows steadily."
    limit = format_size(notice.figures["limit"])
    what = f"its `ulimit -v` of {limit}" if notice.case == "ulimit" else f"its host's limit of {limit}"
    when = "will be reached in" if measured.state == "running" else "would have been reached in another"
    return (
        f"The memory of {growth_clause(measured)}. "
        f"At that rate, {what} {when} {format_time(float(f'{measured.memory.full_in:.2g}'))}."
    )


def use_sentence(measured: Measured) -> str | None:
    if not (memory := measured.memory):
        return None
    rank = f"Rank {memory.rank}" if measured.ranks > 1 else "The program"
    host = "the fullest host" if measured.hosts > 1 else "the job"
    return (
        f"{rank} held up to {format_size(memory.peak)}, and {host} {format_size(memory.host_peak)} "
        f"of {format_size(memory.limit)}, with onlinetrace."
    )
