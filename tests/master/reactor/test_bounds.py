"""Loops and storms, on the events' own clock."""

from trona.master.config import MasterConfig
from trona.master.reactor.bounds import Bounds
from trona.master.reactor.worker import Trigger


def allowed(events):
    """The times of those that are reacted to. Each is a time, a sender, data and a depth."""
    bounds = Bounds(MasterConfig())
    return [
        when
        for when, sender, data, depth in events
        if not bounds.refusal(Trigger((1, when, "tag", None, sender, data), "/a.sls", sender, depth), 1)
    ]


def test_an_event_that_keeps_coming_back_is_paused():
    assert allowed((second, "m1", b"same", 0) for second in range(40)) == [*range(31), *range(34, 40)]


def test_steady_events_that_differ_or_are_slow_all_pass():
    assert len(allowed((n / 10, "m1", b"%d" % n, 0) for n in range(5000))) == 5000
    assert len(allowed((n * 5, "m1", b"same", 0) for n in range(100))) == 100


def test_a_whole_fleet_may_speak_at_once_but_not_echo():
    assert len(allowed((0, f"m{n}", b"", 1) for n in range(10_000))) == 10_000
    assert 2000 <= len(allowed((0, f"m{n}", b"", 2) for n in range(10_000))) <= 2001


def test_a_clock_that_is_set_back_is_no_storm():
    assert allowed([(5000, "m1", b"a", 0), (1000, "m1", b"b", 0)]) == [5000, 1000]
