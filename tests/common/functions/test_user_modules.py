"""Users' modules, well and badly behaved."""

import contextlib
import json

import pytest
from fleet import Fleet

MINE = """
import ctypes, datetime, os, resource, sys
from os.path import join
from trona.minion.context import MinionContext

def typed(context: MinionContext, port: int, version: str): return [context.grains["id"], port, version]
def salted(): return [__salt__["cmd.run"]("echo a | cat"), __grains__["id"], __opts__["master"]]
def piped(): return __salt__["cmd.run"]("echo a | cat", python_shell=True)
def tolerant(): return __salt__["cmd.retcode"]("false")
def textual(): return {"day": datetime.date(2024, 1, 2), "set": {1}}
def noisy(): print("noise"); os.system("echo noise"); return 1
def noted(): __context__["retcode"] = 7; return "noted"
def _private(): pass

def raises(): raise ValueError("no good")
def exits(): sys.exit(0)
def vanishes(): os._exit(0)
def segfault(): resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); ctypes.string_at(0)
def opaque(): return [{"a": object()}]
def generator(): yield 1
def tuple_key(): return {(1, 2): 3}
def circular(): a = []; a.append(a); return a
def unsuccessful(): return {"result": False}
"""
FAILURES = {
    "mine.raises": "ValueError: no good",
    "mine.exits": "SystemExit",
    "mine.vanishes": "exited with status 0",
    "mine.segfault": "signal 11",
    "mine.opaque": "type object",
    "mine.generator": "type generator",
    "mine.tuple_key": "key must be",
    "mine.circular": "cannot be sent",
    "mine.unsuccessful": "False",
    "mine._private": "not available",
    "mine.join": "not available",
    "broken.f": "broken.py:2",
    "absent.f": "needs a tape drive",
}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("modules"))) as fleet:
        modules = fleet.add_minion("m", module_dirs=["modules"]).folder / "modules"
        modules.mkdir()
        (modules / "mine.py").write_text(MINE)
        (modules / "broken.py").write_text("\ndef f(:\n")
        (modules / "absent.py").write_text("def __virtual__(): return False, 'needs a tape drive'\ndef f(): pass\n")
        (modules / "test.py").write_text("def version(): return 'mine'\n")
        yield fleet.start("m")


def result_of(fleet, fun, *words):
    return next(fleet.client.cmd_iter("m", fun, words, words=True))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["mine.typed", "80", "3.10"], ["m", 80, "3.10"]),
        (["mine.salted"], ["a | cat", "m", "127.0.0.1"]),
        (["mine.piped"], "a"),
        (["mine.tolerant"], 1),
        (["mine.textual"], {"day": "2024-01-02", "set": [1]}),
        (["test.version"], "mine"),
        (["test.echo", "built in"], "built in"),
    ],
)
def test_a_function_succeeds(own, words, expected):
    result = result_of(own, *words)
    assert (result["outcome"], result["return"]) == ("ok", expected)


@pytest.mark.parametrize(("fun", "said"), FAILURES.items())
def test_a_fault_is_a_failed_result_and_the_daemon_carries_on(own, fun, said):
    result = result_of(own, fun)
    assert (result["outcome"], result["retcode"]) == ("failed", 1)
    assert said in str(result["return"])
    assert result_of(own, "cmd.run", "true")["success"]


@pytest.mark.parametrize("fun", ["mine.raises", "mine.vanishes", "mine.segfault"])
def test_a_fault_fails_trona_call_too(own, fun):
    assert FAILURES[fun] in own.minions["m"].call("--local", fun, check=1).stdout


def test_a_retcode_can_be_noted_in_salts_way(own):
    result = result_of(own, "mine.noted")
    assert (result["outcome"], result["retcode"], result["return"]) == ("failed", 7, "noted")


def test_what_a_function_prints_stays_out_of_the_result(own):
    ran = own.minions["m"].call("--local", "--out=json", "mine.noisy", check=0)
    assert json.loads(ran.stdout) == {"local": 1}
    assert ran.stderr == "noise\nnoise\n"


def test_an_edit_takes_effect_at_the_next_job(own):
    for number in (1, 2):
        (own.minions["m"].folder / "modules/edited.py").write_text(f"def get(): return {number}\n")
        assert result_of(own, "edited.get")["return"] == number


def test_a_broken_module_does_not_hide_the_others(own):
    assert "mine.typed" in result_of(own, "sys.list_functions")["return"]
