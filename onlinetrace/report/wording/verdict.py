"""The verdict's first sentence."""

from onlinetrace.model.findings import NEARLY_ALL, Headline, Loss, RunEfficiency
from onlinetrace.model.report import Report
from onlinetrace.report.wording.code import at, call_at, function_at
from onlinetrace.report.wording.losses import render as losses
from onlinetrace.report.wording.losses.subject import capitalised
from onlinetrace.report.wording.ranks import who

_HANG_LINES = 3
_NOTABLE_CORES = 0.1
_LONGEST_KERNEL = 80  # characters of its name
_OUTSIDE_ONE_CALL = {
    "polling": "polling",
    "ended_ranks": "after a rank has ended",
    "calls": "in many small calls",
}


def put_in_words(report: Report) -> None:
    if not (verdict := report.findings.verdict):
        return
    for loss in verdict.losses:
        losses.put_in_words(loss, report)
    efficiency = report.findings.efficiency or RunEfficiency()
    if (headline := verdict.headline) and headline.about == "loss":
        verdict.sentence = _first_action(verdict.losses[0])
    elif headline:
        figure = _efficiency(efficiency, headline, report)
        if headline.about == "unexplained":
            verdict.sentence = f"No fix was found: {figure}, and {_unexplained(headline)}."
        else:
            # The only burst is no place to name.
            work = f", and {_work(headline)}" if headline.function or not report.is_one_burst else ""
            verdict.sentence = f"Nothing stands out: {figure}{work}."
    elif report.hang and report.bad_ending == "hang" and not verdict.losses:
        verdict.sentence = " ".join(report.hang.lines[:_HANG_LINES])
    elif report.ending and not verdict.losses:
        verdict.sentence = report.ending.sentence
    elif not verdict.sentence and efficiency.parallel is None:
        verdict.sentence = "Nothing has been measured yet."
    elif not verdict.sentence:  # those of an earlier release were removed, and it kept no headline
        largest = "".join(f"; {_largest(loss)}" for loss in verdict.losses[:1])
        figure = _efficiency(efficiency, Headline("loss", of_devices=True), report)
        verdict.sentence = f"{capitalised(figure)}{largest}."
    if headline and report.ending:
        verdict.sentence = f"{report.ending.sentence} {verdict.sentence}"


def advice_sentence(report: Report) -> str:
    """The verdict without the ending that it begins with. Empty if it has nothing more."""
    if not (verdict := report.findings.verdict) or (
        report.bad_ending and not (report.ending and verdict.headline)
    ):
        return ""
    return verdict.sentence.removeprefix(report.ending.sentence if report.ending else "").strip()


def _efficiency(efficiency: RunEfficiency, headline: Headline, report: Report) -> str:
    if headline.of_devices and efficiency.device:
        return f"the devices compute for {efficiency.device.parallel:.0%} of the time"
    if report.is_one_burst:
        return _cores_in_use(report)
    figure = f"{efficiency.parallel or 0:.0%}"
    if efficiency.hybrid is not None and report.openmp and report.openmp.threads > 1:
        between = f", and {figure} between ranks" if report.ranks > 1 else ""
        figure = f"{efficiency.hybrid:.0%} over all threads{between}"
    without = f" without the service {who(headline.service)}" if headline.service else ""
    return f"parallel efficiency is {figure}{without}"


def _cores_in_use(report: Report) -> str:
    if not (cores := report.cores) or cores.used is None or not report.elapsed:
        return "the program uses neither MPI nor OpenMP"
    in_children = (cores.children_cpu_time or 0) / report.elapsed
    children = (
        f", {in_children:.1f} of them with its child processes" if in_children >= _NOTABLE_CORES else ""
    )
    given = "its one core" if cores.given == 1 else f"{cores.given:,g} cores"
    return f"the program keeps {cores.used:.1f} of {given} busy{children}"


def saves_only_cores(loss: Loss) -> bool:
    """A serial program takes as long on fewer."""
    return bool(loss.kind == "idle_cores" and loss.evidence and loss.evidence.case == "serial")


def _first_action(loss: Loss) -> str:
    of = "core-hours" if saves_only_cores(loss) else "run"
    return f"About {loss.gain:.0%} of the {of} can be saved: {loss.summary}. {loss.action}"


def _largest(loss: Loss) -> str:
    gain = "" if loss.gain is None else f", and mending it would save {loss.gain:.0%} of the run"
    return f"the largest loss is {loss.summary}{gain}"


def _unexplained(headline: Headline) -> str:
    where = f"in {call_at(headline.call)}" if headline.call else _OUTSIDE_ONE_CALL[headline.case]
    mostly = "" if headline.part > NEARLY_ALL else "in calls, most of all "
    spent = f"{headline.share:.0%} of the ranks' time is spent {mostly}{where}"
    return f"{spent}, where neither the totals nor a region shows why"


def _work(headline: Headline) -> str:
    if headline.kernel:
        return f"{headline.share:.0%} of their work is in {headline.kernel[:_LONGEST_KERNEL]}"
    if headline.function:
        return f"{headline.share:.0%} of the computing is in {function_at(headline.function)}"
    if headline.place:
        return f"{headline.share:.0%} of the time goes to computing {at(headline.place.code)}"
    return "the time goes to computing"
