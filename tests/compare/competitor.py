"""Another job's traffic between two test hosts. It ends with its block, or by itself after `LONGEST`."""

import contextlib
import random
import select
import socket
import subprocess
import sys
import time

LONGEST = 40
_PORT, _DATAGRAM, _TICK = 5001, 1400, 0.002


@contextlib.contextmanager
def competing(hosts, rates, seed=0):
    """Each of the two hosts sends the other about so many bytes a second, in spells of more and less."""
    with contextlib.ExitStack() as stack:
        for own, other, rate in zip((hosts[0], hosts[1]), (hosts[1], hosts[0]), rates, strict=True):
            command = [*own.enter, sys.executable, "-IS", __file__, own.address, other.address, rate, seed]
            stack.enter_context(subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE))
        yield


def _send(own, other, rate, seed):
    chance = random.Random(f"{seed} {own}")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as link:
        link.bind((own, _PORT))  # fails anywhere but on the test host
        began = last = spell_ends = time.monotonic()
        owed = 0.0
        while last < began + LONGEST and not select.select([sys.stdin], [], [], _TICK if rate else 1)[0]:
            now = time.monotonic()
            if now >= spell_ends:
                level, spell_ends = rate * chance.uniform(0.7, 1.3), now + 0.3
            count, owed = divmod(owed + level * min(now - last, 0.05), _DATAGRAM)
            last = now
            for _ in range(int(count)):
                link.sendto(bytes(_DATAGRAM), (other, _PORT))


if __name__ == "__main__":
    _send(*sys.argv[1:3], float(sys.argv[3]), sys.argv[4])
