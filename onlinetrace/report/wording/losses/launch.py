"""Mistakes in how the job was launched. Their actions say what to type, for the launcher in use."""

from typing import NamedTuple

from onlinetrace.model.machine import Crowd
from onlinetrace.model.measured import Measured
from onlinetrace.model.notices import RankList
from onlinetrace.ranges import parse_ranks
from onlinetrace.report.wording.losses.subject import Advice, LossWords, Subject
from onlinetrace.report.wording.ranks import who
from onlinetrace.units import several


class _Options(NamedTuple):
    """`{}` is a number: of a rank's threads in the first, and of ranks in the last."""

    room_for_threads: str
    core_for_each_rank: str
    ranks: str


_LAUNCHERS = {
    "open_mpi": _Options("mpirun --bind-to none", "mpirun --bind-to core", "mpirun -n {}"),
    "hydra": _Options("mpiexec -bind-to none", "mpiexec -bind-to core", "mpiexec -n {}"),
    "intel_mpi": _Options("I_MPI_PIN_DOMAIN=omp mpiexec", "I_MPI_PIN_DOMAIN=core mpiexec", "mpiexec -n {}"),
    "pals": _Options("mpiexec --depth {} --cpu-bind depth", "mpiexec --cpu-bind core", "mpiexec -n {}"),
    "srun": _Options("srun --cpus-per-task={}", "srun --cpu-bind=cores", "srun --ntasks={}"),
    "flux": _Options("flux run --cores-per-task={}", "flux run -o cpu-affinity=per-task", "flux run -n {}"),
}


def _launch(measured: Measured, option: str, number: int, otherwise: str) -> str:
    options = _LAUNCHERS.get(measured.job.launcher or "")
    return f"Launch with: {getattr(options, option).format(number)}" if options else otherwise


def _cores(count: float) -> str:
    return "one core" if count == 1 else f"{count:,g} cores"


def _sharing(crowd: Crowd, measured: Measured) -> str:
    ranks = RankList.of(parse_ranks(crowd.ranks))
    on_host = f" on {crowd.host}" if measured.hosts > 1 else ""
    if crowd.children:
        threads, workers = several(crowd.threads, "thread"), several(crowd.children, "worker")
        return (
            f"there is no free core for workers: {threads} and {workers} shared {_cores(crowd.cpus)}{on_host}"
        )
    if crowd.threads <= ranks.count:
        return f"{who(ranks)} shared {_cores(crowd.cpus)}{on_host}"
    if ranks.count == measured.ranks:
        return f"its {crowd.threads:,} threads shared {_cores(crowd.cpus)}"
    return f"the {crowd.threads:,} threads of {who(ranks)} shared {_cores(crowd.cpus)}{on_host}"


def _oversubscribed(subject: Subject) -> Advice:
    measured, crowd = subject.measured, subject.measured.crowd
    assert crowd
    each_rank, cpus = -(-crowd.host_threads // crowd.host_ranks), max(int(crowd.host_cpus), 1)
    if subject.evidence.case == "fewer_threads":
        action = f"Set OMP_NUM_THREADS={cpus // crowd.host_ranks}"
    elif subject.evidence.case == "fewer_ranks":
        ranks = measured.ranks * cpus // crowd.host_ranks
        action = _launch(measured, "ranks", ranks, f"Start only {several(ranks, 'rank')}.")
    elif subject.evidence.case == "more_cores":
        otherwise = ", or make the workers' part cheaper" if crowd.children else ""
        action = f"Ask for {crowd.host_threads:,} cores{' on each host' * (measured.hosts > 1)}{otherwise}."
    elif each_rank > 1:
        unbind = "Remove the binding, as by taskset, numactl or OMP_PLACES, so that each thread has a core."
        action = _launch(measured, "room_for_threads", each_rank, unbind)
    else:
        own_core = _launch(measured, "core_for_each_rank", 1, "Give each rank a core of its own.")
        action = f"Remove any taskset or numactl, and {own_core[0].lower()}{own_core[1:]}"
    return Advice(_sharing(crowd, measured), action)


def _idle_cores(subject: Subject) -> Advice:
    measured, cores = subject.measured, round(subject.evidence.figures["cores"])
    assert measured.cores
    used = measured.cores.threads
    cause = f"{_cores(cores - used)} of the {cores:,} that were reserved {'is' if cores - used == 1 else 'are'} empty"
    if subject.evidence.case == "serial":
        slurm = f", as with --cpus-per-task={used}" if measured.job.launcher == "srun" else ""
        return Advice(cause, f"Ask for only {_cores(used)}{slurm}, which saves core-hours and not time.")
    if subject.evidence.case == "threads" or (
        cores < 2 * used and cores * measured.ranks // used == measured.ranks
    ):
        more = f"Set OMP_NUM_THREADS={cores // measured.ranks}"
    else:
        ranks = cores * measured.ranks // used
        more = _launch(measured, "ranks", ranks, f"Start {ranks:,} ranks.")
    return Advice(
        cause, more, f"The gain assumes that the program scales. If it does not, ask for only {_cores(used)}."
    )


def _off_cpu(subject: Subject) -> Advice:
    late = subject.evidence.late
    whom = who(late) if late else "the ranks" if subject.measured.ranks > 1 else "it"
    return Advice(
        f"another process kept {whom} off the CPU",
        "Run it on cores that nothing else uses, as with Slurm's --exclusive.",
    )


WORDS = {
    "oversubscribed": LossWords("too few cores", _oversubscribed),
    "idle_cores": LossWords("empty cores", _idle_cores, "cores'"),
    "off_cpu": LossWords("time off the CPU", _off_cpu),
}
