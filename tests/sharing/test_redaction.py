"""Private texts are planted in a released folder, and looked for in the bytes of its redacted archive."""

import shutil

import pytest

import onlinetrace
from onlinetrace.model.notices import Notice
from onlinetrace.report.wording import templates
from onlinetrace.store import format1
from tests.compatibility import reading
from tests.sharing.archives import all_bytes, messages, shared
from tests.support.made_run import edit

STORED = reading.stored(reading.ONE_HOST)
PLANTED = "Rank 1 on far-away waits at /planted/src/a.c:3."


@pytest.fixture
def redacted(tmp_path):
    """The archive's bytes and report, once the folder's report has these fields."""

    def redacted(**fields):
        folder = shutil.copytree(reading.ONE_HOST, tmp_path / "run")
        edit(folder / "report.json", **fields)
        archive = shared(folder, tmp_path / "run.tgz", redact=True)
        return all_bytes(archive), onlinetrace.open(archive).report

    return redacted


def old_words():
    """Every kind of sentence that an earlier release kept without its data."""
    stuck = {"ranks": "1", "count": 1, "state": "in_call", "since": 1.0, "call": "MPI_Recv", "text": PLANTED}
    losses = [loss | {"text": PLANTED, "summary": PLANTED} for loss in STORED["verdict"]["losses"]]
    return {
        "warnings": [{"code": "slow_host", "message": PLANTED}],
        "stages": [stage | {"change": [PLANTED]} for stage in STORED["stages"]],
        "verdict": {"sentence": PLANTED, "losses": losses},
        "ending": {"sentence": PLANTED, "ranks": [{"rank": 1, "how": "died", "time": 4.0}]},
        "hang": {"since": 1.0, "duration": 2.0, "whole_job": True, "groups": [stuck], "lines": [PLANTED]},
    }


def test_nothing_of_a_sentence_without_data_survives(redacted):
    content, report = redacted(**old_words())
    assert b"planted" not in content and b"far-away" not in content
    assert messages(report)["slow_host"] == "The text of the warning `slow_host` is redacted."
    assert report["stages"][0]["change"] == ["what changed is redacted"]


def test_an_old_verdict_is_written_again_from_its_figures(redacted):
    verdict = redacted(verdict=old_words()["verdict"])[1]["verdict"]
    assert "62%" in verdict["sentence"] and "48.5%" in verdict["losses"][0]["text"]


def test_an_old_ending_and_hang_are_written_again_from_their_figures(redacted):
    report = redacted(**old_words())[1]
    assert "Rank 1" in report["ending"]["sentence"] and "MPI_Recv" in " ".join(report["hang"]["lines"])


def test_a_sentence_is_written_again_from_the_redacted_data(redacted, monkeypatch):
    words = {
        "slow": lambda notice, measured: (
            f"{measured.placement.slow_hosts[0].host} takes {notice.figures['ratio']} times as long."
        ),
        "failed": "Failed to {doing}: {error}.",
    }
    words |= templates.all_words()
    monkeypatch.setattr(templates, "all_words", lambda: words)
    notices = [
        Notice("slow", figures={"ratio": 1.5}),
        Notice("failed", names={"doing": "write"}, quoted={"error": "KeyError('planted')"}),
    ]
    slow = {"host": "far-away.example.org", "ranks": "1", "load": 0.9, "ratio": 1.5}
    content, report = redacted(
        placement=STORED["placement"] | {"slow_hosts": [slow]},
        warnings=[{"code": one.code, "message": PLANTED, "notices": [format1.plain(one)]} for one in notices],
    )
    assert b"planted" not in content and b"far-away" not in content
    assert messages(report)["slow"] == "host-2 takes 1.5 times as long."
    assert messages(report)["failed"] == "Failed to write: REDACTED."


def test_the_evidence_and_the_other_fields_are_redacted(redacted):
    accesses = {"time": 1.0, "bytes_read": 0, "bytes_written": 3000}
    files = [accesses | {"path": f"/planted/{name}.h5"} for name in ("mesh", "patient")]
    evidence = {"cause": "io", "files": files[1] | {"several": False, "times": 1}}
    cluster = STORED["clusters"][0] | {"code": ["exec(/planted/a.py):3", "job_of_jdoe", "x9-planted.py:4"]}
    content, report = redacted(
        job=STORED["job"] | {"user": "jdoe", "command": ["./heat", "x9-planted"], "later_field": "planted"},
        io=accesses | {"files": files},
        verdict={"losses": [{"kind": "io", "share": 0.2, "gain": 0.2, "evidence": evidence}]},
        clusters=[cluster],
        analyses={"Mine": "planted"},
        predicted={"time": 1.0, "scaled": 1.0, "at": 1.0, "base": "planted", "base_time": 1.0},
    )
    assert [word for word in (b"planted", b"patient", b"jdoe") if word in content] == []
    assert [file["path"] for file in report["io"]["files"]] == ["file-1", "file-2"]
    assert report["verdict"]["losses"][0]["evidence"]["files"]["path"] == "file-2"
    assert report["clusters"][0]["code"][1:] == ["job_of_REDACTED", "REDACTED.py:4"]


@pytest.mark.parametrize(
    ("argument", "name", "secret"),
    [
        ("patentable", "patentable", "patent"),
        ("--case=alloy-x7-at-900-kelvin", "io:alloy-x7-at-", "alloy"),  # the kernel has cut the thread's name
        ("/data/patient17/scan.h5", "read patient17", "patient"),
        ("./app --in merger_b.dat; true", "merger_b", "merger"),
        ("LiFe", "LiFe-0", "LiFe"),
    ],
)
def test_an_argument_is_redacted_wherever_a_name_repeats_it(redacted, argument, name, secret):
    on_path = {"kind": "burst", "share": 1.0, "code": f"the host, before {name} kernel"}
    unlisted = {"kind": "call", "share": 0.1, "code": f"rare {name}", "span": f"rare {name}"}
    content, report = redacted(
        job=STORED["job"] | {"command": ["./heat", argument, "time", "heat.c", "Allreduce"]},
        other_threads={"ranks": "0", "count": 1, "cpu_time": 5.0, "names": [{"name": name, "count": 1}]},
        warnings=[{"code": "other_threads", "message": f"Threads named {name} kept 1.0 cores busy."}],
        marks=[{"name": name, "count": 1, "time": 1.0, "efficiency": None}],
        kernels=[{"name": f"{name} kernel", "kind": "kernel", "count": 1, "time": 1.0}],
        critical_path=[{"region": 1, "length": 1.0, "compute": 1.0, "sites": [on_path, unlisted]}],
    )
    assert secret.encode() not in content
    assert "REDACTED" in report["other_threads"]["names"][0]["name"]
    assert report["verdict"]["losses"][1]["place"] == "heat.c:28 to heat.c:24"
    assert "MPI_Allreduce" in report["calls"] and "heat.c:38" in str(report["phases"])


def test_a_span_that_has_both_the_user_and_an_argument_in_its_name_loses_both(redacted):
    on_path = {"kind": "call", "share": 1.0, "code": "jdoe patentable", "span": "jdoe patentable"}
    late = {"name": "sum_of_jdoe", "rank": 0, "waiting": 1.0}
    content, _ = redacted(
        job=STORED["job"] | {"user": "jdoe", "command": ["./heat", "patentable"]},
        critical_path=[{"region": 1, "length": 1.0, "compute": 1.0, "sites": [on_path]}],
        collectives=[{"name": "sum_of_jdoe", "library": "nccl", "count": 1, "time": 1.0}],
        devices={"devices": [], "work": None, "in_calls": None, "collectives": [late]},
    )
    assert b"jdoe" not in content and b"patent" not in content


@pytest.mark.parametrize(
    ("kind", "evidence", "name"),
    [("device", None, "idle devices"), ("paging", {"cause": "paging"}, "paging")],
)
def test_a_loss_of_another_release_is_named_from_its_kind(redacted, kind, evidence, name):
    loss = {"kind": kind, "share": 0.2, "gain": 0.2, "evidence": evidence, "summary": PLANTED}
    verdict = redacted(verdict={"sentence": PLANTED, "losses": [loss]})[1]["verdict"]
    assert f"the largest loss is {name}, and" in verdict["sentence"]
