"""A damaged file is imported or refused, and nothing else. More: FUZZ_SEEDS=0:2000"""

import os
import random
import re

import pytest

from onlinetrace import InputError
from tests.imports.made import MS, imported, ring, save_paraver
from tests.imports.test_kineto import training

SEEDS = range(*map(int, os.environ.get("FUZZ_SEEDS", "0:40").split(":")))
NUMBERS = [b"0", b"1", b"-1", b"3", b"4294967296", b"281474976710655", b"9223372036854775807", b"1e400", b""]


def damaged(text, seed):
    chance, data = random.Random(seed), bytearray(text.encode())
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(data)), chance.randrange(len(data))
        number = chance.choice(list(re.finditer(rb"[0-9]+", bytes(data))))
        place, new = chance.choice(
            [
                (slice(at, at + 1), chance.randbytes(1)),
                (slice(at, at + chance.randrange(200)), b""),
                (slice(at, at), data[other : other + 200]),
                *[(slice(*number.span()), chance.choice(NUMBERS))] * 6,
            ]
        )
        data[place] = new
    return bytes(data)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("format", ["paraver", "kineto"])
def test_damage(format, seed, tmp_path):
    if format == "paraver":
        path = save_paraver(tmp_path, damaged(ring([[MS, 2 * MS]] * 4), seed))
    else:
        path = tmp_path / "t.json"
        path.write_bytes(damaged(training(0).text(), seed))
    try:
        report = imported(tmp_path, path).report
    except InputError as error:
        assert path.name in str(error) or "ocean" in str(error)
        assert not [each for each in tmp_path.iterdir() if each.is_dir()]
    else:
        assert report["state"] == "finished" and sum(report["breakdown"].values()) == pytest.approx(1)
