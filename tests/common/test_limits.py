"""Below a limit, work goes through. Past it comes a clear refusal, and the link stays up."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from fleet import Fleet, wait_until
from peers import FakeMinion, result_of
from trona.common import limits
from trona.common.codec import pack
from trona.common.errors import UsageError
from trona.common.jobs.model import Job, Result
from trona.common.jobs.spool import Spool

pytestmark = pytest.mark.xdist_group("limits")
MODULE = """
def text(size: int): return "x" * size
def items(count: int): return list(range(count))
def nested(depth: int): return [nested(depth - 1)] if depth > 1 else []
def count(*args): return [len(arg) for arg in args]
"""


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("limits")).joinpath("big.py").write_text(MODULE)
    with contextlib.closing(Fleet(folder)) as fleet:
        yield fleet.start("m", module_dirs=[str(folder)])


@pytest.fixture
def call(running):
    """Runs a function on the minion, whose session must outlast the test."""
    sessions = running.master.log.count("m has connected")
    yield lambda fun, *arg: running.client.cmd("m", fun, arg, timeout=60)["m"]
    assert running.master.log.count("m has connected") == sessions


def peak_memory(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * limits.KIB


def test_the_size_of_a_result(call):
    assert call("big.text", 50_000_000) == "x" * 50_000_000
    assert "is 65 MiB; the limit is 64 MiB" in call("big.text", 65 * limits.MIB)
    assert len(call("big.items", 3 * limits.MESSAGE_ITEMS)) == 3 * limits.MESSAGE_ITEMS


def test_nesting(call):
    deepest = call("big.nested", limits.NESTING - 2)
    assert call("big.count", deepest) == [1]
    assert call("big.nested", limits.NESTING) == [[deepest]]
    assert "nested more than 100 levels" in call("big.nested", limits.NESTING + 1)
    with pytest.raises(UsageError, match="The job is nested more than 100 levels"):
        call("big.count", [deepest])


def test_the_size_of_a_job(call):
    assert call("big.count", "x" * 15 * limits.MIB, [0] * 99_000) == [15 * limits.MIB, 99_000]
    for argument, said in [
        ("x" * 17 * limits.MIB, "is 17 MiB; the limit is 16 MiB"),
        ("x" * 90 * limits.MIB, "is 90 MiB; the limit is 81 MiB"),
        ([0] * 199_000, "more than 100,000 items"),
        ([0] * 300_000, "more than 200,000 items"),
    ]:
        with pytest.raises(UsageError, match=said):
            call("big.count", argument)


def test_the_size_of_an_event_and_of_grains(call):
    assert "the limit is 1 MiB" in call("event.send", "big", "x" * limits.MIB)
    assert "the limit is 0.5 MiB" in call("grains.setval", "big", "x" * limits.MIB)


def test_a_local_job_with_huge_arguments_still_delivers_its_result(running, call):
    job = Job(jid="20270101000000000001", fun="big.count", arg=[0] * 300_000, local=True)
    Spool(running.minions["m"].state).put(Result(jid=job.jid, outcome="ok", value=pack(1), job=job))
    delivered = next(running.client.events(f"salt/job/{job.jid}/ret/m", after=0))["data"]
    assert (delivered["return"], delivered["fun_args"]) == (1, ["(too large, and not kept)"])


def test_a_backlog_of_large_results_leaves_one_at_a_time(running):
    minion = running.add_minion("backlog")
    (spool := Spool(minion.state)).prepare()
    for number in range(12):  # for jobs that the master does not know, which spares its disk
        spool.put(Result(jid=f"202701010000000001{2 * number:02}", outcome="ok", value=bytes(30 * limits.MIB)))
    running.start("backlog")
    wait_until(lambda: not spool.names(), 90)
    assert peak_memory(minion) < 300 * limits.MIB


def test_twenty_minions_return_10_mb_at_once(fleet):
    def answer(minion):
        minion.call("Deliver", result=result_of(minion.expect("Run")["job"]["jid"], "x" * 10_000_000))

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(20) as pool:
        fleet.start()
        answers = pool.map(answer, [stack.enter_context(FakeMinion(fleet.port, f"m{n}")).join() for n in range(20)])
        sizes = [len(result["return"]) for result in fleet.client.cmd_iter("*", "test.ping", timeout=100)]
        assert sizes == [10_000_000] * len(list(answers))
    assert peak_memory(fleet.master) < 600 * limits.MIB
