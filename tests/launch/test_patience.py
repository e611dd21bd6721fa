"""How long an agent holds its ranks' exit for a front-end that has fallen silent, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from onlinetrace.agent import loop
from onlinetrace.job import Job


def seconds_held(monkeypatch, tmp_path, ranks_end, front_end=None):
    """The front-end was last heard at 0 s."""
    clock = SimpleNamespace(now=0)

    def poll(_fds, _timeout):
        clock.now += 1
        ranks.are_waiting = clock.now >= ranks_end
        return [], []

    ranks = SimpleNamespace(
        are_waiting=False,
        are_given_up=False,
        are_challenged=False,
        has_news=False,
        check_starting=lambda: None,
    )
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(loop.signal, "signal", lambda *_: None)
    rank_socket = SimpleNamespace(fileno=lambda: 0, refused=0, dropped=0)
    job = Job(key="k", size=2, command=["app"], cwd=tmp_path)
    loop.Agent(
        SimpleNamespace(rank_socket=rank_socket, front_end=front_end, launched={0}),
        SimpleNamespace(
            ranks=ranks,
            memory=SimpleNamespace(note=b"", is_short=False),
            host=SimpleNamespace(job=job, tick=lambda: 1, take_alarm=lambda: False),
        ),
        SimpleNamespace(poll=poll, silent_for=lambda: clock.now),
        SimpleNamespace(beat=lambda: None, awake_for=1e6),
    ).run()
    return clock.now - ranks_end


@pytest.mark.parametrize(
    ("ranks_end", "front_end", "held"),
    [
        (100, None, 0),
        (10, None, 5),
        (100, SimpleNamespace(exit_status=None, is_working=False), 0),
        (100, SimpleNamespace(exit_status=None, is_working=True), 24),
    ],
    ids=["elsewhere, long gone", "elsewhere, just gone", "stopped", "working"],
)
def test_ranks_are_held_only_while_there_is_hope(monkeypatch, tmp_path, ranks_end, front_end, held):
    assert seconds_held(monkeypatch, tmp_path, ranks_end, front_end) == held
