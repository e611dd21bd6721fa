"""Reads exports back: OTF2 and Perfetto with their own tools, and Paraver's text by its specification."""

import gzip
import re
import subprocess
from collections import Counter, defaultdict
from types import SimpleNamespace

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

from tests.support.jobs import need

CALL_TYPES = range(50000001, 50000006)


def _bytes(path):
    return (
        path.read_bytes()
        if path.exists()
        else gzip.decompress(path.with_name(path.name + ".gz").read_bytes())
    )


def read_paraver(stem):
    """`calls` are (task, name, start, end); `events` are (task, time, type, value)."""
    header, *lines = _bytes(stem.with_suffix(".prv")).decode().splitlines()
    labels = {}
    for block in stem.with_suffix(".pcf").read_text("utf-8").split("\n\n"):
        if block.startswith("EVENT_TYPE"):
            types, _, values = block.partition("\nVALUES\n")
            names = {int(line.split()[0]): line.split(" ", 1)[1] for line in values.splitlines()}
            labels |= {int(line.split()[1]): names for line in types.splitlines()[1:]}
    records = [[int(field) for field in line.split(":")] for line in lines if not line.startswith("c:")]
    assert [record[5] for record in records] == sorted(record[5] for record in records)
    events = [(r[3], r[5], *r[i : i + 2]) for r in records if r[0] == 2 for i in range(6, len(r), 2)]
    assert all(kind in labels and (not labels[kind] or value in labels[kind]) for _, _, kind, value in events)
    calls, inside = [], {}
    for _, _, _, task, thread, time, kind, value, *_ in (
        r for r in records if r[0] == 2 and r[6] in CALL_TYPES
    ):
        if value:
            assert (task, thread) not in inside
            inside[task, thread] = (task, labels[kind][value], time)
        else:
            calls.append((*inside.pop((task, thread)), time))
    assert not inside
    return SimpleNamespace(
        header=header,
        communicators=[line for line in lines if line.startswith("c:")],
        states=[(r[3], *r[5:]) for r in records if r[0] == 1],
        events=events,
        calls=calls,
        messages=[r[1:] for r in records if r[0] == 3],
        labels=labels,
    )


def print_otf2(folder):
    """What `otf2-print` shows, which must have no warning. `records` are (kind, location, time, text)."""
    command = [need("otf2-print"), "-Werror", "-A", folder / "traces.otf2"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    definitions, _, events = result.stdout.partition("=== Events")
    assert "INVALID" not in result.stdout
    found = re.findall(r"^([A-Z_]+) +(\d+) +(\d+) +(.*(?:\n +ADDITIONAL.*)?)$", events, re.MULTILINE)
    records = [(kind, int(location), int(time), text) for kind, location, time, text in found]
    entered = [re.match(r'Region: "(.*)" <', text)[1] for kind, _, _, text in records if kind == "ENTER"]
    kinds = Counter(record[0] for record in records)
    return SimpleNamespace(definitions=definitions, records=records, kinds=kinds, entered=Counter(entered))


def read_perfetto(stem):
    """`slices` have track, name, start, end, notes and source; `flows` are pairs of slices.

    An instant is a slice of no length, `within` another. Perfetto starts a flow at the slice that began first.
    """
    trace = Trace.FromString(_bytes(stem.with_suffix(".pftrace")))
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    interned = trace.packet[0].interned_data
    names, note_names = (
        {e.iid: e.name for e in list} for list in (interned.event_names, interned.debug_annotation_names)
    )
    sources = {source.iid: source for source in interned.source_locations}
    tracks = {
        p.track_descriptor.uuid: p.track_descriptor.name
        for p in trace.packet
        if p.HasField("track_descriptor")
    }
    slices, inside, flows = [], {}, defaultdict(lambda: [None, None])
    for packet in (packet for packet in trace.packet if packet.HasField("track_event")):
        event = packet.track_event
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            assert event.track_uuid not in inside
            inside[event.track_uuid] = current = SimpleNamespace(
                track=tracks[event.track_uuid],
                name=names[event.name_iid],
                start=packet.timestamp,
                notes={note_names[note.name_iid]: note.uint_value for note in event.debug_annotations},
                source=sources.get(event.source_location_iid),
            )
        elif event.type == TrackEvent.TYPE_INSTANT:
            within = inside.get(event.track_uuid)
            current = SimpleNamespace(name=names[event.name_iid], start=packet.timestamp, within=within)
        else:
            current = inside.pop(event.track_uuid)
            current.end = packet.timestamp
            slices.append(current)
        for end, ids in enumerate((event.flow_ids, event.terminating_flow_ids)):
            for id in ids:
                flows[id][end] = current
    assert not inside
    assert all(first.start < last.start for first, last in flows.values())
    return SimpleNamespace(tracks=list(tracks.values()), slices=slices, flows=list(flows.values()))
