"""Decides when a window ends, what it may cost, and when a report is written.

Features tell the schedule what they have seen or wish for, and change none of its decisions themselves.
Lengths are seconds, and moments are nanoseconds on the front-end's clock.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from onlinetrace.config import Config
from onlinetrace.online.orders import Orders, Sign
from onlinetrace.online.overhead import Need, Overhead
from onlinetrace.online.rank_table import RankTable
from onlinetrace.structure import interval

LEAST_WINDOW = 0.05  # when a host asks for one early
# Under the overhead limit, a routine window may wait this long until it is paid for.
_LEAST_SAVING, _MOST_SAVING = 4.0, 120.0
_COST_MARGIN = 1.5  # a report promises the next by a time that allows for dearer windows
# A guard compares stretches of at least this many seconds and iterations, so that each is a fair mix.
_CHECK_EVERY, _ITERATIONS_IN_CHECK = 0.45, 3
_MOST_FALSE_ALARMS = 4  # after which a sign of change is ignored for a while
_FORGIVEN = 0.25  # false alarms, for each window without one


class Outlook(NamedTuple):
    """What is known of the job's stages when a window has closed."""

    is_settled: bool  # a stage goes on
    age: float  # of that stage at its present pace, or else of the unsettled stretch
    period: float | None = None  # of the latest loop that was found
    lead: int | None = None  # the rank on which the present stage's loop is followed
    has_just_changed: bool = False  # a stage has ended, and it is too soon to know the next
    is_gradual: bool = False  # the job seems to change little by little
    has_suspects: bool = False  # an iteration that has not ended may be slow


class WindowSchedule:
    """A window is short after a change, and grows while there is none.

    It can grow fastest under a guard: the lead rank's host then ends it at the first sign of a change.
    """

    def __init__(
        self, config: Config, overhead: Overhead, ranks: RankTable, clock: Callable[[], int]
    ) -> None:
        self._config, self._overhead, self._ranks, self._clock = config, overhead, ranks, clock
        self._length = config.interval or interval.SHORTEST  # of the next window, if it costs nothing
        self._need: Need = "unsettled"
        self._orders = Orders(
            save_events=config.full, alarming_burst=None, lead=None, signs=[], check_every=0
        )
        self._false_alarms: dict[Sign, float] = {"traffic": 0, "pace": 0}
        self._may_have_changed = False  # too late in the last window to show there
        self._window_end = 0  # of the last one
        self._reported: int | None = None
        self._report_by = 0  # as the last report has promised

    @property
    def need(self) -> Need:
        """Why the next window is wanted, which sets how much of the overhead limit it may use."""
        return self._need

    @property
    def orders(self) -> Orders:
        return self._orders.copy()

    @property
    def is_guarded(self) -> bool:
        return self._orders["lead"] is not None

    @property
    def ignores_limit(self) -> bool:
        """The user has fixed the interval, or asked for every event."""
        return bool(self._config.interval or self._config.full)

    def note_window(self, end: int) -> None:
        self._window_end, self._ranks.alarmed = end, False

    def note_signs(self, signs: Collection[Sign], stage_goes_on: bool) -> None:
        """The signs of a change for which a host ended the last window, if any."""
        self._may_have_changed = bool(signs)
        for sign, count in self._false_alarms.items():
            is_false = sign in signs and stage_goes_on
            self._false_alarms[sign] = max(count + (1 if is_false else -_FORGIVEN), 0)

    def note_silence(self) -> None:
        """No host was heard in the last window, and one may have had news."""
        self._may_have_changed = True

    def note_outlook(self, outlook: Outlook) -> None:
        """Plans the next window."""
        self._set_guard(outlook)
        checks_soon = self._may_have_changed or outlook.has_suspects
        if checks_soon:
            part_of_age = 0.0
        elif self.is_guarded and not outlook.is_gradual:  # a guard does not notice a gradual change
            part_of_age = interval.GUARDED
        else:
            part_of_age = interval.SETTLED if outlook.is_settled else interval.UNSETTLED
        self._length = self._config.interval or interval.automatic(outlook.age, part_of_age, outlook.period)
        if checks_soon or (outlook.has_just_changed and not outlook.is_settled):
            self._need = "change"
        else:
            self._need = "routine" if outlook.is_settled else "unsettled"

    def wish_for_events_at(self, moment: int) -> None:
        """A first region is to be cut then, so the window must not wait until the rings have turned.

        Under the overhead limit a single window until then is cheapest, if a guard makes that safe.
        """
        if self._overhead.allowance and self._need == "routine":
            self._need = "change"
            if self.is_guarded:
                self._length = max(self._length, (moment - self._window_end) / 1e9 + interval.SHORTEST)

    def wish_to_save_events(self, wanted: bool) -> None:
        self._orders["save_events"] = wanted

    def wish_to_hear_of_bursts(self, longer_than: float | None) -> None:
        """In nanoseconds. None is for no burst."""
        self._orders["alarming_burst"] = longer_than

    def seconds_to_window(self) -> float:
        """It ends when it has its length and is paid for, but no promised report waits for the payment."""
        now, alarmed = self._clock(), self._ranks.alarmed
        passed = (now - (self._window_end or self._ranks.zero or 0)) / 1e9
        until_long_enough = (LEAST_WINDOW if alarmed else self._length) - passed
        until_paid = self._seconds_until_paid("change" if alarmed else self._need)
        if self._need == "routine" and not alarmed:
            until_saved = min(until_paid, self._longest_saving() - passed)
            until_paid = max(until_saved, self._seconds_until_paid("unsettled"))
        until_paid = min(until_paid, (self._report_by - now) / 1e9)
        if until_long_enough <= 0 < until_paid:
            self._overhead.skipped.add("short_windows")
        return max(round(max(until_long_enough, until_paid), 6), 0)

    def is_report_due(self) -> bool:
        now = self._clock()
        if self._reported is None or now >= self._report_by:
            return True
        if not (self.ignores_limit or self._overhead.lends("report")):
            return False  # it would be taken from the windows that the next change of stage needs
        age = (now - self._reported) / 1e9
        is_stale = age >= min(self._ranks.seconds(self._reported), _MOST_SAVING)
        # After a change, the report that matters comes with the new stage.
        is_overdue = is_stale and self._need != "change"
        is_wanted = age >= (self._config.report_every or 0)
        return is_wanted and (is_overdue or self.ignores_limit or self._overhead.spares("report"))

    def promise_next_report(self) -> float:
        """Call this as a report is written. Returns the most seconds until the next."""
        config = self._config
        paid, saved = (_COST_MARGIN * self._seconds_until_paid(need) for need in ("unsettled", "routine"))
        window = max(config.interval or interval.LONGEST, paid, min(saved, self._longest_saving()))
        longest_gap = window + (config.report_every or (0 if config.interval else interval.LONGEST))
        self._reported = self._clock()
        self._report_by = self._reported + int(longest_gap * 1e9)
        return longest_gap

    def _set_guard(self, outlook: Outlook) -> None:
        """A busy machine gives false alarms of pace, which must not end the guard on the calls."""
        signs = [sign for sign, count in self._false_alarms.items() if count < _MOST_FALSE_ALARMS]
        self._orders["signs"] = signs
        self._orders["lead"] = outlook.lead if "traffic" in signs and not self._config.interval else None
        self._orders["check_every"] = 1e9 * max(_CHECK_EVERY, _ITERATIONS_IN_CHECK * (outlook.period or 0))

    def _longest_saving(self) -> float:
        """It grows with the run, since early reports are the ones most awaited."""
        return min(max(2 * self._ranks.seconds(self._window_end), _LEAST_SAVING), _MOST_SAVING)

    def _seconds_until_paid(self, need: Need) -> float:
        return 0 if self.ignores_limit else self._overhead.seconds_until("window", need)
