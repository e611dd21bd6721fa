"""OpenMP's efficiency and its loss, from the report's sums of thread time."""

from onlinetrace.answers.functions import code_of, says_where
from onlinetrace.answers.totals import Totals
from onlinetrace.store.folder import RunFolder
from onlinetrace.store.layout import Json

_MOST_PLACES, _SMALLEST_PLACE = 8, 0.01  # the latter is a share of the loss
# Why threads are idle at a region, by the field that says for how long.
_CAUSES = {
    "imbalance": "threads have uneven work in the parallel region at {}",
    "runtime": "threads wait for the runtime or for locks in the parallel region at {}",
    "unused": "the parallel region at {} uses only some of the threads",
    "serial": "one thread runs the serial code before the parallel region at {}",
}
_AT_THE_END = "one thread runs the serial code after the last parallel region"


def efficiency(report: Json) -> Json:
    """`hybrid` and `openmp`, which are null if no parallel region was seen."""
    sums = report.get("openmp")
    if not sums or not sums["useful"]:
        return {"hybrid": None, "openmp": None}
    useful = sums["useful"]
    with_serial = useful + sums["serial"]
    with_imbalance = with_serial + sums["imbalance"]
    whole = with_imbalance + sums["runtime"]
    factors = {
        "parallel": useful / whole,
        "serialisation": useful / with_serial,
        "load_balance": with_serial / with_imbalance,
        "scheduling": with_imbalance / whole,
    }
    return {"hybrid": min(useful / sums["thread_time"], 1), "openmp": factors}


def loss(folder: RunFolder, totals: Totals) -> tuple[Json, str] | None:
    """An entry of the verdict's losses, and its largest part in words."""
    sums, factors = folder.report.get("openmp"), efficiency(folder.report)["openmp"]
    if not sums or not factors or not (idle := sums["serial"] + sums["imbalance"] + sums["runtime"]):
        return None
    share = (1 - factors["parallel"]) * totals.useful / totals.whole
    parts = [(region[cause], cause, region) for region in sums["regions"] for cause in _CAUSES]
    last = sums["serial"] - sum(time for time, cause, _ in parts if cause in ("serial", "unused"))
    time, cause, region = max(parts, key=lambda part: part[0], default=(0, "", Json()))
    said, function = _AT_THE_END, None
    if time > last:
        said, function = _CAUSES[cause].format(region["code"]), region["function"]
    if time <= last or cause == "serial":
        function, said = _serial_function(folder, said)
    places = sorted(
        (
            {"code": each["code"], "share": share * sum(each[name] for name in _CAUSES) / idle}
            for each in sums["regions"]
        ),
        key=lambda place: -place["share"],
    )
    places = [place for place in places if place["share"] >= _SMALLEST_PLACE * share][:_MOST_PLACES]
    kinds = {"serial code": sums["serial"], "imbalance": sums["imbalance"], "scheduling": sums["runtime"]}
    split = ", ".join(
        f"{name} {own / idle:.0%}" for name, own in sorted(kinds.items(), key=lambda item: -item[1])
    )
    text = (
        f"Threads are idle ({split}), most of all where {said}. That is {share:.1%} of the threads' time; "
        f"keeping them all at work would save {share:.1%} of the run."
    )
    place = places[0]["code"] if places else None
    entry = {"kind": "threads", "text": text, "place": place, "places": places, "share": share, "gain": share}
    return entry | {"function": function}, f"idle threads, most of all where {said}"


def _serial_function(folder: RunFolder, said: str) -> tuple[str | None, str]:
    functions = [
        each for each in (folder.detail.get("samples") or {}).get("functions", ()) if each.get("serial")
    ]
    largest = max(functions, key=lambda each: each["serial"], default=None)
    if not largest or not says_where(largest):
        return None, said
    return largest["name"], f"{said}, above all {code_of(largest)}"
