"""Stacks, as lines of a section."""

from onlinetrace.model.endings import CodeFrame, MergedStack
from onlinetrace.report import words
from onlinetrace.report.sections import Table
from onlinetrace.report.wording.losses.subject import capitalised
from onlinetrace.report.wording.stacks import whose

_LONGEST_FUNCTION = 60
_STATES = {"waiting": "in a call", "finalized": "finished", "died": "dead", "aborted": "in MPI_Abort"}


def frames_table(title: str, frames: list[CodeFrame], most: int | None = None) -> Table:
    """Of too many, the libraries' frames go first, but for the innermost and those that the application calls."""
    shown = [
        frame
        for index, frame in enumerate(frames)
        if most is None
        or len(frames) <= most
        or not index
        or any(near.own for near in frames[index : index + 2])
    ][:most]
    rows = [
        [words.clipped(words.short_names(frame.function), _LONGEST_FUNCTION), _where(frame)]
        for frame in shown
    ]
    if len(shown) < len(frames):
        rows.append([f"({len(frames) - len(shown)} more)", ""])
    return Table([title, "Where"], "ll", rows or [["(no stack)", ""]])


def stack_tables(stacks: list[MergedStack], most_frames: int | None = None) -> list[Table]:
    return [
        frames_table(
            f"{capitalised(whose(stack))}: {_STATES.get(stack.state, stack.state)}", stack.frames, most_frames
        )
        for stack in stacks
    ]


def _where(frame: CodeFrame) -> str:
    return ":".join(str(part) for part in (frame.file and frame.file.rpartition("/")[2], frame.line) if part)
