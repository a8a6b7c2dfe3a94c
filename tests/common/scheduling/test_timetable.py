"""Years of schedule, and faults of the clock and the daemon, with no real time passing."""

import itertools
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.common.scheduling.entry import parse_entry
from trona.common.scheduling.timetable import Timetable

HOUR, DAY = 3600, 86400
# Clocks that change at 02:00, at midnight, by half an hour, at 02:45, by two hours, and not at all.
ZONES = ["Europe/Paris", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"]
ZONES += ["Pacific/Chatham", "Antarctica/Troll", "UTC"]


def at(text, zone="UTC"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


START = at("2027-01-01 00:00:30")


class Host:
    """A daemon with one entry, on a clock of ours. It keeps what a real one stores: each action's cursor."""

    def __init__(self, now=START, seed="host", **keys):
        self.now, self.seed, self.stored = now, seed, {}
        self.runs, self.skips = [], []  # (due, started), and actions
        self.definition = {"function": "test.ping", "timezone": "UTC", **keys}
        self.restart()

    def restart(self, down=0):
        self.now += down
        self.timetable = Timetable(self.stored, self.seed, self.now)
        return self.reload()

    def reload(self, **keys):
        self.definition |= keys
        self.timetable.load({"job": parse_entry("job", self.definition, {})}, self.now)
        self.stored = dict(self.timetable.cursors)
        return self.wake()

    def wake(self, late=0):
        self.now += late
        for action in itertools.chain(*self.timetable.take_due(self.now)):
            self.stored["job"] = action.cursor
            self.skips.append(action) if action.skip_reason else self.runs.append((action.due, self.now))
        return self

    def run(self, seconds, late=0):
        end = self.now + seconds
        while (next_time := self.timetable.next_time()) is not None and next_time + late <= end:
            self.now = max(next_time, self.now)
            self.wake(late)
        self.now = end
        return self.wake()

    def step(self, seconds):
        self.now += seconds
        self.timetable.clock_stepped(seconds, self.now)
        self.stored = dict(self.timetable.cursors)
        return self.wake()

    @property
    def dues(self):
        return [due for due, _ in self.runs]

    @property
    def skipped(self):
        return sum(skip.runs for skip in self.skips)

    def shown(self, form="%H:%M"):
        return [f"{datetime.fromtimestamp(due, ZoneInfo(self.definition['timezone'])):{form}}" for due in self.dues]


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("keys", [{"cron": "30 2 * * *"}, {"when": "00:15:20"}, {"cron": "50 1 * * * 5"}])
def test_a_set_time_runs_once_a_day_for_years(zone, keys):
    host = Host(at("2027-01-01", zone), timezone=zone, **keys).run(1096 * DAY - 1)
    assert len(set(host.shown("%F"))) == len(host.runs) == 1096
    assert not host.skips


def test_a_time_that_summer_time_leaves_out_runs_right_after_the_change():
    host = Host(at("2027-03-27", "Europe/Paris"), timezone="Europe/Paris", cron="0,30 2 * * *").run(3 * DAY)
    assert host.shown() == ["02:00", "02:30", "03:00", "02:00", "02:30"]


def test_a_repeated_time_does_not_run_again_for_a_restart_in_its_second_pass():
    host = Host(at("2027-10-31", "Europe/Paris"), timezone="Europe/Paris", cron="30 2 * * *", catch_up=True)
    assert host.run(3.25 * HOUR).restart().run(5 * HOUR).shown("%H:%M%z") == ["02:30+0200"]


@pytest.mark.parametrize("zone", ZONES[:-1])
@pytest.mark.parametrize("hours", [range(24), [0], [1], [2], [3], [23]], ids=str)
def test_a_wildcard_line_follows_the_wall_clock_through_both_changes(zone, hours):
    def wall(timestamp):
        return datetime.fromtimestamp(timestamp, ZoneInfo(zone))

    days = range(int(at("2027-01-01")), int(at("2028-01-01")), DAY)
    changes = [day for day in days if wall(day).utcoffset() != wall(day + DAY).utcoffset()]
    assert changes
    for day in changes:
        host = Host(day - DAY - 1, timezone=zone, cron=f"*/15 {','.join(map(str, hours))} * * *").run(3 * DAY)
        assert host.dues == [due for due in range(day - DAY, day + 2 * DAY, 900) if wall(due).hour in hours]


@pytest.mark.parametrize(("period", "seconds"), [(HOUR, 730 * DAY), (0.1, 2000), (7.3, DAY)])
def test_an_interval_does_not_drift_when_every_wake_up_is_late(period, seconds):
    host = Host(seconds=period).run(seconds, late=period / 3)
    assert not host.skips
    assert host.dues[-1] == pytest.approx(START + (len(host.dues) - 1) * period, abs=1e-5)
    assert host.now - host.dues[-1] < period


@pytest.mark.parametrize("keys", [{"days": 1}, {"cron": "59 2 * * *"}])
def test_a_daily_job_on_a_host_that_restarts_hourly_runs_daily(keys):
    host = Host(**keys)
    for _ in range(365 * 24 - 1):
        host.run(HOUR - 120).restart(down=120)
    assert (len(host.runs), host.skips) == (365, [])


@pytest.mark.parametrize(("run_on_start", "counts"), [(None, [1, 1, 1]), (False, [0, 0, 0]), (True, [1, 1, 2])])
def test_run_on_start_at_the_first_load_a_reload_and_a_restart(run_on_start, counts):
    host = Host(hours=1, run_on_start=run_on_start)
    assert [len(host.runs), len(host.reload(minutes=1).run(5).runs), len(host.restart().runs)] == counts


@pytest.mark.parametrize(("catch_up", "runs", "skipped"), [(False, 0, 3), (True, 1, 2)])
def test_catch_up_runs_once_for_the_time_down(catch_up, runs, skipped):
    host = Host(cron="0 3 * * *", catch_up=catch_up).restart(down=3 * DAY)
    assert (len(host.runs), host.skipped) == (runs, skipped)
    assert "the first due at 2027-01-01 03:00:00 UTC: the daemon was not running" in host.skips[0].skip_reason


def test_years_down_are_one_skip():
    host = Host(cron="* * * * *").restart(down=3650 * DAY).run(60)
    assert (len(host.skips), len(host.runs)) == (1, 1)
    assert "at least 1,0" in host.skips[0].skip_reason
    assert Host(seconds=1).restart(down=3650 * DAY).skipped == 3650 * DAY - 1


@pytest.mark.parametrize("keys", [{"seconds": 60}, {"cron": "* * * * *"}])
def test_a_splay_longer_than_the_period_spreads_hosts_and_loses_no_run(keys):
    hosts = [Host(seed=str(number), splay={"start": 100, "end": 900}, **keys).run(HOUR) for number in range(30)]
    delays = [started - due for host in hosts for due, started in host.runs]
    assert 100 <= min(delays) < 300 and 700 < max(delays) <= 900
    for host in hosts:
        assert not host.skips
        assert {later - due for due, later in itertools.pairwise(host.dues)} == {60}


@pytest.mark.parametrize(
    ("keys", "hours"),
    [
        ({"range": {"start": "9am", "end": "12:00pm"}}, [9, 10, 11]),
        ({"range": {"start": "22:00", "end": "02:00"}}, [1, 22, 23, 0]),
        ({"range": {"start": "02:00", "end": "23:00", "invert": True}}, [1, 23, 0]),
        ({"skip_during_range": {"start": "Friday 03:00", "end": "Monday 09:00"}}, [1, 2]),
        ({"after": "21:30"}, [22, 23]),
        ({"after": "23:00", "until": "2am"}, [1, 23, 0]),
    ],
)
def test_a_run_that_a_window_keeps_out_is_a_skip(keys, hours):
    host = Host(cron="@hourly", **keys).run(DAY)
    assert host.shown() == [f"{hour:02}:00" for hour in hours]
    assert host.skipped == 24 - len(hours)


@pytest.mark.parametrize("keys", [{"hours": 1}, {"cron": "0 * * * *"}])
def test_dates_bound_an_entry_whatever_the_clock_does_before(keys):
    host = Host(after="2027-06-01 10:00", until="06/01/2027 1:00pm", **keys).step(DAY).step(-5 * DAY).run(900 * DAY)
    assert (host.shown("%F %H"), host.skips) == ([f"2027-06-01 {hour}" for hour in (10, 11, 12)], [])


def test_once_is_once():
    host = Host(once="2027-01-01T06:00:00", catch_up=True).run(DAY).restart().step(-DAY).run(DAY).restart()
    assert host.dues == [at("2027-01-01 06:00")]


def test_a_disabled_entry_owes_nothing():
    host = Host(hours=1, catch_up=True).reload(enabled=False).run(5.5 * HOUR).restart().reload(enabled=True).run(HOUR)
    assert (host.dues, host.skips) == ([START, START + 6 * HOUR], [])


def test_a_clock_that_was_years_ahead_does_not_silence_an_entry():
    for keys in ({"cron": "@hourly"}, {"hours": 1}, {"hours": 1, "until": "2030-01-01"}):
        host = Host(**keys).step(3650 * DAY).run(2 * HOUR).step(-3650 * DAY)
        before = len(host.runs)
        assert len(host.run(3 * HOUR).runs) == before + 3


@pytest.mark.parametrize("keys", [{"days": 1}, {"cron": "59 2 * * *", "catch_up": True}])
def test_a_host_that_boots_in_1970_every_hour_still_runs_daily(keys):
    host = Host(**keys)
    for _ in range(10 * 24 - 1):
        true_time = host.run(HOUR - 20).now
        host.restart(down=-true_time).run(20).step(true_time)
    assert (len(host.runs), host.skips) == (10, [])


SPANS = st.one_of(st.integers(0, 100), st.integers(0, 2 * HOUR))
FAULTS = st.lists(st.tuples(st.sampled_from(["run", "run", "wake", "restart", "forward", "back"]), SPANS), max_size=25)
OPTIONS = st.fixed_dictionaries(
    {"catch_up": st.booleans(), "timezone": st.sampled_from(ZONES)},
    optional={"splay": st.integers(1, 3 * HOUR), "skip_during_range": st.just({"start": "01:00", "end": "02:30"})},
)
# Shortly before the zones' clocks change.
STARTS = st.sampled_from(["03-14 03:00", "03-27 23:00", "04-03 12:00", "09-05 02:00", "10-30 23:00", "11-07 03:00"])


def assert_each_came_out_once(host, dues):
    """Runs and skips, laid end to end, are the due times."""
    outputs = sorted([*((due, 1) for due in host.dues), *((skip.due, skip.runs) for skip in host.skips)])
    places = list(itertools.accumulate((count for _, count in outputs), initial=0))
    assert places[-1] == len(dues)
    assert [due for due, _ in outputs] == [dues[place] for place in places[:-1]]


@settings(max_examples=300)
@given(STARTS, st.sampled_from([3, 5, 15]), OPTIONS, FAULTS)
def test_every_due_time_of_a_cron_line_comes_out_once(start, minutes, options, faults):
    began = int(at(f"2027-{start}"))
    host = Host(began, cron=f"*/{minutes} * * * *", **options)
    latest = began
    for fault, seconds in faults:
        if fault in ("forward", "back"):
            host.step(seconds if fault == "forward" else max(-seconds, latest - 3 * HOUR - host.now))
        else:
            getattr(host, fault)(seconds)
        latest = max(latest, host.now)
    delay = host.timetable.entries["job"].delay(host.seed)
    assert_each_came_out_once(host, range(began + minutes * 60, int(latest - delay) + 1, minutes * 60))
    for due, started in host.runs:
        assert 0 <= started - (due + delay) < minutes * 60
        if "skip_during_range" in options:
            assert not "01:00:01" <= f"{datetime.fromtimestamp(started, ZoneInfo(options['timezone'])):%T}" < "02:30"


@settings(max_examples=300)
@given(st.integers(30, 2 * HOUR), OPTIONS, FAULTS)
def test_an_interval_counts_time_that_passes_whatever_the_clock_says(period, options, faults):
    host, passed = Host(seconds=period, **options), 0
    for fault, seconds in faults:
        if fault in ("forward", "back"):
            host.step(seconds * 1000 if fault == "forward" else -seconds * 1000)
        else:
            getattr(host, fault)(seconds)
            passed += seconds
    delay = host.timetable.entries["job"].delay(host.seed)
    count = max((passed - delay) // period + 1, 0)
    assert len(host.runs) + host.skipped == count
    assert host.timetable.fire_time("job") - host.now == pytest.approx(count * period + delay - passed, abs=1e-3)
    if not any(fault in ("forward", "back") for fault, _ in faults):
        assert_each_came_out_once(host, [START + number * period for number in range(int(count))])
