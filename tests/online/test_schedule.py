"""The windows' schedule by itself: no features and no hosts, on a fake clock."""

from types import SimpleNamespace

import pytest
from pytest import approx

from onlinetrace.online.host_cost import Taken
from onlinetrace.online.overhead import Overhead
from onlinetrace.online.rank_table import RankTable
from onlinetrace.online.schedule import Outlook, WindowSchedule
from tests.support.settings import configured

SECOND = 10**9
STEADY = Outlook(is_settled=True, age=10, period=0.01, lead=3)


class Job:
    """Without `taken`, our work takes nothing from its ranks."""

    def __init__(self, taken=None, **settings):
        self.now = 0
        config, tree = configured(**settings), SimpleNamespace(host_cpu=0)
        self.ranks = RankTable(tree, 4)
        self.ranks.zero, self.ranks.taken = 0, None if taken is None else Taken(0, 0, 0, 0, 0, 1)
        self.overhead = Overhead(config.overhead, tree, self.ranks, lambda: self.now, float)
        self.schedule = WindowSchedule(config, self.overhead, self.ranks, lambda: self.now)
        self.schedule.promise_next_report()
        self.ranks.taken = taken and Taken(taken, taken, 0, 0, 0, 1)

    def window(self, outlook=STEADY, signs=(), at=10):
        """Closes one, and returns the seconds until the next."""
        self.now = at * SECOND
        self.schedule.note_window(self.now)
        self.schedule.note_signs(signs, outlook.is_settled)
        self.schedule.note_outlook(outlook)
        return self.schedule.seconds_to_window()


@pytest.mark.parametrize(
    ("outlook", "seconds", "need"),
    [
        (STEADY, 6, "routine"),
        (STEADY._replace(age=1000), 10, "routine"),
        (STEADY._replace(is_gradual=True), 1.2, "routine"),
        (STEADY._replace(lead=None), 1.2, "routine"),
        (STEADY._replace(has_suspects=True), 0.4, "change"),
        (Outlook(is_settled=False, age=10), 1, "unsettled"),
        (Outlook(is_settled=False, age=1, has_just_changed=True), 0.4, "change"),
    ],
)
def test_a_window_is_as_long_as_a_change_is_unlikely_to_be_missed(outlook, seconds, need):
    job = Job()
    assert (job.window(outlook), job.schedule.need) == (approx(seconds), need)


def test_an_alarm_ends_the_window_and_the_next_is_short():
    job = Job()
    job.window()
    job.now, job.ranks.alarmed = 11 * SECOND, True
    assert job.schedule.seconds_to_window() == 0
    assert job.window(signs=["traffic"], at=11) == approx(0.4)


def test_silent_hosts_are_asked_again_soon():
    job = Job()
    job.window()
    job.schedule.note_silence()
    job.schedule.note_outlook(STEADY)
    assert job.schedule.seconds_to_window() == approx(0.4)


@pytest.mark.parametrize(("false", "trusted", "lead"), [("pace", "traffic", 3), ("traffic", "pace", None)])
def test_a_sign_that_is_often_false_is_ignored_for_a_while(false, trusted, lead):
    job = Job()
    for _ in range(4):
        job.window(signs=[false])
    assert (job.schedule.orders["signs"], job.schedule.orders["lead"]) == ([trusted], lead)
    job.window()
    assert (job.schedule.orders["signs"], job.schedule.orders["lead"]) == (["traffic", "pace"], 3)


def test_a_window_waits_until_it_is_paid_for_unless_the_job_has_changed():
    """At 10 s, 0.42 s is ours. The end needs 0.15 s, we may borrow 0.45 s, and every further second adds 2 ms."""
    job = Job(taken=0.732)
    assert job.window(Outlook(is_settled=False, age=10)) == approx(6)
    job.now += 2 * SECOND
    assert job.schedule.seconds_to_window() == approx(4) and job.overhead.skipped == {"short_windows"}
    job.ranks.alarmed = True
    assert job.schedule.seconds_to_window() == 0


def test_watching_that_costs_more_than_the_limit_does_not_put_off_the_windows():
    """After an hour, looks have taken 0.2% and readings 0.1%. Nothing else has been done."""
    job = Job(taken=7.2)
    job.overhead.totals["hang"] = 7.2
    job.ranks.taken = job.ranks.taken._replace(by_readings=3.6)
    job.now = 3600 * SECOND
    job.schedule.promise_next_report()
    assert job.window(at=3600) == approx(6)


def test_a_promised_report_does_not_wait_for_the_payment():
    job = Job(taken=5)
    assert job.window(at=5) == approx(15)
    assert not job.schedule.is_report_due()
    job.now = 20 * SECOND
    assert job.schedule.is_report_due()


def test_a_fixed_interval_holds_whatever_it_costs():
    job = Job(taken=5, interval="2s")
    job.schedule.wish_for_events_at(20 * SECOND)
    assert job.window() == 2 and not job.schedule.is_guarded


@pytest.mark.parametrize(("lead", "seconds"), [(3, 3.4), (None, 0.4)])
def test_a_first_region_does_not_wait_while_windows_save_up(lead, seconds):
    job = Job(taken=0.7)
    assert job.window(STEADY._replace(age=0.5, lead=lead)) > 5
    job.schedule.wish_for_events_at(13 * SECOND)
    assert job.schedule.seconds_to_window() == approx(seconds)


def test_the_orders_carry_the_wishes_and_cannot_be_changed_from_outside():
    schedule = Job().schedule
    schedule.wish_to_save_events(True)
    schedule.wish_to_hear_of_bursts(longer_than=5e6)
    schedule.orders["save_events"] = False
    assert (schedule.orders["save_events"], schedule.orders["alarming_burst"]) == (True, 5e6)
