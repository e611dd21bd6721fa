import json
from types import SimpleNamespace

import pytest

from tests.support import jobs
from tests.support.made_run import ITERATION_NS, make_run

PRIVATE = {
    "host": "quartz-node-17",
    "folder": "classified project",
    "input": "alloy-x7.in",
    "log": "alloy-results.txt",
    "argument": "patent-pending",
    "account": "grant-4711",
    "tag": "customer-acme",
    "tag's name": "sponsor",
    "scheduler": "987654321.pbs-head",
}
SECRETS = {"HF_TOKEN": "hf_s3cr3t-t0ken-value", "DB_PASSWORD": "c0rrect-h0rse", "UNUSED": "an-0rdinary-value"}


@pytest.fixture(scope="session")
def lammps(tmp_path_factory):
    """A real run of some seconds, on a host and in a folder whose names are private."""
    home = tmp_path_factory.mktemp("lammps") / PRIVATE["folder"]
    home.mkdir()
    steady = (jobs.WORKLOADS / "lammps-steady.in").read_text()
    (home / PRIVATE["input"]).write_text(f"timer timeout 8 every 20\n{steady}")
    words = [
        "--interval",
        "1s",
        "--tag",
        f"sponsor={PRIVATE['tag']}",
        "--tag",
        f"run={SECRETS['DB_PASSWORD']}",
    ]
    words += [
        jobs.need("lmp"),
        "-in",
        PRIVATE["input"],
        "-log",
        home / PRIVATE["log"],
        "-var",
        "steps",
        10**7,
    ]
    words += ["-var", "cells", 8, "-var", "note", PRIVATE["argument"], "-var", "login", SECRETS["HF_TOKEN"]]
    on_host = [jobs.need("unshare"), "--uts", "sh", "-c", f'hostname {PRIVATE["host"]} && exec "$@"', "sh"]
    scheduler = {"PBS_ACCOUNT": PRIVATE["account"], "PBS_JOBID": PRIVATE["scheduler"]}
    jobs.run([*on_host, *jobs.traced(2, home / "run", *words)], cwd=home, env=SECRETS | scheduler)
    return SimpleNamespace(folder=home / "run", private=PRIVATE, secrets=SECRETS)


@pytest.fixture
def made(tmp_path):
    """Makes a run of known contents, with all that a manifest says of a chunk."""

    def made(per_chunk=3, **options):
        folder = make_run(tmp_path / "run", per_chunk=per_chunk, **options)
        manifest = json.loads((folder / "manifest.json").read_text())
        for region, chunks in manifest["chunks"].items():
            for chunk in chunks:
                start = int(region) * 10**9 + chunk["index"] * per_chunk * ITERATION_NS
                chunk |= {"start": start, "end": start + per_chunk * ITERATION_NS, "iterations": per_chunk}
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return folder

    return made
