"""Time in which devices run no kernel."""

from onlinetrace.report.wording.code import function_at
from onlinetrace.report.wording.losses.subject import Advice, LossWords, Subject
from onlinetrace.report.wording.losses.waiting import with_waiting


def _idle(subject: Subject) -> Advice:
    if subject.evidence.case == "latency":
        return Advice("time goes to the latency of launches and waits", "Launch fewer and longer kernels.")
    largest = f", whose largest function is {function_at(subject.function)}" if subject.function else ""
    return Advice(
        f"devices wait for the host{largest}",
        "Shorten the host's work between launches, or do it while kernels run.",
    )


def _uneven(subject: Subject) -> Advice:
    if subject.evidence.case == "late":
        cause = "devices wait in collectives, {part:.0%} of it for rank {rank:.0f}"
    else:
        cause = "devices have uneven work, with most on device {device:.0f} of rank {rank:.0f}"
    return with_waiting(
        subject, cause.format(**subject.evidence.figures), "Give every rank's device the same work."
    )


def _fixed(name: str, action: str) -> LossWords:
    return LossWords(name, lambda _: Advice(f"time goes to {name}", action), "devices'")


WORDS = {
    "idle_devices": LossWords("idle devices", _idle, "devices'"),
    "uneven_devices": LossWords("uneven devices", _uneven, "devices'"),
    "device_copies": _fixed(
        "copies that no kernel hides", "Keep the data on the device, or copy it in a second stream."
    ),
    "device_collectives": _fixed(
        "transfer in collectives that no kernel hides",
        "Start the collectives earlier, so that kernels run meanwhile.",
    ),
}
