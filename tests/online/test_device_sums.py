"""The devices' sums of a job with 16,384 ranks, merged as the tree would merge them."""

from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from onlinetrace.arrays import table, text_key
from onlinetrace.model.detail import Detail
from onlinetrace.model.measured import JobFacts
from onlinetrace.model.report import Documents, Report
from onlinetrace.model.site_names import SiteNames
from onlinetrace.model.work import Device, LateRank
from onlinetrace.online.devices.arrivals import Arrivals
from onlinetrace.online.devices.replies import ARRIVAL, DEVICE, LATE_RANK, NAME, PAIRED, merge
from onlinetrace.online.devices.root import DevicesRoot
from onlinetrace.online.host_cost import Taken
from onlinetrace.report.wording.render import put_in_words

RANKS, HOSTS, FAN_OUT = 16_384, 256, 16
MS = 1_000_000
BUSIEST, MOST_ACTIVE, STRAGGLER = 16_000, 9_000, 12_345
KERNELS, COPIES, COLLECTIVES = np.random.default_rng(0).uniform(1, 2, (3, RANKS))
KERNELS[BUSIEST], COPIES[MOST_ACTIVE] = 3, 7
ALL_REDUCE = "nccl:all_reduce"


def reply(host):
    """Ranks are dealt round the hosts. Each has a device, a kernel of its own, and eight open collectives with a
    rank of the next or the previous host. Each host has waited for the straggler, and briefly for 64 others.
    """
    ranks = np.arange(host, RANKS, HOSTS)
    devices = table(
        DEVICE, rank=ranks, kernels=KERNELS[ranks], copies=COPIES[ranks], collectives=COLLECTIVES[ranks]
    )
    times = {f"kernel of {rank}": 10 * MS + rank for rank in ranks.tolist()} | {
        "gemm": 1000 * MS,
        ALL_REDUCE: MS,
    }
    kinds = [text_key("collective" if name == ALL_REDUCE else "kernel") for name in times]
    keys, time = list(map(text_key, times)), list(times.values())
    names = table(NAME, key=keys, kind=kinds, on_device=1, count=1, timed=1, time=time)
    late = np.append(
        table(LATE_RANK, key=(ranks + 1) % RANKS, waiting=MS),
        table(
            LATE_RANK,
            key=[STRAGGLER],
            count=5 * (STRAGGLER in ranks),
            waiting=100 * MS * (STRAGGLER not in ranks),
        ),
    )
    members = np.repeat(ranks, 8)
    collective = 8 * (members // 2) + np.tile(np.arange(8), len(ranks))
    return {
        **dict.fromkeys(("devices", "busiest"), devices),
        "count": len(ranks),
        "times": np.array([KERNELS, COPIES, COLLECTIVES])[:, ranks].sum(axis=1),
        "most_active": (KERNELS + COPIES + COLLECTIVES)[ranks].max(),
        "work": sum(time) / 1e9,
        "in_calls": 1.0,
        "names": {"rows": names, "cuts": 0},
        "texts": {text_key(text): text for text in (*times, "kernel", "collective")},
        "arrivals": table(ARRIVAL, key=collective, last=members, rank=members, members=2, count=1),
        "late_ranks": {"rows": late, "cuts": 0},
        "earliest": table(PAIRED, key=ranks, last=ranks, rank=ranks, name=text_key(ALL_REDUCE)),
        "estimated": False,
        "has_lost_cupti": False,
    }


def through_the_tree(replies):
    replies = [merge([sums]) for sums in replies]
    while len(replies) > 1:
        replies = [merge(replies[first : first + FAN_OUT]) for first in range(0, len(replies), FAN_OUT)]
    return replies[0]


def report_of(sums):
    report = Report(state="running", ranks=RANKS, elapsed=20, updated="", job=JobFacts(["./train"]))
    run = SimpleNamespace(ranks=SimpleNamespace(taken=Taken(0, 0, 0, 0, 0, 1)))
    DevicesRoot(run).add_fields(
        Documents(report, Detail(windows=[], edges=[], behaviours=[]), SiteNames()), sums
    )
    put_in_words(report)
    return report


@pytest.fixture(scope="module", params=["in order", "shuffled"])
def sums(request):
    hosts = (
        range(HOSTS) if request.param == "in order" else np.random.default_rng(1).permutation(HOSTS).tolist()
    )
    return through_the_tree(map(reply, hosts))


def test_no_table_grows_with_the_job(sums):
    assert len(sums["devices"]) == 1024
    assert len(sums["names"]["rows"]) <= 4096
    assert len(sums["texts"]) <= 4096 + 2
    assert len(sums["late_ranks"]["rows"]) <= 256
    assert len(sums["arrivals"]) == 16_384
    assert len(sums["earliest"]) == 256


def test_the_totals_are_of_all_devices(sums):
    devices = report_of(sums).devices
    totals = devices.totals
    assert [device.rank for device in devices.devices] == list(range(1024))
    assert totals.count == RANKS
    assert [totals.kernels, totals.copies, totals.collectives] == approx(
        [KERNELS.sum(), COPIES.sum(), COLLECTIVES.sum()]
    )
    assert totals.most_active == approx(KERNELS[MOST_ACTIVE] + 7 + COLLECTIVES[MOST_ACTIVE])
    assert totals.busiest == Device(BUSIEST, 0, 3, COPIES[BUSIEST], COLLECTIVES[BUSIEST])
    assert devices.work == approx(HOSTS * 1.001 + RANKS * 0.01 + sum(range(RANKS)) / 1e9)


def test_the_largest_kernel_the_collectives_and_the_straggler_are_exact(sums):
    report = report_of(sums)
    gemm, (all_reduce,) = report.kernels[0], report.collectives
    assert (gemm.name, gemm.count, gemm.time, gemm.estimated) == ("gemm", HOSTS, approx(HOSTS), False)
    assert (all_reduce.count, all_reduce.time, all_reduce.estimated) == (HOSTS, approx(HOSTS / 1000), False)
    assert report.devices.late_ranks[0] == LateRank(STRAGGLER, 5, approx((HOSTS - 1) * 0.1 + 0.001))


def test_the_arrivals_that_are_kept_have_all_their_members(sums):
    arrivals = sums["arrivals"]
    assert (arrivals["count"] == 2).all()
    assert (arrivals["rank"] == 2 * (arrivals["key"] // 8) + 1).all()


def test_a_sum_that_lacks_a_hosts_part_is_not_shown_as_exact():
    """One host has so many larger kernels and late ranks that it leaves out what is largest on the other."""
    crowded, other = reply(0), reply(1)
    keys, kind = np.arange(1, 5000), text_key("kernel")
    larger = table(NAME, key=keys, kind=kind, on_device=1, count=1, timed=1, time=1001 * MS)
    crowded["names"]["rows"] = np.append(crowded["names"]["rows"], larger)
    crowded["texts"] |= {key: f"kernel {key}" for key in keys.tolist()}
    later = table(LATE_RANK, key=keys, waiting=101 * MS)
    crowded["late_ranks"]["rows"] = np.append(crowded["late_ranks"]["rows"], later)
    other["names"]["rows"]["time"] *= 2
    other["late_ranks"]["rows"]["waiting"] *= 2
    report = report_of(through_the_tree([crowded, other]))
    assert [(kernel.count, kernel.estimated) for kernel in report.kernels[:2]] == [(1, True), (1, False)]
    assert report.kernels[0].name == "gemm" and "may be too low" in report.warning("dropped_spans").message
    assert report.devices.late_ranks[0].rank == STRAGGLER and report.devices.estimated


def test_hosts_learn_how_long_they_waited_and_for_whom():
    """Rank 1 begins an all-reduce 30 ms after rank 0. Rank 2 begins it 10 ms after, and leaves it 5 ms later."""
    spans = np.array(
        [(7, 0, 3, text_key(ALL_REDUCE))], [(name, "i8") for name in ("group", "ordinal", "members", "name")]
    )
    hosts = [Arrivals(most=10) for _ in range(3)]
    for rank, (start, end) in enumerate([(0, 40), (30, 40), (10, 15)]):
        hosts[rank].add(rank, spans, np.array([start * MS]), np.array([end * MS]))
    complete = merge([reply(rank) | {"arrivals": host.unpaired()} for rank, host in enumerate(hosts)])[
        "arrivals"
    ]
    for host in hosts:
        host.settle(complete)
    assert [host.late_ranks.tolist() for host in hosts] == [
        [(1, 0, 30 * MS, 0)],
        [(1, 1, 0, 0)],
        [(1, 0, 5 * MS, 0)],
    ]
    assert not any(len(host.unpaired()) for host in hosts)
