"""Noise around a threshold, and the service beacon on a real systemd."""

import json
import time

import pytest
from container import FIRST_RUN_SECONDS
from trona.minion.beacons.thresholds import _usage


def states(memory, *percents):
    return [event["state"] for percent in percents for event in _usage(memory, "/", percent, 90, {})]


def test_noise_is_one_crossing():
    assert states({}, 50, 90, 89.9, 90.1, 88.5, 91, 87, 89.9) == ["crossed", "cleared"]


def test_a_value_that_stays_just_under_clears_in_the_end(monkeypatch):
    memory, later = {}, time.time() + 120
    assert states(memory, 91, 89.9) == ["crossed"]
    monkeypatch.setattr(time, "time", lambda: later)
    assert states(memory, 89.9) == ["cleared"]
