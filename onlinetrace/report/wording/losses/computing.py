"""Computing that is slower than it need be, or that need not be done."""

from onlinetrace.model.findings import NEARLY_ALL
from onlinetrace.report.wording.code import function_at
from onlinetrace.report.wording.losses.subject import Advice, LossWords, Subject
from onlinetrace.report.words import short_names
from onlinetrace.units import format_time

_RULE_OF_THUMB = "The share is measured, and the speed-up is a rule of thumb."


def _build(subject: Subject) -> Advice:
    loss, evidence = subject.loss, subject.evidence
    assert evidence.function
    is_one_file = loss.places and loss.places[0].share > NEARLY_ALL * loss.share * evidence.mended_part
    built = (
        loss.place if is_one_file and evidence.case == "-O0" else evidence.function.module or "the program"
    )
    if evidence.case != "-O0":
        return Advice(
            f"the program was built with {evidence.case}", f"Rebuild without {evidence.case}", _RULE_OF_THUMB
        )
    where = f", above all {function_at(subject.function)}" if subject.function else ""
    return Advice(
        f"the busy code in {built} was built without optimisation{where}",
        f"Rebuild {built} with -O2",
        _RULE_OF_THUMB,
    )


def _library(subject: Subject) -> Advice:
    function = subject.evidence.function
    assert function
    return Advice(
        f"it uses the reference BLAS, above all {function.name} in {function.module}",
        "Use an optimised BLAS and LAPACK, such as OpenBLAS or MKL.",
        _RULE_OF_THUMB,
    )


def _system(subject: Subject) -> Advice:
    if subject.evidence.case == "calls":
        calls = f"calls of {short_names(subject.evidence.callee or 'the kernel')}"
        return Advice(f"time goes to system calls{subject.where}", f"Make fewer {calls}.")
    return Advice(
        f"the kernel handles page faults{subject.where}",
        "Allocate that memory once and keep it, instead of anew in each step.",
    )


def _start_up(subject: Subject) -> Advice:
    took = f"takes {format_time(subject.evidence.figures['seconds'])}"
    if subject.evidence.case == "compiling":
        return Advice(
            f"the first step, which compiles, {took}",
            "Keep the compiler's cache between jobs, as with TORCHINDUCTOR_CACHE_DIR, or run more steps.",
        )
    where = f", mostly in {function_at(subject.function)}" if subject.function else ""
    return Advice(
        f"start-up {took}{where}",
        "Save what it computes for the next run to load, or run more steps in each job.",
    )


WORDS = {
    "build": LossWords("a slow build", _build),
    "library": LossWords("the reference BLAS", _library),
    "system": LossWords("time in the kernel", _system),
    "start_up": LossWords("start-up", _start_up),
}
