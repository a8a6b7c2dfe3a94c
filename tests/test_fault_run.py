"""The fault run in short, and proof that its verdict, and the soak's, can fail."""

import argparse
import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest
from servers import program

from bench import __main__ as command
from bench.benchmarks import faults, soak
from bench.faults.history import Claim
from bench.faults.marks import Execution
from bench.faults.network import Quality, network
from bench.faults.verdict import Evidence, tallies, violations
from bench.table import Figure
from bench.trial import Trial

needs_namespaces = pytest.mark.skipif(
    os.geteuid() != 0 or not (shutil.which("ip") and shutil.which("nft") and os.path.exists("/dev/net/tun")),
    reason="network namespaces need root, ip, nft and /dev/net/tun",
)

RUN = Execution("m1", "20270101000000000000", "published-1", "7.100")
TARGET = (RUN.minion, RUN.jid)
SOUND = Evidence([RUN], [RUN], {TARGET: [Claim("unknown"), Claim("ok", RUN)]}, [RUN.jid], killed=set())
AGAIN = RUN._replace(process="8.200")


def broken(evidence):
    return {label for label, cases in violations(evidence).items() if cases}


@needs_namespaces
@pytest.mark.timeout(300)
def test_no_job_is_lost_or_run_twice_under_faults():
    # This seed has an early fault of each kind named below, and keeps no daemon down for long.
    options = argparse.Namespace(seed=29, executions=400, rate=15, hosts=3, masters=1, calm=4, settle=90)
    figures = list(faults.measure(Trial("trona", Path(sys.prefix), [], 1, options, {})))
    assert [figure for figure in figures if figure.is_over] == []
    counts = {figure.label: figure.value for figure in figures}
    for kind in ("published", "queued", "scheduled"):
        assert counts[f"Executions: {kind}"]
    for fault in ("the master killed", "a minion killed", "a job killed", "a minion paused", "a link cut"):
        assert counts[f"Fault: {fault}"]


@needs_namespaces
@pytest.mark.timeout(300)
def test_no_job_is_lost_or_run_twice_with_three_masters():
    program("initdb", "postgresql")
    # This seed has each fault named below in its first 5 s.
    options = argparse.Namespace(seed=608, executions=150, rate=15, hosts=2, masters=3, calm=4, settle=90)
    figures = list(faults.measure(Trial("trona", Path(sys.prefix), [], 1, options, {})))
    assert [figure for figure in figures if figure.is_over] == []
    counts = {figure.label: figure.value for figure in figures}
    assert counts["Jobs accepted"] and counts["Executions: scheduled"]
    for fault in ("a master killed", "a master paused", "a master cut off from the database", "the database crashed"):
        assert counts[f"Fault: {fault}"]


@needs_namespaces
def test_links_really_delay_drop_and_reset():
    with network(["near", "far"], seed=1) as hosts:
        near, far = hosts.values()
        with far.entered():
            listener = socket.create_server((far.address, 0))

        def connect(timeout=30):
            began = time.monotonic()
            with near.entered(), socket.socket() as client:
                client.settimeout(timeout)
                client.connect(listener.getsockname())
            return time.monotonic() - began

        with listener:
            with far.degraded(Quality(delay=0.2)):
                assert connect() > 0.35
            for cut in (Quality(loss_in=1), Quality(loss_out=1)):
                with far.degraded(cut), pytest.raises(TimeoutError):
                    connect(timeout=0.3)
            with far.resetting(), pytest.raises(ConnectionRefusedError):
                connect()
            connect()


def test_a_corrected_unknown_breaks_no_promise():
    assert not broken(SOUND)
    assert tallies(SOUND)["`unknown` at first, and corrected"] == 1


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"started": [RUN, AGAIN], "killed": {AGAIN.process}}, "Marks written twice"),
        ({"started": [RUN, AGAIN._replace(jid="20270101000000000002")]}, "Marks written twice"),
        ({"history": {}}, "Finished jobs without their result"),
        ({"history": {TARGET: [Claim("failed")]}}, "Finished jobs without their result"),
        *(
            ({"history": {TARGET: [Claim(outcome)]}}, "`unreachable`, `skipped` or `declined`, and ran")
            for outcome in ("unreachable", "skipped", "declined")
        ),
        ({"history": {TARGET: [Claim("unknown")]}}, "Targets without a final outcome"),
        ({"history": SOUND.history | {("m2", RUN.jid): []}}, "Targets without a final outcome"),
        ({"history": {TARGET: [Claim("failed"), Claim("ok", RUN)]}}, "Targets with two final outcomes"),
        ({"history": SOUND.history | {("m2", RUN.jid): [Claim("ok", RUN)]}}, "`ok` without its own end mark"),
        ({"ended": []}, "`ok` without its own end mark"),
        ({"ended": [], "history": {TARGET: [Claim("failed")]}}, "Jobs that did not end, though not killed"),
        ({"refused": {RUN.label}}, "Refused, and ran"),
        ({"accepted": ["20270101000000000002"]}, "Accepted jobs missing from the history"),
    ],
)
def test_each_broken_promise_is_found(change, label):
    assert label in broken(SOUND._replace(**change))


def test_a_job_killed_after_its_end_mark_is_counted_apart_and_still_needs_an_outcome():
    killed = SOUND._replace(history={TARGET: [Claim("failed")]}, killed={RUN.process})
    assert not broken(killed)
    assert tallies(killed)["Killed between end mark and result"] == 1
    assert broken(killed._replace(history={TARGET: []})) == {"Targets without a final outcome"}


@pytest.mark.parametrize(("product", "fails"), [("trona", True), ("salt", False)])
def test_only_a_promise_that_trona_breaks_fails_the_command(monkeypatch, product, fails):
    monkeypatch.setattr(sys, "argv", ["bench", "faults"])
    monkeypatch.setattr(command.signal, "signal", lambda *_: None)
    monkeypatch.setattr(command, "_measure", lambda *_: {product: [Figure("Marks written twice", 1, "", most=0)]})
    assert bool(command.main()) == fails


def test_the_soak_tells_a_leak_from_warm_up_and_passing_jobs():
    def over(series):
        return [figure.is_over for figure in soak.flatness("m1", series)]

    idle, busy = soak.Usage(40, 30, 3), soak.Usage(60, 40, 6)
    assert over([soak.Usage(20, 20, 2)] * 20 + [idle] * 40 + [idle, busy] * 10) == [False] * 3
    assert over([soak.Usage(40 + n / 20, 30 + n // 30, 3 + n // 30) for n in range(80)]) == [True] * 3
