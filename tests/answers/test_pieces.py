"""A region that is replayed in small pieces gives the answers of one that is replayed at once."""

from pathlib import Path

import numpy as np
import pytest

from onlinetrace.answers import pieces, regions
from onlinetrace.answers.predict import predict
from onlinetrace.answers.update import Answers
from onlinetrace.replay.changes import NO_CHANGE, WhatIf
from onlinetrace.store import format1, spill
from onlinetrace.store.batches import open_region
from onlinetrace.store.folder import RunFolder
from tests.support import jobs
from tests.support.simulated import MS, Call, simulate
from tests.support.simulated_run import write_run

PIECE = 300
CHANGES = [NO_CHANGE, WhatIf(clusters={1: 4}), WhatIf(latency=1e-3, bandwidth=1e8), WhatIf(balanced=True)]


def uneven(rank):
    return [Call("MPI_Bcast", 1, MS, 0), Call("MPI_Allreduce", 2, (1 + rank) * MS, cluster=1 + rank % 2)]


def pipeline(rank):
    """No collective holds the ranks together, and the first is always some messages ahead of the last."""
    receive = [Call("MPI_Recv", 1, peer=rank - 1, bytes=100_000)] * (rank > 0)
    send = [Call("MPI_Send", 2, (1 + rank % 2) * MS, rank + 1, 100_000, 1 + rank % 2)] * (rank < 3)
    return [*receive, *(send or [Call("MPI_Pack", 3, MS, cluster=2)])]


def apart(rank):
    """The ranks never meet, and a change makes another one the slowest."""
    return [Call("MPI_Pack", 1, (4 + rank) * MS, cluster=2 - rank % 2)]


def in_pieces(patch):
    patch.setattr(spill, "BATCH", PIECE // 3)
    patch.setattr(pieces, "MOST_PIECE_ROWS", PIECE)


def both(folder, change):
    whole = format1.plain(predict(folder, change))
    with pytest.MonkeyPatch.context() as patch:
        in_pieces(patch)
        return format1.plain(predict(folder, change)), whole


def times(result):
    region, path = result["regions"][0], result["critical_path"][0]
    return [result["predicted"], region["measured"], path["span"], path["work"], region["replay"]["events"]]


def simulated(path, program, periodic=True):
    rows, names, sizes = simulate(program, 4, 200)
    return write_run(path, [rows if periodic else rows | {"iteration": 0 * rows["site"] - 1}], names, sizes)


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("program", [uneven, pipeline, apart])
def test_the_times_are_the_same(program, periodic, tmp_path):
    folder = simulated(tmp_path / "run", program, periodic)
    # Without a collective, work is balanced within each piece, not over the region.
    for change in CHANGES if program is uneven else CHANGES[:-1]:
        parted, whole = both(folder, change)
        assert times(parted) == pytest.approx(times(whole), rel=1e-6), change
        assert parted["regions"][0]["replay"]["unpaired"] == 0


def test_the_losses_and_the_path_are_the_same(tmp_path):
    parted, whole = both(simulated(tmp_path / "run", uneven), NO_CHANGE)
    ours, theirs = (result["verdict"]["losses"][0] for result in (parted, whole))
    assert (ours["place"], ours["gain"]) == (theirs["place"], pytest.approx(theirs["gain"], abs=1e-3))
    assert all(ours["evidence"][name] == theirs["evidence"][name] for name in ("cause", "late", "waiting"))
    for name in ("ranks", "sites"):
        ours, theirs = (
            [each["share"] for each in result["critical_path"][0][name]] for result in (parted, whole)
        )
        assert ours[:2] == pytest.approx(theirs[:2], abs=1e-3)
    assert parted["waiting"][0] == whole["waiting"][0] | {
        "share": pytest.approx(whole["waiting"][0]["share"])
    }


def test_requests_of_a_real_run_stay_with_their_completions(tmp_path):
    program = jobs.build(Path(__file__).parent / "programs" / "halo.c", tmp_path)
    jobs.run([*jobs.mpirun(2), jobs.RUN, "--full", "--output", tmp_path / "run", program])
    parted, whole = both(RunFolder(tmp_path / "run"), WhatIf(compute=3))
    # The whole run's time also depends on the blame for our own delay, which is passed on only within a piece.
    assert parted["regions"][0]["predicted"] == pytest.approx(whole["regions"][0]["predicted"], rel=1e-6)
    assert times(parted)[1:] == pytest.approx(times(whole)[1:], rel=1e-6)


def test_pieces_stay_small_where_no_cut_is_clean(tmp_path, monkeypatch):
    def far_ahead(rank):
        return [Call("MPI_Recv", 2, 5 * MS, 0)] if rank else [Call("MPI_Send", 1, MS, 1)]

    rows, names, sizes = simulate(far_ahead, 2, 2000)
    rows["iteration"][:] = -1
    folder = write_run(tmp_path / "run", [rows], names, sizes)
    in_pieces(monkeypatch)
    found = [piece["row"] for piece in pieces.pieces(open_region(folder, 1))]
    assert max(map(len, found)) < 1.5 * PIECE
    assert np.sort(np.concatenate(found)).tolist() == list(range(4000))
    assert predict(folder, WhatIf(compute=2)).speedup == pytest.approx(2, rel=0.001)


def test_the_front_end_does_not_read_few_calls_with_very_many_rows(tmp_path, monkeypatch):
    folder = simulated(tmp_path / "run", uneven)
    folder.manifest.chunks[1][0].records = 10**7
    monkeypatch.delattr(regions, "read_region")
    assert [notice.code for notice in Answers().update(folder, final=True)[1]] == ["not_replayed"]
