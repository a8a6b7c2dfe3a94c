"""`3.10`, `07` and `ON` keep their spelling between the daemons, and stay numbers and booleans."""

import contextlib
import os

import msgpack
import pytest
from fleet import Fleet, wait_until, write_tree
from trona.common.codec import pack_spelled, unpack
from trona.common.data.spelling import job_arguments, respell_arguments
from trona.common.local.caller import Caller
from trona.common.rendering.formats import typed_as_argument
from trona.master.pillar.approvals import values_named

pytestmark = pytest.mark.xdist_group("spelling")

MINION = """
grains: {ratio: 0.50}
app: {pin: 0042}
mine_functions: {release: [mine_function: grains.get, 'site:release']}
schedule:
  say: {function: test.echo, args: [ON], hours: 1.50, run_on_start: true}
  count: {function: kinds.of, args: [1.10, yes], days: 1}
"""
PILLAR = """
version: 1.10
seen: "{{ grains.site.release }} {{ grains.rack }} {{ grains.rack + 1 }}"
schedule: {tea: {function: test.echo, args: [027], when: 17:00}}
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("spelling"))) as fleet:
        fleet.master.configure(reactor=[{"go": [str(fleet.folder / "go.sls")]}])
        write_tree(fleet.pillar, {"top.sls": "base: {'G@site:release:3.10': [p]}", "p.sls": PILLAR})
        write_tree(
            fleet.add_minion("m", module_dirs=["modules"]).folder,
            {
                "grains": "site: {release: 3.10, month: 08, old: [2.10, 2.1]}\nrack: 07\n",
                "minion.d/own.conf": MINION,
                "modules/kinds.py": "def of(number, flag):\n    return [str(number), number * 2, flag is True]\n",
            },
        )
        yield fleet.start("m")


def call(fleet, fun, *arg):
    return fleet.client.cmd("m", fun, arg)["m"]


def first_result(fleet, **filters):
    return fleet.wait_for_result(wait_until(lambda: fleet.client.master.call("jobs", filters))[0]["job"]["jid"], "m")


def test_grains_and_config_keep_theirs_in_templates_results_and_the_mine(own):
    text = "v: '{{ grains.site.release }} {{ grains.ratio * 2 }} {{ salt.config.get('app:pin') }} {{ pillar.seen }}'"
    assert call(own, "slsutil.renderer", None, text) == {"v": "3.10 1.0 0042 3.10 07 8"}
    assert [call(own, "grains.get", "rack"), own.runner("cache.grains")["m"]["rack"]] == ["07", "07"]
    assert own.runner("pillar.show_pillar", "m")["version"] == "1.10"
    assert wait_until(lambda: call(own, "mine.get", "m", "release")) == {"m": "3.10"}


def test_a_minion_that_does_not_ask_for_spellings_gets_plain_numbers(own):
    asked = {"name": "GetPillar", "bodies": [{"pillarenv": "base"}]}
    answer = Caller("minion", os.path.realpath(own.minions["m"].folder)).open("ask_master", asked)[0]
    assert msgpack.unpackb(answer["data"])["version"] == 1.1


def test_targets_go_by_it(own):
    def matches(tgt):
        return own.client.cmd(tgt, "test.ping", tgt_type="compound") == {"m": True}

    assert matches("G@site:release:3.10 and G@rack:07 and G@rack:7 and I@version:1.10")
    assert not matches("G@site:release:3.1 or I@version:1.1")


def test_an_edit_of_a_grain_leaves_its_neighbours_as_written(own):
    assert call(own, "grains.remove", "site:old", "2.10")["site"]["old"] == [2.1]
    assert "release: 3.10\n  month: 08\n" in (own.minions["m"].folder / "grains").read_text()


def test_a_schedule_keeps_it(own):
    assert first_result(own, schedule=["say"])["return"] == "ON"
    assert first_result(own, schedule=["count"])["return"] == ["1.10", 2.2, True]
    tea = wait_until(lambda: call(own, "schedule.list").get("tea"))
    assert (tea["args"], tea["next_run"][11:16]) == (["027"], "17:00")


def test_a_reaction_keeps_it(own):
    write_tree(own.folder, {"go.sls": "a: {local.test.echo: [tgt: m, arg: [off]]}"})
    own.runner("event.send", "go")
    assert first_result(own, user=["Reactor"])["return"] == "off"


@pytest.mark.parametrize("text", ["027", "1.10", "0x1F", "12:30", "+5", "-0.50", "1.0e+3", ".inf"])
def test_each_form_of_number_survives_a_message_and_a_job(text):
    number = typed_as_argument(text)
    fields = job_arguments([number], {})
    respell_arguments([fields["arg"], {}], fields["spellings"])
    for copy in (unpack(pack_spelled(number)), fields["arg"][0]):
        assert (copy, str(copy)) == (number, text)


def test_a_step_that_sets_a_grain_approves_it_as_spelled():
    job = {"fun": "grains.setval"} | job_arguments(["release", typed_as_argument("3.10")], {})
    [(_, value)] = values_named("release", 3.1, [(1, job)], {})
    assert (value, str(value)) == (3.1, "3.10")


def test_a_spelling_cannot_change_what_an_argument_says():
    arguments = ["ls", True, 7]
    respell_arguments(arguments, [([0], ""), ([1], "reboot"), ([1], "no"), ([2], "9")])
    assert list(map(str, arguments)) == ["ls", "True", "7"]
