"""A crash gets its stack, and is otherwise just as it would be untraced."""

import re
import signal
import struct

import pytest
from elftools.elf.elffile import ELFFile

from tests.endings.hangs import PROGRAMS
from tests.launch.watch import report, wait_for
from tests.support import jobs
from tests.support.mpis import MPIS
from tests.support.running import line_with

SIGNALS = {"segv": "SIGSEGV", "fpe": "SIGFPE", "bus": "SIGBUS", "aborts": "SIGABRT", "overflow": "SIGSEGV"}


def functions(ended):
    return [frame["function"] for frame in ended["stack"] if frame["own"]]


def test_the_faulting_line_is_in_the_first_sentence(user, mpi):
    job = user.run(user.traced(mpi, MPIS[mpi].build(PROGRAMS / "segv.c", user.folder, "-O0")))
    ending, place = user.report["ending"], line_with(PROGRAMS / "segv.c", "faults")
    assert job.returncode and ending["cause"] == "crash"
    assert functions(ending["ranks"][0]) == ["store", "assemble", "advance", "main"]
    assert ending["sentence"].startswith(f"Rank 1 crashed with SIGSEGV in store at {place}, ")
    assert place in user.command("report", "run").splitlines()[1]


def in_core_file(folder):
    """The signal, its code and the instruction at which it came. The file is then removed."""
    cores = list(folder.glob("core*"))
    if not cores:
        return None
    with cores[0].open("rb") as file:
        notes = [note for segment in ELFFile(file).iter_segments("PT_NOTE") for note in segment.iter_notes()]
    cores[0].unlink()
    status, about, files = (
        next(note for note in notes if note["n_type"] == f"NT_{kind}")
        for kind in ("PRSTATUS", "SIGINFO", "FILE")
    )
    registers = struct.unpack_from(
        "33Q" if len(status["n_descdata"]) > 336 else "17Q", status["n_descdata"], 112
    )
    mappings = zip(files["n_desc"]["filename"], files["n_desc"]["Elf_Nt_File_Entry"], strict=True)
    place = next(
        (name, registers[-1] - at.vm_start)
        for name, at in mappings
        if at.vm_start <= registers[-1] < at.vm_end
    )
    return struct.unpack_from("3i", about["n_descdata"]), place


def both_ways(user, *program):
    """What can be seen of a run untraced, and traced. Addresses and ids differ from run to run."""
    seen = []
    for ours in [], [jobs.RUN, "--output", "run"]:
        job = user.run([*user.prefix, "prlimit", "--core=unlimited", "--stack=1000000", *ours, *program])
        lines = [line for line in job.stderr.splitlines() if not line.startswith("onlinetrace: ")]
        errors = [re.sub(r"\[0x\w+\]|0x\w{8,}|:\d{2,}\b", "", line) for line in lines]
        seen.append((job.returncode, job.stdout, errors, in_core_file(user.folder)))
    return seen


@pytest.mark.parametrize("handler", ["none", "own"])
@pytest.mark.parametrize("way", SIGNALS)
def test_status_core_file_and_handlers_are_as_untraced(user, way, handler):
    jobs.run([jobs.need("gcc"), "-g", "-O1", "-pthread", "-o", user.folder / "faults", PROGRAMS / "faults.c"])
    untraced, traced = both_ways(user, "./faults", way, *["own"] * (handler == "own"))
    assert untraced[0] == -signal.Signals[SIGNALS[way]]
    if way == "overflow":  # which instruction first leaves the stack depends on where that begins
        untraced, traced = untraced[:3], traced[:3]
    assert traced == untraced
    first = user.report["ending"]["ranks"][0]
    assert (first["signal"], functions(first)[0]) == (SIGNALS[way], way)
    assert first["lacked"] == ("stack" if way == "overflow" else None)


def test_open_mpi_prints_the_same_backtrace(user):
    program = MPIS["debian-openmpi"].build(PROGRAMS / "faults.c", user.folder, "-DWITH_MPI", "-pthread")
    untraced, traced = both_ways(user, program, "segv")
    assert any("Segmentation fault" in line for line in untraced[2])
    assert traced == untraced


@pytest.mark.parametrize("way", ["live", "thread"])
def test_faults_in_normal_work_and_in_another_thread(user, way):
    jobs.run([jobs.need("gcc"), "-g", "-O1", "-pthread", "-o", user.folder / "faults", PROGRAMS / "faults.c"])
    untraced, traced = both_ways(user, "./faults", way)
    assert traced == untraced
    if way == "live":
        assert "20000 faults handled, by its own handler: 1" in traced[1] and user.report["ending"] is None
    else:
        assert functions(user.report["ending"]["ranks"][0])[0] == "segv"


def test_a_rank_that_runs_out_of_batches_is_named(user):
    torchrun = [jobs.BIN / "torchrun", "--standalone", "--nproc-per-node", 2, "--no-python"]
    job = user.run(
        [*user.prefix, *torchrun, jobs.RUN, "--output", "run", jobs.BIN / "python", PROGRAMS / "uneven.py"]
    )
    ending = user.report["ending"]
    assert job.returncode and (ending["cause"], [end["rank"] for end in ending["ranks"]]) == (
        "left_early",
        [1, 0],
    )
    assert "onlinetrace: Rank 1 left early" in job.stderr


def test_a_job_that_is_cancelled_gets_its_losses_and_closing_lines(user, mpi):
    program = MPIS[mpi].build(PROGRAMS / "lopsided.c", user.folder)
    with jobs.start(user.traced(mpi, program), cwd=user.folder) as job:
        try:
            wait_for(lambda: report(user.output).get("regions"))
        finally:
            job.terminate()
        said = job.communicate()[1]
    wait_for(lambda: report(user.output).get("verdict") and report(user.output)["state"] == "interrupted")
    written = user.report
    assert (written["ending"]["cause"], written["verdict"]["losses"][0]["kind"]) == ("cancelled", "imbalance")
    assert re.fullmatch(
        r"The job was cancelled by SIGTERM after .* s and about \d+ \w+\.", written["ending"]["sentence"]
    )
    assert "can be saved" in user.command("report", "run")
    if mpi == "debian-mpich":  # Open MPI's launcher stops listening a second after its signal
        assert "onlinetrace: The job was cancelled" in said and "can be saved" in said
