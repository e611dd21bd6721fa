import random

import pytest

from onlinetrace.tree.clock import Clock
from onlinetrace.tree.protocol import Pong

START = 90 * 86_400 * 10**9  # a host that has been up for months


def exchange(clock, truth, at, there, back):
    clock.observe(Pong(at, truth(at + there), truth(at + there), error=0), at + there + back)


@pytest.mark.parametrize("drift", [0, 40e-6, -200e-6])
def test_offset_and_drift_are_found_through_one_sided_delays(drift):
    def truth(local):
        return local - 7 * 10**9 + round(drift * (local - START))

    chance, clock = random.Random(1), Clock()
    for number in range(100):
        at = START + number * 4 * 10**9
        busy = 50_000_000 * (chance.random() < 0.3)  # the parent is clustering for a whole round
        for _ in range(4):
            exchange(
                clock, truth, at, 30_000 + busy + chance.randrange(90_000), 30_000 + chance.randrange(90_000)
            )
        clock.end_round()
        if number >= 8:
            assert abs(clock.convert(at) - truth(at)) <= clock.error < 200_000
    assert clock.drift == pytest.approx(drift, abs=0.2e-6)
    assert abs(clock.convert(at) - truth(at)) < 15_000


def test_the_noise_of_two_early_rounds_is_not_taken_for_drift():
    clock = Clock()
    for at, there, back in [(START, 10_000, 190_000), (START + 10**8, 190_000, 10_000)]:
        exchange(clock, lambda local: local + 10**9, at, there, back)
        clock.end_round()
    assert abs(clock.drift) < 5e-6  # the line through both would have 1,800 parts per million
