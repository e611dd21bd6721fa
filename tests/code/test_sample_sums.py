"""From hosts' sums to the report's figures, on made-up stacks whose shares are known."""

import numpy as np
import pytest

from onlinetrace.arrays import table
from onlinetrace.model.sample_records import Taken
from onlinetrace.online.samples.call_tree import CallTree
from onlinetrace.online.samples.figures import Figures
from onlinetrace.online.samples.functions import Functions
from onlinetrace.online.samples.leaf import MOST_ROWS, merge
from onlinetrace.online.samples.stored import stored
from onlinetrace.online.samples.sums import ENDED, at_most, sums_of
from onlinetrace.sources.live.sampler import FRAME
from onlinetrace.symbols.names import Namer

# Python's functions need no file to be named. `walk` is recursive.
SHARES = {
    "main solve dot": 0.4,
    "main solve": 0.25,
    "main check dot": 0.05,
    "main walk visit walk": 0.28,
    "main": 0.02,
}
OWN = {"dot": 0.45, "solve": 0.25, "walk": 0.28, "main": 0.02}
TOTALS = {"dot": 0.45, "solve": 0.65, "walk": 0.28, "visit": 0.28, "check": 0.05}
CODES = {name: code for code, name in enumerate(sorted({name for path in SHARES for name in path.split()}))}
TEXTS = {code: f"{name}\0/app.py\0{code + 1}" for name, code in CODES.items()}
STACKS = {
    key: table(FRAME, code=[CODES[name] for name in reversed(path.split())], own=True).tobytes()
    for key, path in enumerate(SHARES)
}


def reply(weights, stacks, **labels):
    sums = sums_of(weights, stack=stacks, flags=int(Taken.WHOLE | Taken.IN_MAIN_THREAD), **labels)
    return {
        "sums": sums,
        "ended": np.zeros(0, ENDED),
        "stacks": STACKS,
        "texts": TEXTS,
        "cost": 0,
        "refused": None,
    }


def named(sums):
    tree, rows = CallTree(Functions(Namer())), sums["sums"].copy()
    rows["stack"] = tree.add(rows, sums["stacks"], sums["texts"])
    return tree, rows, lambda number: tree.functions.describe(number, False)


def functions_of(sums):
    tree, rows, describe = named(sums)
    return {function.name: function for function in Figures(tree, rows).functions(describe, lambda *_: None)}


def sampled(random, count, period):
    return reply(
        np.full(count, period),
        random.choice(len(SHARES), count, p=list(SHARES.values())),
        when=random.integers(1 << 40, size=count),
    )


def test_totals_count_recursion_once_and_callers_divide_them():
    functions = functions_of(reply(np.array(list(SHARES.values())), np.arange(len(SHARES))))
    assert {name: functions[name].share for name in OWN} == pytest.approx(OWN)
    assert {name: functions[name].total for name in TOTALS} == pytest.approx(TOTALS)
    assert [(caller.name, caller.share) for caller in functions["dot"].callers] == [
        ("solve", pytest.approx(8 / 9)),
        ("check", pytest.approx(1 / 9)),
    ]
    assert [caller.name for caller in functions["walk"].callers] == ["main"]
    assert all(function.system is None for function in functions.values()), "five samples are too few"


@pytest.mark.parametrize("most_rows", [MOST_ROWS, 300])
def test_the_stated_errors_hold_the_truth_in_90_of_100_runs(most_rows):
    """Two hosts, whose rate drops; and then with most rows thinned away."""
    held = []
    for seed in range(100):
        random = np.random.default_rng(seed)
        sums = merge([sampled(random, 1500, 1 / 499), sampled(random, 200, 1 / 97)])
        functions = functions_of(sums | {"sums": at_most(sums["sums"], most_rows)})
        held.append(
            [abs(functions[name].share - share) <= functions[name].error for name, share in OWN.items()]
            + [
                abs(functions[name].total - total) <= functions[name].total_error
                for name, total in TOTALS.items()
            ]
        )
    assert np.sum(held, axis=0).min() >= 90


def test_a_merge_is_bounded_and_keeps_the_sums():
    random = np.random.default_rng(0)
    sums = merge([sampled(random, MOST_ROWS, 0.01) for _ in range(4)])
    assert len(sums["sums"]) == MOST_ROWS and sums["sums"]["time"].sum() == pytest.approx(800, rel=0.03)
    assert functions_of(sums)["dot"].share == pytest.approx(0.45, abs=0.015)


def test_what_is_stored_stays_small_however_many_bursts_there_are():
    random = np.random.default_rng(0)
    stacks, sites = random.choice(len(SHARES), 15_000, p=list(SHARES.values())), np.arange(15_000)
    tree, rows, describe = named(reply(np.full(15_000, 0.01), stacks, site=sites))
    samples = stored(tree, rows, np.zeros(len(rows), int), describe)
    assert max(len(samples.stacks), len(samples.places)) <= 2000
    in_dot = sum(
        stack.time for stack in samples.stacks if samples.functions[samples.path(stack)[-1]].name == "dot"
    )
    assert in_dot / samples.time == pytest.approx(0.45, abs=0.05)
