"""The words for the results of `compare`, `scaling` and `variability`, on the screen and in their JSON."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from onlinetrace.compare.repeats import Doubt, Warnings
from onlinetrace.compare.run import Experiment
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording.notices.across import WHY_NO_MODEL, WORDS
from onlinetrace.report.wording.templates import filled, key_of
from onlinetrace.units import several

_NOT_WHOLE = "so its time is not that of a whole run."
_TOOK = "B took {longer:.1%} longer than A, more than {percent:g}%"
_LESS_NOISE = "Give folders of repeats, run longer, or use a quieter machine."
_SENTENCES = {
    **WORDS,
    **{f"declined/{case}": why for case, why in WHY_NO_MODEL.items()},
    "obstacle/running": "{side} is still running, " + _NOT_WHOLE + " {how}",
    "obstacle/interrupted": "{side} did not run to its end, " + _NOT_WHOLE + " {how}",
    "fair": "Both runs had the CPUs to themselves to the same degree.",
    "fair/network": "Both runs had the CPUs and network to themselves to the same degree.",
    "unfair/state": "{side} is {state}, " + _NOT_WHOLE,
    "unfair/ranks": "A ran on {a:several rank} and B on {b:.0f}.",
    "unfair/hosts": "A ran on {a:several host} and B on {b:.0f}.",
    "unfair/cpu_wait": "{worse}'s ranks waited for a CPU {high:.0%} of the time, and {better}'s {low:.0%}.",
    "unfair/steal": "The hypervisor took {high:.0%} of the CPU time during {worse}, and {low:.0%} during {better}.",
    "unfair/other_traffic": "{worse} shared its links with {high:size}/s of other traffic, "
    "and {better} with {low:size}/s.",
    "unfair/stalls_per_byte": "{worse} met a congested network: {high:.2g} stalls per byte, "
    "against {low:.2g} for {better}.",
    "unfair/retransmits": "{worse} met a congested network: {high:.2g} retransmissions per segment, "
    "against {low:.2g} for {better}.",
    "unfair/history": "By the history, conditions moved A's time by {a:+.1f} standard deviations "
    "and B's by {b:+.1f}.",
    "fairness_unknown/ranks": "Some of {side}'s ranks were not seen, so their hosts' conditions are not known.",
    "fairness_unknown/cpu_wait": "{side} has no record of waiting for a CPU; a run of under four seconds has none.",
    "fairness_unknown/other_traffic": "{side} has no network counters that saw the job's traffic.",
    "slower": _TOOK + ".",
    "slower/unfair": _TOOK + ". The comparison is not fair.",
    "slower/within_noise": _TOOK + ", but noise can explain it. " + _LESS_NOISE,
    "slower/hidden": "Noise could hide that B is more than {percent:g}% slower than A. " + _LESS_NOISE,
    "condition/unknown": "{field} is not known for B, so {condition} cannot be checked.",
    "condition/holds": "{condition} holds: B's {field} is {value:.4g}.",
    "no_repeats": "Only repeats show the noise between runs. Give a folder of three or more, or --history.",
}


def sentence(notice: Notice | Doubt) -> str:
    if isinstance(notice, Notice):
        return filled(_SENTENCES[key_of(notice)], notice).rstrip()
    first, *others = notice.runs
    runs = f"{first} and {several(len(others), 'other run')}" if others else first
    if notice.code != "left_out":
        return f"In {runs}: {notice.message}"
    return (
        f"Details were left out of {runs}, to save room. Whole times are exact, but only the parts "
        "that all runs list are compared, and noise may not be known."
    )


def sentences(notices: list[Notice]) -> str:
    return " ".join(map(sentence, notices))


def program_name(program: Experiment) -> str:
    return f"{program.command} on {several(program.ranks, 'rank')}"


def worded(value: object) -> object:
    """A result, or a part of one, with words in place of its notices and programs. It is ready to be printed."""
    match value:
        case Notice():
            return sentence(value)
        case Experiment():
            return program_name(value)
        case list() if value and isinstance(value[0], Notice):
            return sentences(value)
        case list():
            return list(map(worded, value))
        case Struct():
            fields = asdict(value).items()
            return replace(value, **{n: _warnings(v) if n == "warnings" else worded(v) for n, v in fields})
    return value


def _warnings(warnings: Warnings) -> object:
    return [
        {"code": warning.code, "message": sentence(warning)}
        | ({"runs": warning.runs} if isinstance(warning, Doubt) else {})
        for warning in warnings
    ]
