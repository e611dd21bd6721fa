"""A rank's shared memory in the real layout, written from NumPy arrays instead of by the recorder."""

import mmap
import os
import zlib
from functools import lru_cache

import numpy as np

from onlinetrace.model import records
from onlinetrace.sources.live.rank import RankMemory


def table(dtype, **columns):
    """Records from columns or scalars. Fields left out get what the recorder writes for "none"."""
    rows = np.zeros(max((len(column) for column in columns.values() if np.ndim(column)), default=1), dtype)
    absent = {"peer": -1, "tag": -1, "ordinal": -1, "count": 1, "cpu": -1, "counters": -1}
    for name, column in ({key: absent[key] for key in absent.keys() & dtype.names} | columns).items():
        rows[name] = column
    return rows


@lru_cache(maxsize=8)
def _places(slots_at, head_at, capacity, width):
    """For each slot of a ring, the numbers of its words in the memory, and then that of the head."""
    words = slots_at + np.arange(capacity * width).reshape(capacity, width)
    return np.column_stack([words, np.full(capacity, head_at)])


class FakeRank:
    """Site 0 is MPI_Init, and communicator 1 is the world, as in a real rank."""

    def __init__(self, rank=0, size=1, *, events=4096, bursts=1024, threads=1, init_ticks=0, counters=()):
        tables = [
            ("events", records.EVENT, events),
            ("bursts", records.BURST, bursts),
            ("edges", records.EDGE, 1024),
        ]
        self._end = records.HEADER.itemsize
        total = self._end + size * records.PEER.itemsize + len(records.Labelled) * 64 * records.RANGE.itemsize
        total += threads * sum(dtype.itemsize * capacity for _, dtype, capacity in tables)
        self.fd = os.memfd_create("fake-rank")
        os.ftruncate(self.fd, total)
        self._memory = mmap.mmap(self.fd, total)
        self.header = np.frombuffer(self._memory, records.HEADER, 1).reshape(())
        fields = {
            "magic": records.MAGIC,
            "rank": rank,
            "size": size,
            "pid": os.getpid(),
            "library": b"Fake MPI",
        }
        fields |= {"init_ticks": init_ticks, "ticks_per_second": 1e9, "thread_count": threads}
        for name, value in fields.items():
            self.header[name] = value
        self.header["counters"][: len(counters)] = counters
        self._peers = self._place(self.header["peers"], records.PEER, size)
        for kind in records.Labelled:
            self._place(self.header["labels"]["ranges"][kind, ...], records.RANGE, 64)
        self.header["labels"]["count"] = 1
        self._slots = {
            (thread, name): self._place(self.header["threads"][name][thread, ...], dtype, capacity)
            for thread in range(threads)
            for name, dtype, capacity in tables
        }
        self._texts = {"": 0}
        self._text_end = 1
        self._edge_rows = {}
        self._places = {}
        self.add_site("MPI_Init", offset=1)
        self.add_communicator(records.WORLD, size, rank)

    def memory(self):
        """The agent's view."""
        return RankMemory(os.dup(self.fd))

    def add_site(self, call, module="/bin/app", offset=0):
        """Returns the site's number. Equal arguments give equal ids on every rank."""
        number = int(self.header["site_count"])
        id_ = zlib.crc32(repr((call, module, offset, "", 0)).encode())
        self.header["frames"][number] = (offset, self._text(module), True)
        self.header["sites"][number] = (id_, self._text(call), number, 1, False)
        self.header["site_count"] += 1
        return number

    def add_communicator(self, id_, size, rank):
        self.header["communicators"][int(self.header["communicator_count"])] = (id_, size, rank)
        self.header["communicator_count"] += 1

    def add_mark(self, name, count, ticks):
        """Gives a new mark its totals."""
        marks = self.header["labels"][records.Labelled.MARKS, ...]
        known = marks["text"].item().ljust(1, b"\0")  # NumPy drops the zeros at the end
        marks["text"] = known + b"\0" + name.encode()
        marks["entries"][int(marks["count"])] = table(
            records.LABEL, name=len(known) + 1, count=count, ticks=ticks
        )[0]
        marks["count"] += 1

    def add_events(self, events, thread=0):
        self._append("events", events, thread)

    def add_bursts(self, bursts, thread=0):
        self._append("bursts", bursts, thread)

    def add_totals(self, edges, thread=0):
        """Adds EDGE records to the totals of their (previous, site)."""
        rows = self._edge_rows.setdefault(thread, {})
        at = [rows.setdefault(key, len(rows)) for key in edges[["previous", "site"]].tolist()]
        slots = self._slots[thread, "edges"]
        for name in ("previous", "site"):
            slots[name][at] = edges[name]
        for name in ("count", "burst_ticks", "call_ticks", "bytes"):
            np.add.at(slots[name], at, edges[name])
        self.header["threads"]["edges"]["head"][thread] = len(rows)

    def play(self, events, min_burst=20_000, thread=0):
        """Appends events with the bursts and totals that they imply. A burst's CPU time is its ticks."""
        head = int(self.header["threads"]["events"]["head"][thread])
        ring = self._slots[thread, "events"]
        last = ring[(head - 1) % len(ring)] if head else {"end": self.header["init_ticks"], "site": 0}
        first = events["flags"] & records.Flag.EXTRA == 0
        calls = events[first]
        start, end = np.append(last["end"], calls["end"][:-1]), calls["start"]
        pair = {"previous": np.append(last["site"], calls["site"][:-1]), "site": calls["site"]}
        sends = np.isin(events["op"], [records.Op.SEND, records.Op.COLLECTIVE, records.Op.COLLECTIVE_START])
        bursts = table(
            records.BURST, start=start, end=end, cpu=end - start, event=head + first.nonzero()[0], **pair
        )
        totals = table(records.EDGE, count=calls["count"], burst_ticks=end - start + calls["between"], **pair)
        totals["call_ticks"] = calls["end"] - end - calls["between"]
        totals["bytes"] = np.add.reduceat(events["bytes"] * sends, first.nonzero()[0])
        self.add_events(events, thread)
        self.add_bursts(bursts[end - start >= min_burst], thread)
        self.add_totals(totals, thread)

    def set_peer_bytes(self, ranks, sent):
        self._peers[: len(ranks)] = table(records.PEER, rank=ranks, bytes=sent)
        self.header["peers"]["head"] = len(ranks)

    def set_now(self, now, thread=0):
        """`now` is a records.Now, or None for computing."""
        site, since, *rest = now or (0,) * 6
        self.header["threads"]["now"][thread] = (since, 0, site, *rest)

    def note(self, note):
        self.header["notes"] |= int(note)

    def close(self):
        os.close(self.fd)

    def _place(self, entry, dtype, capacity):
        entry["at"], entry["capacity"] = self._end, capacity
        self._end += dtype.itemsize * capacity
        return np.frombuffer(self._memory, dtype, capacity, int(entry["at"]))

    def _append(self, name, rows, thread):
        """The head rises after each record, as the recorder's does: one `put` stores its words in order."""
        if (thread, name) not in self._places:
            slots, head = self._slots[thread, name], self.header["threads"][name]["head"][thread:]
            at = ((part.ctypes.data - self.header.ctypes.data) // 8 for part in (slots, head))
            self._places[thread, name] = _places(*at, len(slots), slots.itemsize // 8)
        places, words = self._places[thread, name], np.frombuffer(self._memory, np.int64)
        end, rows = words[places[0, -1]] + len(rows), np.ascontiguousarray(rows[-len(places) :])
        values = np.empty((len(rows), places.shape[1]), np.int64)
        values[:, :-1] = rows.view(np.int64).reshape(-1, places.shape[1] - 1)
        values[:, -1] = np.arange(end - len(rows), end) + 1
        words.put(places[(values[:, -1] - 1) % len(places)], values)

    def _text(self, text):
        if text not in self._texts:
            at = records.HEADER.fields["text"][1] + self._text_end
            data = os.fsencode(text)
            self._memory[at : at + len(data)] = data
            self._texts[text] = self._text_end
            self._text_end += len(data) + 1
        return self._texts[text]
