"""Seeded jobs with known mixtures of imbalance, serial work, transfer and blocking."""

import pytest

from onlinetrace.answers.predict import predict
from onlinetrace.replay.changes import WhatIf
from onlinetrace.store.folder import RunFolder
from tests.support.mixtures import Mixture, analysed, check_wholes


def test_the_first_loss_is_the_true_one_and_the_parts_add_up(tmp_path):
    wrong = {}
    for seed in range(100):
        job = Mixture(seed)
        simulation = analysed(tmp_path / str(seed), job.calls.__getitem__, job.ranks)
        report = simulation.report()
        check_wholes(report)
        kind = max(job.lost, key=job.lost.get)
        share = job.lost[kind] / job.ranks / simulation.end
        first = next(iter(report["verdict"]["losses"]), {})
        sizes = [first.get("share"), first.get("gain")]
        if first.get("kind") != kind or sizes != pytest.approx([share, share], abs=0.02):
            wrong[seed] = kind, round(share, 3), first.get("kind"), sizes
    print(f"{100 - len(wrong)} of 100 are right", *wrong.items(), sep="\n")
    assert len(wrong) <= 5, wrong


@pytest.mark.parametrize("seed", range(100, 110))
def test_balancing_saves_the_waiting_for_longer_bursts(tmp_path, seed):
    job = Mixture(seed)
    simulation = analysed(tmp_path, job.calls.__getitem__, job.ranks)
    result = predict(RunFolder(simulation.path), WhatIf(balanced=True))
    assert 1 - 1 / result["speedup"] == pytest.approx(job.uneven / job.ranks / simulation.end, abs=0.02)
