"""The cases, sized for two cores. A fix differs from its fault in one thing."""

from dataclasses import replace

from benchmarks.clinic.model import Job, Pair

STRICT = "-Wall -Wextra -Werror"
OPTIMISED = "-O2 -g"
ONE_RANK, UNBOUND_RANK = "mpirun -n 1", "mpirun -n 1 --bind-to none"
BLAS = ("blas", "BLAS", "lapack", "LAPACK")


def lammps(steps: int, before_run: str = "") -> Job:
    script = f"sed -e '1i processors * 1 1' -e '$i {before_run or '#'}' \"$WORKLOADS/lammps-steady.in\" > lammps.in"
    return Job(f"lmp -in lammps.in -log none -var steps {steps}", script)


def gromacs(steps: int, setting: str = "") -> Job:
    script = f'sh "$WORKLOADS/gromacs-water.sh" {steps}'
    if setting:
        script += f"\necho '{setting}' >> water.mdp"
        script += "\ngmx -quiet -nobackup grompp -f water.mdp -c water.gro -p water.top -o water.tpr"
    return Job("gmx_mpi mdrun -s water.tpr -nobackup -notunepme -pin off", script)


def openfoam(steps: int, first: int = 50, write_every: int = 0) -> Job:
    script = f'sh "$WORKLOADS/openfoam-pitzdaily.sh" {first} {100 - first} {steps}'
    if write_every:
        script += f"\nsed -i 's/^writeInterval .*/writeInterval {write_every};/' system/controlDict"
    return Job("simpleFoam -parallel", script, environment={"WM_PROJECT_DIR": "/usr/share/openfoam"})


def espresso(cutoff: int, pools: int = 1) -> Job:
    script = f"sed 's/ecutwfc=80/ecutwfc={cutoff}/' \"$WORKLOADS/espresso-silicon.in\" > silicon.in"
    return Job(f"pw.x -nk {pools} -in silicon.in", script)


def hpcc(order: int) -> Job:
    edits = rf"-e 's/^[0-9]+( +Ns)/{order}\1/' -e 's/^2( +Ps)/1\1/'"
    return Job("hpcc", f"sed -E {edits} /usr/share/doc/hpcc/examples/_hpccinf.txt > hpccinf.txt")


def heat(arguments: str, flags: str = OPTIMISED, mpi: str = "") -> Job:
    script = f'mpicc{mpi} {STRICT} {flags} -o heat "$PROGRAMS/heat.c" -lm'
    return Job(f"./heat {arguments}", script, f"mpirun{mpi} -n 2")


def heat_on_mpich(arguments: str) -> Job:
    return heat(arguments, mpi=".mpich").launched("mpirun.mpich -n 2 -bind-to core")


def gravity(arguments: str, flags: str = OPTIMISED) -> Job:
    script = f'cc {STRICT} {flags} -D_GNU_SOURCE -fopenmp -o gravity "$PROGRAMS/gravity.c" -lm'
    return Job(f"./gravity {arguments}", script, "", {"OMP_NUM_THREADS": "2"})


def wave(arguments: str, flags: str = OPTIMISED) -> Job:
    return Job(f"./wave {arguments}", f'mpif90 {flags} -o wave "$PROGRAMS/wave.f90" -l:libblas.so.3')


def kmeans(arguments: str) -> Job:
    return Job(f"$PYTHON kmeans.py {arguments}", 'cp "$PROGRAMS/kmeans.py" .')


def routes(arguments: str) -> Job:
    return Job(f"$PYTHON routes.py {arguments}", 'cp "$PROGRAMS/routes.py" .', "")


def with_openblas(job: Job) -> Job:
    return job.under(LD_LIBRARY_PATH="$OPENBLAS")


def switched(name: str, kind: str, places: tuple[str, ...], fixed: Job, fault: str) -> Pair:
    """The fault is one more argument of the program."""
    return Pair(name, kind, places, fixed.given(fault), fixed)


def one_core(name: str, job: Job) -> Pair:
    return Pair(name, "oversubscribed", (), job.launched("mpirun -n 2 --bind-to none taskset -c 0"), job)


def bound_threads(name: str, job: Job) -> Pair:
    """Open MPI binds a single rank to one core."""
    job = job.under(OMP_NUM_THREADS="2")
    return Pair(
        name, "oversubscribed", ("--bind-to none",), job.launched(ONE_RANK), job.launched(UNBOUND_RANK)
    )


def too_many_threads(name: str, job: Job) -> Pair:
    job = job.launched("mpirun -n 2 --bind-to none")
    return Pair(name, "oversubscribed", ("OMP_NUM_THREADS=1",), job.under(OMP_NUM_THREADS="2"), job)


def empty_core(name: str, job: Job) -> Pair:
    job = job.under(SLURM_JOB_ID="1", SLURM_CPUS_ON_NODE="2")
    return Pair(name, "idle_cores", (), job.launched(ONE_RANK), job)


def busy_neighbour(name: str, job: Job) -> Pair:
    return Pair(name, "off_cpu", (), replace(job, neighbour=True), job)


def reference_blas(name: str, job: Job) -> Pair:
    return Pair(name, "library", BLAS, job, with_openblas(job))


def cached(name: str, places: tuple[str, ...], job: Job, keep: str, no_steps: Job) -> Pair:
    """The argument `keep` turns the cache on, and a run of `no_steps` fills it."""
    filled = replace(job.given(keep), prepare=f"{job.prepare}\n{no_steps.given(keep).command}")
    return Pair(name, "start_up", places, job, filled)


LAUNCH = [
    one_core("lammps-one-core", lammps(300)),
    too_many_threads("gromacs-four-threads", gromacs(60)),
    bound_threads("gromacs-bound", gromacs(1000)),
    bound_threads("gravity-bound", gravity("steps=500")),
    empty_core("lammps-one-rank", lammps(1200)),
    empty_core("gromacs-one-rank", gromacs(1000)),
    busy_neighbour("lammps-neighbour", lammps(1200)),
    busy_neighbour("wave-neighbour", wave("steps=6000")),
]

WAITING = [
    Pair(
        "lammps-uneven",
        "imbalance",
        ("PairLJCut", "pair_lj_cut"),
        lammps(1500, "balance 1.0 x 0.8"),
        lammps(1500),
    ),
    # The work is spread over the solver, so each of its larger parts is a fair place.
    Pair(
        "openfoam-uneven",
        "imbalance",
        ("GaussSeidel", "GAMG", "lduMatrix", "fvMatrix", "smoothSolver"),
        openfoam(80, first=80),
        openfoam(80),
    ),
    # Two pools get two k-points and one. The k-points are worked on in c_bands, mostly in Fourier transforms.
    Pair(
        "espresso-pools",
        "imbalance",
        ("c_bands", "diag_bands", "cegterg", "h_psi", "vloc_psi", "fft", "-nk"),
        with_openblas(espresso(60, pools=2)),
        with_openblas(espresso(60)),
    ),
    switched("heat-uneven", "imbalance", ("relax",), heat("steps=6000"), "first=75"),
    switched("wave-uneven", "imbalance", ("propagate",), wave("steps=8000"), "first=70"),
    switched("kmeans-uneven", "imbalance", ("assign_points",), kmeans("800"), "--first 80"),
    switched("heat-gather", "serial", ("entropy",), heat("steps=4000 entropy=100"), "gather=1"),
    switched("kmeans-alone", "serial", ("score_spread",), kmeans("600 --score 10"), "--alone"),
    switched("heat-turns", "serialisation", ("relax",), heat("steps=5000"), "turns=1"),
    switched("gravity-triangle", "threads", ("potential_energy",), gravity("steps=250 energy=4"), "blocks=1"),
    switched(
        "gravity-alone", "threads", ("nearest_pair", "nearest_to"), gravity("steps=300 nearest=1"), "alone=1"
    ),
    switched("heat-poll", "blocked", ("poll_for_halo",), heat("steps=1000 rows=4000"), "poll=1"),
    switched("routes-pause", "blocked", ("next_request",), routes("1500 --towns 2000"), "--pause 0.001"),
]

DATA = [
    Pair(
        "lammps-dumps",
        "io",
        ("atoms.lammpstrj", "Dump"),
        lammps(1500, "dump all all atom 5 atoms.lammpstrj"),
        lammps(1500, "dump all all atom 50 atoms.lammpstrj"),
    ),
    Pair(
        "gromacs-frames",
        "io",
        ("traj_comp.xtc", "xtc", "xdr3dfcoord"),
        gromacs(1200, "nstxout-compressed = 1"),
        gromacs(1200, "nstxout-compressed = 10"),
    ),
    Pair(
        "openfoam-writes",
        "io",
        ("writeObject", "writeEntry", "writeList", "OSstream", "regIOobject", "processor0", "processor1"),
        openfoam(60, write_every=1),
        openfoam(60, write_every=10),
    ),
    switched(
        "heat-text", "io", ("save_field", "field0.out", "field1.out"), heat("steps=6000 save=300"), "text=1"
    ),
    switched(
        "heat-unbuffered",
        "io",
        ("save_field", "field0.out", "field1.out"),
        heat("steps=6000 save=600"),
        "unbuffered=1",
    ),
    switched(
        "wave-text",
        "io",
        ("write_snapshot", "snapshots0.out", "snapshots1.out"),
        wave("steps=8000 save=800"),
        "text=1",
    ),
    switched(
        "kmeans-text", "io", ("save_points", "points0.out", "points1.out"), kmeans("900 --save 30"), "--text"
    ),
    Pair(
        "routes-unbuffered",
        "io",
        ("log_visits", "visits.log"),
        routes("8000 --log 0"),
        routes("8000 --log 65536"),
    ),
    switched("heat-singly", "transfer", ("exchange_halo",), heat("steps=1500 rows=4000"), "singly=1"),
    switched("wave-singly", "transfer", ("sum_profile",), wave("steps=6000 sums=1"), "singly=1"),
    switched("kmeans-singly", "transfer", ("trade_samples",), kmeans("700 --trade 2000"), "--singly"),
]

CODE = [
    # The field is above the 32 MiB up to which malloc keeps freed pages. They are first touched in relax.
    switched("heat-allocate", "system", ("relax", "new_field"), heat("steps=300 rows=9000"), "allocate=1"),
    switched("gravity-timers", "system", ("cpu_seconds", "accelerate"), gravity("steps=400"), "timers=1"),
    Pair("heat-O0", "build", ("heat.c", "-O2"), heat("steps=2500", "-O0 -g"), heat("steps=2500")),
    Pair(
        "gravity-O0-no-g",
        "build",
        ("gravity.c", "-O2"),
        gravity("steps=300", "-O0"),
        gravity("steps=300", "-O2"),
    ),
    Pair("wave-O0", "build", ("wave.f90", "-O2"), wave("steps=2500", "-O0 -g"), wave("steps=2500")),
    Pair(
        "heat-asan",
        "build",
        ("sanitize", "Sanitizer", "sanitizer", "sanitiser"),
        # Open MPI leaks, which would fail the run.
        heat("steps=4000", f"{OPTIMISED} -fsanitize=address").under(ASAN_OPTIONS="detect_leaks=0"),
        heat("steps=4000"),
    ),
    reference_blas("espresso-reference", espresso(80)),
    reference_blas("hpcc-reference", hpcc(2500)),
    reference_blas("wave-reference", wave("steps=6000 filter=200")),
    cached(
        "gravity-table",
        ("tabulate_profile",),
        gravity("steps=600 table=120000"),
        "cache=1",
        gravity("steps=0 table=120000"),
    ),
    cached("routes-roads", ("build_roads",), routes("700 --towns 4000"), "--cache", routes("0 --towns 4000")),
]

PAIRS = [*LAUNCH, *WAITING, *DATA, *CODE]

HEALTHY = {
    "healthy-lammps": lammps(2500),
    "healthy-gromacs": gromacs(2000),
    "healthy-openfoam": openfoam(120),
    "healthy-espresso": with_openblas(espresso(80)),
    "healthy-heat": heat("steps=10000 entropy=1000"),
    "healthy-heat-mpich": heat_on_mpich("steps=10000"),
    "healthy-wave": wave("steps=12000 save=4000"),
    "healthy-gravity": gravity("steps=500 energy=1 nearest=1"),
    "healthy-kmeans": kmeans("1500"),
    "healthy-routes": routes("14000"),
}
