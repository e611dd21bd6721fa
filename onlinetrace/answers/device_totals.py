"""What the report's sums say of the devices."""

from onlinetrace.arrays import ratio
from onlinetrace.store.layout import Json


def has_devices(report: Json) -> bool:
    return bool(report.get("devices") and report["devices"]["devices"])


def efficiency(report: Json) -> Json:
    """Collectives count as communication, like copies."""
    sums = report["devices"]
    kernels = [each["kernels"] for each in sums["devices"]]
    active = max(each["kernels"] + each["copies"] + each["collectives"] for each in sums["devices"])
    mean = sum(kernels) / len(kernels)
    # A file's calls are its devices' own.
    in_mpi = 0 if report.get("source") else sum(call["time"] for call in report["calls"].values())
    return {
        "parallel": min(mean / report["elapsed"], 1),
        "offload": max(1 - sums["in_calls"] / max(report["ranks"] * report["elapsed"] - in_mpi, 1e-9), 0),
        "load_balance": ratio(mean, max(kernels)),
        "communication": ratio(max(kernels), active),
        "orchestration": min(active / report["elapsed"], 1),
    }
