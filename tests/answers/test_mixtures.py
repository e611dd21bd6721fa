"""Seeded jobs with known mixtures of imbalance, serial work, transfer, blocking and idle threads."""

import pytest

from onlinetrace.answers.predict import predict
from onlinetrace.replay.changes import WhatIf
from onlinetrace.store.folder import RunFolder
from tests.support.mixtures import OWN_SITES, Mixture, analysed, check_wholes

TOLERANCE = 0.02  # of the run


def mistake(folder, seed):
    """None if the largest loss has the true kind, share, gain and place. Of two that are as large, either will do."""
    job = Mixture(seed)
    simulation = analysed(folder, job.calls.__getitem__, job.ranks, job.teams)
    report, whole = simulation.report(), job.ranks * simulation.end
    check_wholes(report)
    shares = {kind: places.total() / whole for kind, places in job.lost.items()}
    first = max(
        report["verdict"]["losses"], key=lambda loss: loss["gain"], default={"kind": None, "places": []}
    )
    places = {code: time / whole for code, time in job.lost.get(first["kind"], {}).items()}
    # Sharing out work, or ending a sleep, mends every place. The other actions are about one.
    gains = {
        kind: shares[kind] if kind in ("imbalance", "blocked") else max(times.values(), default=0) / whole
        for kind, times in job.lost.items()
    }
    true = [max(gains.values())] * 2 + [shares.get(first["kind"])] + [max(places.values(), default=0)] * 2
    said = [gains.get(first["kind"]), first.get("gain"), first.get("share"), places.get(first.get("place"))]
    said += [place["share"] for place in first["places"][:1]]
    return (
        None
        if said == pytest.approx(true, abs=TOLERANCE)
        else (job.own_sites, job.threads, shares, places, first)
    )


def test_the_first_loss_is_the_true_one_at_the_true_place_and_the_parts_add_up(tmp_path):
    wrong = {seed: found for seed in range(100) if (found := mistake(tmp_path / str(seed), seed))}
    print(f"{100 - len(wrong)} of 100 are right", *wrong.items(), sep="\n")
    assert len(wrong) <= 1, wrong


@pytest.mark.parametrize("seed", range(100, 110))
def test_balancing_saves_the_waiting_for_longer_bursts(tmp_path, seed):
    job = Mixture(
        seed, OWN_SITES[:-1]
    )  # a rank with its own copy may be a group, which is balanced by itself
    simulation = analysed(tmp_path, job.calls.__getitem__, job.ranks)
    result = predict(RunFolder(simulation.path), WhatIf(balanced=True))
    assert 1 - 1 / result.speedup == pytest.approx(job.uneven / job.ranks / simulation.end, abs=0.02)
