"""What an entry may say, and which wins when the config and an operator both change it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trona.common.errors import UsageError
from trona.common.scheduling.definitions import Definitions
from trona.common.scheduling.entry import Spec, parse_entry
from trona.common.scheduling.timetable import Timetable

PING = {"function": "test.ping"}
NOW = 1_800_000_000  # a Friday, 2027-01-15 08:00 UTC


@pytest.mark.parametrize(
    ("keys", "hours_ahead"),
    [
        ({"when": "5:00pm"}, 9),
        ({"when": ["Monday 5:00 PM", "sat 8am"]}, 24),
        ({"when": "Jan 16, 2027 at 9am"}, 25),
        ({"once": "2027-01-15T10:00:00+01:00"}, 1),
        ({"once": "15.01.27 12", "once_fmt": "%d.%m.%y %H"}, 4),
        ({"cron": "0 9 * * mon-fri", "timezone": "America/New_York"}, 6),
        ({"cron": "@daily"}, 16),
        ({"days": "1", "minutes": 30, "run_on_start": False}, 24.5),
    ],
)
def test_ways_to_write_a_time(keys, hours_ahead):
    timing = parse_entry("job", PING | keys, {"timezone": "UTC"}).timing
    assert timing.first_due(NOW) == NOW + hours_ahead * 3600


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({}, "never runs"),
        ({"second": 5}, "Did you mean 'seconds'"),
        ({"seconds": -1}, "seconds"),
        ({"seconds": 5, "cron": "* * * * *"}, "both an interval and cron"),
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"when": "teatime"}, "'teatime' is not a time"),
        ({"once": "17:00"}, "needs a date"),
        ({"once": "9999-12-31 23:59"}, "too far ahead"),
        ({"hours": 1, "timezone": "Europe/Pari"}, "Europe/Paris"),
        ({"hours": 1, "splay": {"start": 9, "end": 1}}, "splay"),
        ({"hours": 1, "range": {"start": "9am", "end": "2027-01-01"}}, "range"),
        ({"hours": 1, "after": "2028-01-01", "until": "2027-01-01"}, "until"),
        ({"hours": 1, "maxrunning": 0}, "maxrunning"),
        ({"hours": 1, "returner": "r" * 300}, "255"),
        ({"hours": 1, "dry_run": True}, "lacks Salt's key 'dry_run'"),
    ],
)
def test_a_bad_entry_is_refused(keys, complaint):
    with pytest.raises(UsageError, match=complaint):
        parse_entry("job", PING | keys, {})


TIMES = st.sampled_from(["5pm", "24:00", "mon", "0001-01-01", "9999-12-31", "2027-01-15 09:00", "* * 31 2 1#5", ""])
SCALARS = st.one_of(TIMES, st.booleans(), st.integers(), st.floats(), st.text(max_size=8))
VALUES = st.one_of(SCALARS, st.lists(SCALARS, max_size=2), st.dictionaries(st.sampled_from(["start", "end"]), SCALARS))


@settings(max_examples=500)
@given(
    st.sampled_from([{}, {"hours": 1}, {"cron": "@daily"}]),
    st.dictionaries(st.sampled_from(Spec.__struct_fields__), VALUES, max_size=2),
)
def test_any_entry_is_refused_or_can_be_scheduled(timing, keys):
    try:
        entry = parse_entry("job", PING | timing | keys, {})
    except UsageError:
        return
    timetable = Timetable({}, "host", NOW)
    timetable.load({"job": entry}, NOW)
    timetable.take_due(NOW + 86400)
    assert timetable.next_time() is None or timetable.next_time() > NOW + 86400


def test_an_edit_of_the_config_wins_but_does_not_switch_an_entry_on():
    definitions = Definitions({"job": PING | {"hours": 1}}, {}).with_enabled("job", False)
    definitions = definitions.with_definition("job", definitions.get("job") | {"hours": 2})
    assert Definitions(definitions.configured, definitions.changes).get("job")["hours"] == 2
    edited = Definitions({"job": PING | {"hours": 3}}, definitions.changes)
    assert edited.get("job") == PING | {"hours": 3, "enabled": False}
