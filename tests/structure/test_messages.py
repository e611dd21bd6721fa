import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from onlinetrace.model.records import Op
from onlinetrace.structure.messages import crossing_sketch, crossings, partners


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 999), lost=st.floats(0, 0.6))
def test_ends_that_are_lost_shift_no_other_pair(seed, lost):
    random = np.random.default_rng(seed)
    sender, receiver, tag, ordinal = np.indices((3, 3, 2, 40)).reshape(4, -1)
    serial = np.arange(len(tag))
    rows = {
        "op": np.repeat([Op.SEND, Op.RECV], len(tag)),
        "rank": np.concatenate([sender, receiver]),
        "peer": np.concatenate([receiver, sender]),
        "comm": np.ones(2 * len(tag), int),
    } | {
        name: np.tile(column, 2)
        for name, column in {"tag": tag, "ordinal": ordinal, "serial": serial}.items()
    }
    kept = random.permutation(np.flatnonzero(random.random(2 * len(tag)) >= lost))
    rows = {name: column[kept] for name, column in rows.items()}
    partner = partners(rows)
    whole = np.bincount(rows["serial"])[rows["serial"]] == 2
    assert ((partner >= 0) == whole).all()
    assert (rows["serial"][partner[whole]] == rows["serial"][whole]).all()
    # The estimate is a chi-square with 32 degrees of freedom, which all but never leaves these bounds.
    lone = np.count_nonzero(~whole)
    assert lone / 5 <= crossings(crossing_sketch(rows)) <= 3 * lone
