"""perf's and py-spy's samples, brought to the conventions of report.json's `functions`."""

import contextlib
import os
import re
import subprocess
import sys
from collections import Counter, defaultdict
from functools import cache
from itertools import dropwhile
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from onlinetrace.model.calls import call_info
from onlinetrace.symbols.demangle import demangle
from onlinetrace.symbols.module import Module
from tests.support.jobs import need

RATE = 499
LARGEST_DUMP = 65528  # bytes of a stack that the kernel will copy
WAITING = "[waiting in OpenMP]"

LIBC = re.compile(r"lib(c|pthread)[-.]|\[vdso\]")
OPENMP = re.compile(r"lib(gomp|omp|iomp5)[-.]")
OURS = re.compile(r"libonlinetrace[-.]")
MPI_LIBRARY = re.compile(r"lib(mpi|mpich|open-pal|open-rte|pmix)[-._]|(lib)?mca_")
MPI_CALL = re.compile(r"[po]?mpi_(\w+?)(_f|_f08)?_*", re.IGNORECASE)
THREAD_START = re.compile(r"(__GI)?_*(libc_start_(call_)?main(_impl)?|start_thread|clone3?)")
PERF_FRAME = re.compile(r"\s*([0-9a-f]+) (.*?)(?:\+0x([0-9a-f]+))? \((.*)\)")
COMPREHENSION = re.compile(r"(^|\.<locals>\.|\.)<(listcomp|setcomp|dictcomp|genexpr)>")


class Frame(NamedTuple):
    name: str
    module: str


class Stack(NamedTuple):
    frames: tuple[Frame, ...]  # the innermost first
    whole: bool


class Sample(NamedTuple):
    time: float
    in_main_thread: bool
    frames: list[Frame]  # the innermost first, without the kernel's


@contextlib.contextmanager
def perf_attached(ranks, data):
    """Record these processes and their later threads. The block must last until they end.

    perf keeps a process's mappings past fork and exec, and then cannot unwind through a library that the launcher
    had too, such as libc. So it attaches to the ranks, which are stopped meanwhile, instead of starting the job.
    """
    buffer = "32M" if os.geteuid() == 0 else "2M"  # others may lock little memory
    command = ["perf", "record", "-e", "cpu-clock", "-F", str(RATE), "--call-graph", f"dwarf,{LARGEST_DUMP}"]
    command += ["-m", buffer, "--no-buildid", "--no-buildid-cache", "-o", data]
    command += ["--control", "fd:0,1", "-D", "-1", "-p", ",".join(str(rank.pid) for rank in ranks)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    for rank in ranks:
        rank.suspend()
    with subprocess.Popen(command, text=True, **pipes) as perf:
        try:
            print("enable", file=perf.stdin, flush=True)
            has_begun = "ack" in perf.stdout.readline()
        finally:
            for rank in ranks:
                rank.resume()
        if not has_begun:
            sys.exit(f"perf cannot record:\n{perf.stderr.read()}")
        try:
            yield
        finally:
            perf.terminate()
            perf.communicate()


def perf_stacks(data, pids):
    """How often each stack was seen, between MPI_Init and MPI_Finalize and outside the calls that communicate."""
    stacks = Counter()
    for pid, samples in _samples_by_process(data).items():
        if pid in pids:
            stacks.update(filter(None, map(_stack, _outside_mpi(samples))))
    return stacks


def _samples_by_process(data):
    command = ["perf", "script", "-i", data, "--no-demangle", "--no-inline", "--max-stack", "1024"]
    script = subprocess.run(
        [*command, "-F", "pid,tid,time,ip,sym,symoff,dso"], capture_output=True, text=True
    )
    if script.returncode:
        sys.exit(f"perf cannot read its samples:\n{script.stderr}")
    if lost := re.search(r"Processed .* lost .*", script.stderr):
        print(f"  perf: {lost[0]}")
    samples = defaultdict(list)
    for paragraph in filter(str.strip, script.stdout.split("\n\n")):
        heading, *lines = paragraph.strip().splitlines()
        pid, tid, time = re.match(r"(-?\d+)/(-?\d+) +([\d.]+):", heading).groups()
        frames = [frame for line in lines for frame in _frames(line)]
        samples[int(pid)].append(Sample(float(time), pid == tid, frames))
    return samples


@cache
def _module(path):
    with open(path, "rb") as file:
        return Module(path), [segment.header for segment in ELFFile(file).iter_segments("PT_LOAD")]


@cache
def _frames(line):
    """The functions in a line of `perf script`: several if they are inlined, and none in the kernel."""
    offset, symbol, into_symbol, path = PERF_FRAME.fullmatch(line).groups()
    offset, file_name = int(offset, 16), os.path.basename(path)
    if offset >> 63:
        return []
    if not os.path.isfile(path):
        return [Frame(demangle(symbol) if into_symbol else file_name, file_name)]
    module, segments = _module(path)
    segment = next((one for one in reversed(segments) if one.p_offset <= offset), segments[0])
    address = offset - segment.p_offset + segment.p_vaddr
    start = int(module.bounds(np.array([address]))[0][0])
    if not into_symbol or symbol.endswith("@plt"):
        name = f"{file_name}+{start or address:#x}"
    elif address - int(into_symbol, 16) == start:  # of several symbols at an address, perf may choose another
        name = module.function(address) or demangle(symbol)
    else:
        name = demangle(symbol)
    inlined = [frame.function for frame in module.frames(address)[:-1] if frame.function]
    return [Frame(function, file_name) for function in [*inlined, name]]


@cache
def _mpi_call(frame):
    """What calls.txt says of a function of C's or Fortran's interface, if it is one."""
    if (MPI_LIBRARY.match(frame.module) or OURS.match(frame.module)) and (
        call := MPI_CALL.fullmatch(frame.name)
    ):
        return call_info(f"MPI_{call[1].capitalize()}")
    return call_info("")


def _outside_mpi(samples):
    def times(pattern):
        return [
            one.time for one in samples if any(_mpi_call(frame).pattern == pattern for frame in one.frames)
        ]

    began, ended = max(times("begin"), default=0), min(times("end"), default=np.inf)
    return [
        sample
        for sample in samples
        if began < sample.time < ended and not any(_mpi_call(frame).family for frame in sample.frames)
    ]


def _stack(sample):
    """None for a sample that is not of the application's computation."""
    frames = sample.frames
    if len(frames) > 1 and frames[-2].name.startswith("__libc_start_main"):
        frames = frames[:-1]  # _start, which has no name in a stripped program
    if not frames:
        return None
    outermost = frames[-1]
    may_be_clone = "+0x" in outermost.name and not sample.in_main_thread  # libc's symbols are optional
    whole = bool(LIBC.match(outermost.module) and (THREAD_START.fullmatch(outermost.name) or may_be_clone))
    if whole:
        frames = list(dropwhile(lambda frame: LIBC.match(frame.module), frames[::-1]))[::-1]
    elif MPI_LIBRARY.match(outermost.module):
        return None  # cut short before it could name its call
    not_ours = [frame for frame in frames if not OURS.match(frame.module)]
    callers = list(dropwhile(lambda frame: LIBC.match(frame.module), not_ours))
    if not callers and (whole or not_ours != frames):
        return None  # a thread of the recorder's
    if callers and OPENMP.match(callers[0].module):
        not_ours = [Frame(WAITING, ""), *callers]
    return Stack(tuple(frame for frame in not_ours if not OPENMP.match(frame.module)), whole)


@contextlib.contextmanager
def py_spy_attached(pid, data):
    """Record a process whose interpreter has started. The block must last until it ends."""
    command = ["record", "--pid", str(pid), "--rate", str(RATE), "--nonblocking", "--function"]
    command += ["--full-filenames", "--format", "raw", "--output", data]
    with subprocess.Popen([need("py-spy"), *command], stdout=subprocess.DEVNULL) as spy:
        try:
            yield
        except BaseException:
            spy.terminate()
            raise
    if not data.exists():
        sys.exit("py-spy recorded nothing. It needs the right to trace another process.")


def py_spy_stacks(data, program, mpi_function):
    """How often each stack was seen under the program's `main`. Its MPI calls are all in `mpi_function`.

    This needs a py-spy that gives qualified names, as 0.4.4 does.
    """
    stacks = Counter()
    for line in data.read_text().splitlines():
        text, _, count = line.rpartition(" ")
        places = re.findall(r"([^;]+) \(([^;]+):\d+\)", text)
        names = [COMPREHENSION.sub("", name) or "<module>" for name, _ in places]
        if ("main", str(program)) in places and mpi_function not in names:
            stacks[Stack(tuple(Frame(name, "") for name in reversed(names)), names[0] == "<module>")] += int(
                count
            )
    return stacks


def functions(stacks):
    """By name and module, as in report.json. A stack that is cut short lacks callers, so totals leave it out."""
    own, total = Counter(), Counter()
    for stack, count in stacks.items():
        own[stack.frames[0]] += count
        total.update(dict.fromkeys(stack.frames, count * stack.whole))
    samples, whole = stacks.total(), sum(count for stack, count in stacks.items() if stack.whole)
    return {
        name: dict(
            zip(
                ["share", "error", "total", "total_error"],
                [*_with_error(own[name], samples), *_with_error(total[name], whole)],
                strict=True,
            )
        )
        for name in total
    }


def _with_error(count, samples):
    """A share, and half its 95% interval."""
    if not samples:
        return None, None
    share = count / samples
    return share, 1.96 * (share * (1 - share) / samples) ** 0.5
