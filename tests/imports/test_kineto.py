import gzip
import json
import re

import numpy as np
import pytest
from pytest import approx

from onlinetrace import InputError
from onlinetrace.sources.imports import files
from onlinetrace.sources.imports.kineto.elements import Elements
from tests.imports.made import Profile, imported, message_of, warning_codes
from tests.support import jobs
from tests.support.exports import read_perfetto
from tests.support.running import ask, refusal


def overlapping(steps=10):
    """A kernel of 10 ms is launched, the host works for 4 ms, and then waits."""
    profile = Profile()
    for step in range(steps):
        now = step * 10_020
        profile.add("user_annotation", f"ProfilerStep#{step}", now, 10_020)
        profile.launch("gemm", now, now + 10, 10_000)
        profile.call("cudaStreamSynchronize", now + 4000, 6015)
    return profile


def test_the_critical_path_and_what_ifs(tmp_path):
    report = imported(tmp_path, overlapping().save(tmp_path)).report
    assert report["kernels"] == [
        {"name": "gemm", "kind": "kernel", "count": 10, "time": approx(0.1), "estimated": False}
    ]
    assert report["efficiency"]["device"]["offload"] == approx(0.4, abs=0.005)
    (path,) = report["critical_path"]
    assert sum(path["kinds"].values()) == approx(1) and path["kinds"]["kernel"] > 0.99
    speedups = [
        ask("predict", tmp_path / "run0", "--kind", change)["speedup"]
        for change in ("Kernel=5", "compute=4", "kernel=0.5")
    ]
    assert speedups == approx([2.5, 1, 0.5], rel=0.01)
    assert "Only --kind" in refusal("predict", tmp_path / "run0", "--latency", "1us")


def test_the_devices_factors(tmp_path):
    """In 100 ms, two devices run kernels for 60 and 30 ms, and the first copies for another 20."""
    first, second = Profile(0, 2), Profile(1, 2)
    for profile, length in (first, 60_000), (second, 30_000):
        profile.add("user_annotation", "ProfilerStep#1", 0, 100_000)
        profile.launch("gemm", 0, 10, length)
    first.launch("Memcpy DtoD", 10, 50_010, 30_000, stream=8, cat="gpu_memcpy", bytes=1000)
    run = imported(tmp_path, second.save(tmp_path), first.save(tmp_path))
    factors = {
        "parallel": 0.45,
        "load_balance": 0.75,
        "communication": 0.75,
        "orchestration": 0.8,
        "offload": 1,
    }
    assert run.report["efficiency"]["device"] == approx(factors, abs=0.001)
    totals = run.report["devices"]["totals"]
    assert totals.pop("busiest") == approx(
        {"rank": 0, "device": 0, "kernels": 0.06, "copies": 0.02, "collectives": 0}
    )
    assert totals == approx(
        {"count": 2, "kernels": 0.09, "copies": 0.02, "collectives": 0, "most_active": 0.08}
    )
    (copy,) = (span for span in run.spans().to_pylist() if span["kind"] == "copy")
    assert (copy["rank"], copy["device"], copy["lane"], copy["bytes"], copy["start"]) == (
        0,
        0,
        8,
        1000,
        50_010_000,
    )


def training(rank):
    """Rank 1's kernel is 5 ms longer, and an all-reduce on another stream ends 1 ms after it."""
    profile = Profile(rank, 2)
    for step in range(8):
        now, length = step * 8030, 2000 + 5000 * rank
        profile.launch("backward", now, now + 10, length)
        notes = {"Collective name": "allreduce", "In msg nelems": 250, "dtype": "Float", "Group size": 2}
        profile.launch(
            "ncclDevKernel_Generic(x)", now + 20, now + 12 + length, 8000 - length, stream=9, **notes
        )
        profile.call("cudaDeviceSynchronize", now + 40, 7980)
    return profile


def test_the_late_rank(tmp_path):
    report = imported(tmp_path, *(training(rank).save(tmp_path) for rank in range(2))).report
    assert report["collectives"] == [
        {
            "name": "all_reduce",
            "library": "nccl",
            "count": 16,
            "bytes": 16_000,
            "estimated": False,
            "time": approx(0.056),
            "waiting": approx(0.04),
        }
    ]
    assert [each["rank"] for each in report["devices"]["collectives"]] == [1] * 8
    assert "100% of it for rank 1" in report["verdict"]["sentence"]
    assert report["verdict"]["losses"][0]["gain"] == approx(2.5 / 8, abs=0.01)
    assert abs(report["regions"][0]["replay"]["error"]) < 0.005 and "inferred" in str(report["warnings"])
    assert ask("predict", tmp_path / "run0", "--kind", "collective=2")["speedup"] == approx(8 / 7.5, rel=0.01)
    for form in "paraver", "otf2", "perfetto":
        jobs.run([jobs.CLI, "export", tmp_path / "run0", "--format", form, "--output", tmp_path / form])
    slices = read_perfetto(tmp_path / "perfetto" / "region-1").slices
    assert sum(each.name == "collective nccl:all_reduce" for each in slices) == 16
    assert "rank 1 device 0 stream 9" in (tmp_path / "paraver" / "region-1.row").read_text()


def test_waiting_is_unknown_without_all_members(tmp_path):
    report = imported(tmp_path, training(1).save(tmp_path)).report
    assert report["collectives"][0]["waiting"] is None and "rank 1 of 2" in str(report["warnings"])


def test_a_recorded_wait_between_streams(tmp_path):
    """The copy that ends last is not what the second kernel waits for."""
    profile = Profile()
    profile.launch("first", 0, 10, 4000)
    record = profile.call("cudaEventRecord", 10)
    profile.launch("Memcpy DtoD", 20, 30, 3985, stream=8, cat="gpu_memcpy")
    wait = profile.call("cudaStreamWaitEvent", 30)
    profile.add(
        "cuda_sync",
        "Stream Wait Event",
        31,
        1,
        correlation=wait,
        stream=9,
        wait_on_stream=7,
        wait_on_cuda_event_record_corr_id=record,
    )
    profile.launch("second", 40, 4020, 4000, stream=9)
    imported(tmp_path, profile.save(tmp_path))
    assert ask("predict", tmp_path / "run0", "--kind", "kernel=2")["speedup"] == approx(2, rel=0.02)


def test_times_keep_their_nanoseconds(tmp_path):
    text = (
        overlapping(1)
        .text()
        .replace('"ts": 10,', '"ts": 1712867402348289.123,')
        .replace('"ts": 0,', '"ts": 1712867402348279,')
    )
    (tmp_path / "trace.json.gz").write_bytes(
        gzip.compress(text.replace('"ts": 4000,', '"ts": 1712867402352279,').encode())
    )
    spans = imported(tmp_path, tmp_path / "trace.json.gz").spans().to_pylist()
    assert [span["start"] for span in spans if span["kind"] == "kernel"] == [10_123]


@pytest.mark.parametrize("seed", range(20))
def test_elements_are_those_that_json_finds(seed, tmp_path, monkeypatch):
    random, profile = np.random.default_rng(seed), Profile()

    def text():
        return "".join(random.choice(list('\\\\"{}[],: \né'), random.integers(8)))

    profile.events = [{text(): text(), "args": {text(): [[text()], {}]}} for _ in range(random.integers(30))]
    profile.fields["note"] = text()
    monkeypatch.setattr(files, "BLOCK_BYTES", int(random.integers(1, 200)))
    (tmp_path / "t.json").write_text(profile.text(indent=[None, 2][seed % 2], ensure_ascii=seed < 10))
    elements = Elements(tmp_path / "t.json")
    assert [
        json.loads(each) for pieces, _ in elements.read(lambda _: None) for each in pieces.to_pylist()
    ] == profile.events
    assert elements.others["note"] == profile.fields["note"]


TEXT = overlapping().text()
AS_WRITTEN = {
    "bytes as a text, by ROCm": TEXT.replace('"stream": "0x0"', '"bytes": "4096", "kind": "1"'),
    "numbers in quotes": re.sub(r'("(?:ts|dur|correlation|device)": )(\d+)', r'\1"\2"', TEXT),
    "arguments of other types": TEXT.replace(
        '"device": 0', '"device": 0, "dtype": 6, "Group size": [], "bytes": 1e30'
    ),
    "values that JSON lacks": TEXT.replace(
        '"device": 0', '"device": 0, "per SM": inf, "grid": N/A, "about": , "x": -nan'
    ),
    "a raw tab in a text": TEXT.replace('"0x0"', '"a\tb: inf,"'),
    "the list alone": json.dumps(overlapping().events),
    "steps as operators": TEXT.replace("user_annotation", "Operator"),
}


@pytest.mark.parametrize("form", AS_WRITTEN)
def test_as_releases_and_vendors_write_it(form, tmp_path):
    assert AS_WRITTEN[form] != TEXT
    (tmp_path / "t.json").write_text(AS_WRITTEN[form])
    run = imported(tmp_path, tmp_path / "t.json")
    kernels = [span for span in run.spans().to_pylist() if span["kind"] == "kernel"]
    assert [(span["start"], span["end"], span["lane"]) for span in kernels] == [
        (start, start + 10_000_000, 7) for start in range(10_000, 100_200_000, 10_020_000)
    ]
    assert run.report["calls"]["ProfilerStep"]["count"] == 10


def test_a_copy_that_is_not_asynchronous_is_a_wait(tmp_path):
    profile = Profile()
    call = profile.call("hipMemcpyWithStream", 0, 1000)
    profile.add("gpu_memcpy", "Memcpy DtoD", 500, 490, correlation=call, device=0, stream=0, bytes=4096)
    run = imported(tmp_path, profile.save(tmp_path))
    assert {span["kind"]: span["bytes"] for span in run.spans().to_pylist()} == {"copy": 4096, "wait": None}


def test_a_pipelines_batched_sends_are_not_paired_as_collectives(tmp_path):
    """The middle stage exchanges with each neighbour in turn, and nobody waits."""
    profiles = [Profile(rank, 3) for rank in range(3)]
    for profile, times in zip(profiles, ([1000], [1000, 6000], [6000]), strict=True):
        for time in times:
            profile.add("user_annotation", "nccl:coalesced", time, 30)
            profile.launch("ncclDevKernel_SendRecv(x)", time + 5, time + 20, 2000)
    report = imported(tmp_path, *(profile.save(tmp_path) for profile in profiles)).report
    assert [(each["name"], each["count"], each["waiting"]) for each in report["collectives"]] == [
        ("send_recv", 4, None)
    ]
    assert not report["devices"]["late_ranks"]


def test_a_device_whose_work_is_not_read_is_mentioned(tmp_path):
    profile = Profile()
    profile.add("mtia_runtime", "runFunction", 0, 10)
    profile.add("mtia_ccp_events", "merge", 10, 1000)
    assert "no_kernels" in warning_codes(imported(tmp_path, profile.save(tmp_path)).report)


BAD = {
    "has no `traceEvents`": '{"name": 1}',
    "byte 900: the file is cut": TEXT[:900],
    "cut or damaged in the fields": TEXT[:-3],
    f"byte {TEXT.index('gemm') - 38}: the file has an event that is damaged": TEXT.replace(
        '"ts": 10,', '"ts": true,'
    ),
    "nested over 64 deep": '{"traceEvents": [' + "[" * 1_000_000,
    "has no kernels, steps or ranges": '{"traceEvents": []}',
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_file_is_refused_with_its_place(fault, tmp_path):
    (tmp_path / "t.json").write_text(BAD[fault])
    with pytest.raises(InputError, match=fault):
        imported(tmp_path, tmp_path / "t.json")
    assert [path.name for path in tmp_path.iterdir()] == ["t.json"]


def test_a_vast_world_size_takes_no_memory(tmp_path):
    profile = Profile(0, 1 << 50)
    profile.launch("gemm", 0, 10, 100)
    assert "some_ranks" in warning_codes(imported(tmp_path, profile.save(tmp_path)).report)


@pytest.mark.parametrize(
    ("ranks", "words"),
    [
        (range(0, 16, 2), "ranks 0,2,4,6,8,10 and 2 more of 16, and"),
        (range(1 << 40, (1 << 40) + 16, 2), "ranks that some do not name"),
    ],
)
def test_the_warning_says_which_ranks_the_files_are_of(ranks, words, tmp_path):
    profiles = [Profile(rank, 16) for rank in ranks]
    for profile in profiles:
        profile.launch("gemm", 0, 10, 100)
    assert words in message_of(imported(tmp_path, *(p.save(tmp_path) for p in profiles)).report, "some_ranks")


def test_profiles_that_begin_apart_are_mentioned(tmp_path):
    profiles = [Profile(rank, 2) for rank in range(2)]
    for profile, start in zip(profiles, (0, 30_000), strict=True):
        profile.launch("gemm", start, start + 10, 100_000)
    report = imported(tmp_path, *(profile.save(tmp_path) for profile in profiles)).report
    assert "begin up to 30 ms apart" in message_of(report, "staggered")


def test_two_files_of_one_rank(tmp_path):
    with pytest.raises(InputError, match="both of rank 0"):
        imported(tmp_path, *[overlapping().save(tmp_path)] * 2)
