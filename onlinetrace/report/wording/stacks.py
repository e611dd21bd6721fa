"""Stacks in words."""

from os.path import basename

from onlinetrace.model.endings import CodeFrame, MergedStack, culprit_and_callee
from onlinetrace.model.notices import RankList
from onlinetrace.report.wording.ranks import who

_THREADS = {"main": "", "other": "another thread of ", "child": "a child process of "}


def frame_at(frame: CodeFrame) -> str:
    """Such as `store at solve.c:5`."""
    line = f":{frame.line}" if frame.line else ""
    return f"{frame.function} at {basename(frame.file)}{line}" if frame.file else frame.function


def place_of(frames: list[CodeFrame]) -> str:
    """Such as `in read_control at io.c:17 (in open)`. Empty without frames."""
    own, callee = culprit_and_callee(frames)
    if own and callee:
        return f"in {frame_at(own)} (in {callee.function})"
    return f"in {frame_at(frame)}" if (frame := own or callee) else ""


def whose(stack: MergedStack) -> str:
    return _THREADS[stack.thread] + who(RankList(stack.ranks, stack.count))
