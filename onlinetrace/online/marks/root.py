"""The report's `marks`, and the `steps` of training, whose phases are marks."""

from onlinetrace.arrays import ratio
from onlinetrace.model.old_report import Json
from onlinetrace.online.feature import RunningSums
from onlinetrace.online.marks.leaf import SUM
from onlinetrace.online.old_draft import Report

_MOST_LISTED = 200
_PHASES = ("input", "forward", "backward", "optimiser")


class Marks(RunningSums):
    step, subject = SUM, "The marks"

    def add_fields(self, into: Report, sums: Json | None) -> None:
        rows, texts = (sums["marks"][:_MOST_LISTED].tolist(), sums["texts"]) if sums else ([], {})
        into.add(
            marks=[
                {
                    "name": texts[key],
                    "count": count,
                    "time": time,
                    "efficiency": ratio(useful, ranks * longest),
                }
                for key, count, ranks, _, time, useful, longest, _ in rows
            ],
            steps=_steps({texts[key]: rest for key, *rest in rows}),
        )


def _steps(marks: Json) -> Json | None:
    """Counts and times are one rank's."""
    phases = [
        {
            "name": name,
            "count": count / ranks,
            "time": time / ranks,
            "working": useful / ranks,
            "slowest": {"rank": slowest, "working": most},
            "others": (useful - most) / (ranks - 1) if ranks > 1 else None,
        }
        for name in _PHASES
        if f"step: {name}" in marks
        for count, ranks, slowest, time, useful, _, most in [marks[f"step: {name}"]]
    ]
    # The last phase that there is runs once in a step, however many batches that takes.
    return {"count": round(phases[-1]["count"]), "phases": phases} if phases else None


FEATURE = Marks
