"""What several of the recorder's tests assert."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np

from onlinetrace.model.records import UNKNOWN_ORDINAL, Op

PROGRAMS = Path(__file__).parent / "programs"


def source_lines(places):
    """The line of each (module, offset), by binutils rather than by the product."""
    lines = {}
    for module in {module for module, _ in places}:
        offsets = [offset for other, offset in places if other == module]
        found = subprocess.check_output(["addr2line", "-e", module, *map(hex, offsets)], text=True)
        for offset, place in zip(offsets, found.splitlines(), strict=True):
            line = place.split()[0].rpartition(":")[2]
            lines[module, offset] = int(line) if line.isdigit() else None
    return lines


def totals_by_line(rank):
    """{(call, line): [count, bytes]} of the thread that initialised MPI."""
    sites = rank.memory.sites()
    lines = source_lines([site.stack[0][:2] for site in sites if not site.python])
    totals = defaultdict(lambda: [0, 0])
    for edge in rank.memory.threads()[0].edges():
        site = sites[edge["site"]]
        total = totals[site.call, site.stack[0].offset if site.python else lines[site.stack[0][:2]]]
        total[0] += int(edge["count"])
        total[1] += int(edge["bytes"])
    return dict(totals)


def messages(ranks, op):
    """{(comm, sender, receiver, tag, ordinal): bytes} as the senders or the receivers recorded them."""
    found = {}
    for number, rank in ranks.items():
        events = np.concatenate([rank.events(thread=thread.thread) for thread in rank.memory.threads()])
        events = events[(events["op"] == op) & (events["ordinal"] != UNKNOWN_ORDINAL)]
        for comm, peer, tag, ordinal, size in events[["comm", "peer", "tag", "ordinal", "bytes"]].tolist():
            key = (comm, *((number, peer) if op == Op.SEND else (peer, number)), tag, ordinal)
            assert key not in found
            found[key] = size
    return found


def assert_links(events):
    """Every completion of a request points at the event that began it."""
    begins = {Op.SEND_DONE: Op.SEND, Op.RECV: Op.POST, Op.COLLECTIVE_DONE: Op.COLLECTIVE_START}
    assert events["link"][np.isin(events["op"], [Op.SEND_DONE, Op.COLLECTIVE_DONE])].all()
    for done, begun in begins.items():
        (at,) = np.nonzero((events["op"] == done) & (events["link"] > 0))
        first = events[at - events["link"][at]]
        assert (first["op"] == begun).all()
        assert (first["comm"] == events["comm"][at]).all()
        assert ((first["tag"] == events["tag"][at]) | (first["tag"] == -1)).all()


def assert_time_adds_up(rank):
    """The totals account for every tick between MPI_Init and the last event, and events are in order."""
    events, edges = rank.events(), rank.memory.threads()[0].edges()
    assert (edges["burst_ticks"] + edges["call_ticks"]).sum() == events["end"][-1] - rank.memory.init_ticks
    assert (np.diff(events["start"]) >= 0).all()
    assert (events["end"] >= events["start"]).all()


def written_truth(path):
    totals = defaultdict(lambda: [0, 0])
    for line, size, call in re.findall(r"^(\d+) (\d+) (\w+?)(?:_c)?\(", path.read_text(), re.MULTILINE):
        total = totals[call.replace("MPIX_", "MPI_"), int(line)]
        total[0] += 1
        total[1] += int(size)
    return dict(totals)


def commented_truth(source):
    lines = enumerate(source.read_text().splitlines(), 1)
    found = ((number, re.search(r"(MPI_[A-Z][a-z]+).* (\d+) (\d+)$", line)) for number, line in lines)
    return {(match[1], number): [int(match[2]), int(match[3])] for number, match in found if match}
