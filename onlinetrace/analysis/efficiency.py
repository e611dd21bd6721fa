"""POP's efficiency factors, as views of a ledger and of the totals that opened it."""

from msgspec.structs import astuple

from onlinetrace.analysis.books import Books
from onlinetrace.analysis.devices import device_efficiency
from onlinetrace.analysis.replays import Replayed
from onlinetrace.model.findings import Efficiency, RunEfficiency, ThreadEfficiency
from onlinetrace.model.measured import Measured

_MOST_UNEXPLAINED = 0.1  # with more, serialisation cannot be told from transfer


def factors(mean_useful: float, max_useful: float, elapsed: float, ideal: float | None = None) -> Efficiency:
    """`ideal` is the elapsed time on a network with no cost."""
    if max_useful <= 0 or elapsed <= 0:
        return Efficiency()
    elapsed = max(elapsed, max_useful)
    efficiency = Efficiency(mean_useful / elapsed, mean_useful / max_useful, max_useful / elapsed)
    if ideal is not None:
        # It may come from a sample of the run, but the exact figures bound it.
        ideal = min(max(ideal, max_useful), elapsed)
        efficiency.serialisation, efficiency.transfer = max_useful / ideal, ideal / elapsed
    return efficiency


def of_ranks(books: Books) -> Efficiency:
    load, ideal = books.totals.load, None
    if books.network_gain is not None and books.ledger.unexplained <= _MOST_UNEXPLAINED * books.ledger.whole:
        ideal = (1 - books.network_gain) * load.elapsed
    efficiency = factors(load.mean, load.max, load.elapsed, ideal)
    efficiency.off_cpu = load.off_cpu
    return efficiency


def of_region(replayed: Replayed) -> Efficiency:
    study = replayed.study
    ideal = study.ideal if replayed.is_paired else None
    efficiency = factors(study.work / len(study.useful), max(study.useful.values()), study.predicted, ideal)
    efficiency.off_cpu = study.off_cpu.total() / study.metered if study.metered else None
    return efficiency


def of_run(between_ranks: Efficiency, measured: Measured | None = None) -> RunEfficiency:
    """With that of the threads and the devices, if the whole run's measurements are given."""
    efficiency = RunEfficiency(*astuple(between_ranks))
    if measured and (threads := measured.openmp) and threads.useful:
        with_serial = threads.useful + threads.serial
        with_imbalance = with_serial + threads.imbalance
        outside_calls = with_imbalance + threads.runtime
        efficiency.hybrid = min(threads.useful / threads.thread_time, 1)
        efficiency.openmp = ThreadEfficiency(
            parallel=threads.useful / outside_calls,
            serialisation=threads.useful / with_serial,
            load_balance=with_serial / with_imbalance,
            scheduling=with_imbalance / outside_calls,
        )
    efficiency.device = device_efficiency(measured) if measured else None
    return efficiency
