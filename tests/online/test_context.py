from functools import reduce
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest
from pytest import approx

from onlinetrace.online.context import netlink as context_netlink
from onlinetrace.online.context import spread as context_spread
from onlinetrace.online.context.counters import Counters
from onlinetrace.online.context.disturbances import Disturbances
from onlinetrace.online.context.leaf import ContextLeaf
from onlinetrace.online.context.meter import Meter
from onlinetrace.online.context.root import ContextFeature
from onlinetrace.report.wording.templates import in_words
from tests.online.watching import reported


class Machine:
    """A host with rank 0 and rank 1 of four, whose /sys is as in the kernel's sysfs-class-infiniband."""

    def __init__(self, root):
        self.root, self.now, self.name = root, 0.0, "node7"
        self.sent = np.zeros(4, np.int64)
        self.collective = 0
        self.ours = 0  # the seconds that we take from the ranks in a second
        self.ranks = {0: self, 1: IdleRank()}
        self.pid, self.size = 100, 4

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(f"{text}\n")

    def port(self, data, wait=0, packets=0, port="mlx5_0/ports/1", state="4: ACTIVE"):
        self.write(f"sys/class/infiniband/{port}/state", state)
        for name, value in (("data", data), ("wait", wait), ("packets", packets)):
            if value is not None:
                self.write(f"sys/class/infiniband/{port}/counters/port_xmit_{name}", value)

    def watch(self):
        self.meter = Meter(
            lambda: self.ranks, Counters(self.root), lambda: self.now, lambda: self.ours * self.now
        )
        host = SimpleNamespace(name=self.name, on_tick=[], memories={}, part=lambda kind: kind(host))
        self.leaf = ContextLeaf(host)
        self.leaf.meter = self.meter
        ranks = SimpleNamespace(seconds=lambda time: time)
        self.context = ContextFeature(SimpleNamespace(tree=self, ranks=ranks, clock=lambda: self.now))

    def ask(self, step, params):
        return SimpleNamespace(value=msgpack.unpackb(msgpack.packb(self.leaf.look()), strict_map_key=False))

    def window(self, seconds=1):
        """The means so far."""
        self.now += seconds
        self.context.before_report()
        self.report = reported(self.context)
        self.field = self.report.context
        return {name: summary and summary.mean for name, summary in self.field.metrics.items()}

    def peer_bytes(self):
        return np.arange(4), self.sent

    def threads(self):
        edges = {"site": np.arange(3), "bytes": np.array([self.sent.sum(), self.collective, self.collective])}
        return [SimpleNamespace(edges=lambda: edges)]

    def sites(self, since):
        return [SimpleNamespace(call=call) for call in ("MPI_Send", "MPI_Allgather", "MPI_Alltoall")][since:]


class IdleRank:
    pid, size = 101, 4

    def peer_bytes(self):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)

    def threads(self):
        return []

    def sites(self, since):
        return []


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_infiniband_counts_words_of_four_bytes_on_every_active_port(machine):
    for step in (0, 1):
        machine.port(10**12 + step * 1000, wait=5 + step * 600)
        machine.port(step * 500, port="mlx5_1/ports/1")
        machine.port(step * 999, port="mlx5_1/ports/2", state="1: DOWN")
        machine.port("N/A (no PMA)", port="mlx4_0/ports/1")
        if not step:
            machine.watch()
    machine.sent[1:] = 10**9, 1500, 500  # rank 1 is on this host
    machine.collective = 100
    means = machine.window(2)
    assert machine.field.network == "infiniband"
    names = ("injection", "traffic", "traffic_ratio", "other_traffic", "stalls", "stalls_per_byte")
    assert [means[name] for name in names] == approx([1000, 3000, 3, (4000 - 300 - 100) / 2, 300, 0.1])


@pytest.mark.parametrize(
    "readings",
    [
        (2**32 - 1001, 2**32 - 1, 2**32 - 1),  # stuck at its largest value
        (2**32 - 1500, 500, 1500),  # wrapped
        (10**9, 3, 1003),  # reset
        (5000, "N/A (no PMA)", 7000),
        (5000, "", 7000),
    ],
)
def test_a_counter_that_misbehaves_gives_no_false_rate(machine, readings):
    machine.port(readings[0] - 1000)
    machine.watch()
    for reading in readings:
        machine.port(reading)
        assert machine.window()["traffic"] == 4000


def test_bytes_from_before_the_first_reading_do_not_count(machine):
    machine.sent[2] = 10**9
    machine.watch()
    assert machine.window(0.001)["injection"] is None
    machine.sent[2] += 500
    assert machine.window(0.999)["injection"] == approx(500)


def test_the_time_after_the_ranks_ended_does_not_count(machine):
    machine.watch()
    machine.sent[2], machine.now = 500, 1
    machine.meter.stop()
    assert machine.window(3)["injection"] == machine.window()["injection"] == 500


def test_what_is_missing_is_null(machine):
    machine.port(0, wait=None)
    machine.port(0, port="mlx5_1/ports/1")
    machine.watch()
    machine.port(10, wait=None)
    machine.sent[3] = 10**6  # by a path that these ports do not see
    known = {name for name, mean in machine.window().items() if mean is not None}
    assert known == {"injection", "traffic"}


def test_the_kernels_counters(machine, monkeypatch):
    monkeypatch.setattr(context_netlink, "outward_links", lambda: {2: "eth0"})
    for step in range(6):
        queues = [(2, context_netlink.Queue(30 * step, 700)), (3, context_netlink.Queue(999 * step, 9))]
        monkeypatch.setattr(context_netlink, "queues", lambda queues=queues: queues)
        row = f"1 1 0 0 0 0 0 0 {10_000 * step} {10 * step} 0 0 0 0 0 0"
        machine.write("proc/net/dev", f"Inter-|\n face |\n    lo: {row}\n  eth0:{row}\n bond0: {row}")
        machine.write("proc/net/snmp", f"Ip: A\nIp: 1\nTcp: OutSegs RetransSegs\nTcp: {50 * step} {step}")
        machine.write("proc/stat", f"cpu  {150 * step} 0 0 {30 * step} 0 0 0 {20 * step} {99 * step} 0")
        machine.write("proc/pressure/cpu", f"some avg10=0.00 avg60=0.00 avg300=0.00 total={250_000 * step}")
        for pid in (100, 101):
            machine.write(f"proc/{pid}/schedstat", f"5 {300_000_000 * step} 5")
            machine.write(f"proc/{pid}/status", f"Name:\ta\nnonvoluntary_ctxt_switches:\t{40 * step}")
        means = machine.window() if step else machine.watch()
    expected = {"traffic": 10_000, "other_traffic": 8720, "stalls": 30, "backlog": 700, "retransmits": 0.02}
    expected |= {"steal": 0.1, "pressure": 0.25, "cpu_wait": 0.3, "preemptions": 40}
    assert {name: means[name] for name in expected} == approx(expected)
    stretches = [(s.cause, s.start, s.end, s.host) for s in machine.field.disturbances]
    assert stretches == [("steal", 0, 5, "node7"), ("cpu_wait", 3, 5, "node7")]
    assert (
        "ranks on node7 waited for a CPU up to 30% of the time" in machine.report.warning("disturbed").message
    )


def test_a_wait_that_began_before_its_window_is_not_more_than_all_of_it(machine):
    for step, waited in enumerate([0, 0, 0, 3 * 10**9]):
        for pid in (100, 101):
            machine.write(f"proc/{pid}/schedstat", f"5 {waited} 5")
            machine.write(f"proc/{pid}/status", "nonvoluntary_ctxt_switches:\t1")
        means = machine.window(1 if waited else 3) if step else machine.watch()
    assert means["cpu_wait"] == approx(3 / 4)
    assert [stretch.peak for stretch in machine.field.disturbances] == [1]


@pytest.mark.parametrize(("ours", "share"), [(0, 0.1), (0.15, 0.025)])
def test_a_wait_after_start_up_counts_unless_it_is_for_us(machine, ours, share):
    machine.ours = ours
    for second, waited in ((0, 0), (3, 2.0), (5, 2.2)):
        for pid in (100, 101):
            machine.write(f"proc/{pid}/schedstat", f"5 {int(waited * 1e9)} 5")
            machine.write(f"proc/{pid}/status", "nonvoluntary_ctxt_switches:\t1")
        machine.now = second
        machine.meter.tick() if second else machine.watch()
    assert machine.window(0)["cpu_wait"] == approx(share)


def test_summaries_over_many_hosts_are_right_and_small():
    values = np.append(np.random.default_rng(0).lognormal(10, 1, 3000), np.zeros(1000))
    groups = [
        reduce(context_spread.merge, map(context_spread.of, part.tolist()))
        for part in values.reshape(100, -1)
    ]
    merged = reduce(context_spread.merge, groups)
    summary = context_spread.summary(merged)
    assert (summary.mean, summary.variance) == approx((values.mean(), values.var()))
    assert [summary.p75, summary.p95, summary.p99] == approx(np.percentile(values, [75, 95, 99]), rel=0.015)
    assert len(msgpack.packb(merged)) < 2000


def test_the_warning_says_when():
    disturbances = Disturbances()
    for second in range(1, 11):
        busy = 4 <= second <= 6
        sums = {"traffic": 2e7, "other_traffic": 1e7 if busy or second == 9 else 0, "stalls": 50 * busy}
        disturbances.add(second, 2, sums, {"cpu_wait": {"share": 0.01, "host": "a"}})
        assert bool(disturbances.notices()) == (second >= 4)
    message = " ".join(in_words(notice, SimpleNamespace(context=None)) for notice in disturbances.notices())
    assert "30% of the run" in message and "From 3 s to 6 s, the links" in message and "5 MB/s" in message


def test_a_long_run_keeps_few_stretches_and_their_true_time():
    disturbances = Disturbances()
    for second in range(1, 1001):
        disturbances.add(second, 1, {}, {"steal": {"share": 0.5 * (second % 2), "host": "a"}})
    assert len(disturbances.stretches()) == 16
    assert sum(stretch.time for stretch in disturbances.stretches()) == 500
