"""Writes a loss's `summary`, `action` and `text`."""

from onlinetrace.model.findings import NEARLY_ALL, Loss
from onlinetrace.model.measured import Measured
from onlinetrace.report.wording.code import at
from onlinetrace.report.wording.losses import computing, data, devices, launch, waiting
from onlinetrace.report.wording.losses.subject import Subject, capitalised

WORDS = {**launch.WORDS, **waiting.WORDS, **data.WORDS, **computing.WORDS, **devices.WORDS}
_ESTIMATED = ("build", "library", "idle_cores", "start_up")  # kinds whose gain rests on a rule of thumb


def put_in_words(loss: Loss, measured: Measured) -> None:
    evidence = loss.evidence
    if not evidence or evidence.cause not in WORDS:
        _from_figures(loss)
        return
    words = WORDS[evidence.cause]
    loss.summary, loss.action, detail = words.advise(Subject(loss, evidence, measured))
    share = f"{loss.share:.1%} of the {words.whose} time"
    is_all = evidence.mended_part > NEARLY_ALL
    size = f"That is {share}." if is_all else f"In all places together, it is {share}."
    sentences = [with_gain(loss), loss.action.removesuffix(".") + ".", size, detail]
    loss.text = " ".join(filter(None, sentences))


def with_gain(loss: Loss) -> str:
    """Such as `Its 2 threads shared one core (45%, between 42% and 48%).`"""
    gains = [] if loss.gain is None else [f"{'about ' * (loss.kind in _ESTIMATED)}{loss.gain:.0%}"]
    if loss.gain_range and (ends := [f"{end:.0%}" for end in loss.gain_range])[0] != ends[1]:
        gains.append("between {} and {}".format(*ends))
    return capitalised(loss.summary) + (f" ({', '.join(gains)})." if gains else ".")


def _from_figures(loss: Loss) -> None:
    """An earlier release kept no evidence, and a later one has further causes.

    Their words stay, unless they were removed as private.
    """
    words = WORDS.get("idle_devices" if loss.kind == "device" else loss.kind)
    name = words.name if words else loss.kind
    summary = name + (f", most of all {at(loss.place)}" if loss.place else "")
    gain = "" if loss.gain is None else f", and mending it would save {loss.gain:.1%} of the run"
    loss.summary = loss.summary or summary
    loss.text = loss.text or f"{loss.share:.1%} of the time goes to {summary}{gain}."
