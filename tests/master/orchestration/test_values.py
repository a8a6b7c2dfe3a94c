import json
import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("orchestration")

EXAMPLES = Path(__file__).parents[3] / "examples/states"


def test_values_order_the_steps_and_arrive_as_data(stage, tmp_path):
    (tmp_path / "text").write_text(tricky := "{{ 1 + 1 }}\nkey: [value")
    sls = stage.sls(f"""
        f:
          file.serialize:
            - name: {tmp_path}/out
            - serializer: json
            - dataset: {{{{ pillar | tojson }}}}
    """)
    text = f"""
        user: {{salt.state: [tgt: web1, sls: {sls}, consume: [port, map, text, status, ids]]}}
        maker:
          salt.function:
            - name: cmd.run_all
            - tgt: web*
            - arg: ['true']
            - parallel: true
            - export:
                port: 5432
                map: {{value: {{from: here}}}}
                text: {{from: file.read, arg: [{tmp_path}/text]}}
                status: {{from: return, path: retcode}}
                ids: {{from: grains.get, arg: [id], each: true}}
    """
    dry = stage.steps(text, "test=True")["user"]
    assert dry["result"] is None
    assert "Not known before it runs: the values text, status, ids." in dry["comment"]
    assert list(stage.steps(text)) == ["maker", "user"]
    ids = {"web1": "web1", "web2": "web2"}
    expected = {"port": 5432, "map": {"from": "here"}, "text": tricky, "status": 0, "ids": ids}
    assert json.loads((tmp_path / "out").read_text()) == expected


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{from: grains.get, arg: [id]}", "web1 and web2 give different values"),
        ("{from: return, path: port}", "has nothing at 'port'"),
        ("{from: no.such}", "'no.such' is not available"),
    ],
)
def test_a_value_that_cannot_be_found_stops_its_consumers(stage, source, said):
    text = f"""
        a: {{salt.function: [name: test.ping, tgt: 'web*', export: {{x: {source}}}]}}
        b: {{salt.state: [tgt: db1, highstate: true, consume: [x]]}}
    """
    steps = stage.steps(text, check=1)
    assert said in steps["a"]["comment"]
    assert "requisite failed" in steps["b"]["comment"]


def test_secrets_reach_their_consumer_and_no_output_or_history(stage, tmp_path):
    (tmp_path / "token").write_text("made-on-the-host")
    both = "{{ pillar.db_password }} {{ pillar.api_token }}"
    sls = stage.sls(f"f: {{file.managed: [name: {tmp_path}/out, contents: '{both}']}}")
    ran = stage.orchestrate(
        f"""
        a:
          salt.function:
            - name: cmd.run
            - tgt: db1
            - arg: ['echo {{{{ pillar.admin_password }}}} | tee {tmp_path}/admin']
            - export:
                db_password: {{from: pillar.get, arg: ['db:password'], kwarg: {{unmask: true}}}}
                api_token: {{from: file.read, arg: [{tmp_path}/token]}}
        b: {{salt.state: [tgt: web1, sls: {sls}, consume: [db_password, api_token]]}}
        """,
        "pillar={admin_password: typed-by-hand}",
    )
    assert (tmp_path / "out").read_text() == "from-the-pillar made-on-the-host\n"
    assert (tmp_path / "admin").read_text() == "typed-by-hand\n"
    seen = ran.stdout + ran.stderr + str(list(stage.client.events(after=0, follow=False)))
    assert [text for text in ("from-the-pillar", "made-on-the-host", "typed-by-hand") if text in seen] == []


def test_every_fault_is_told_with_its_line_and_nothing_runs(stage, tmp_path):
    step = "salt.state: [tgt: web1, sls: any"
    lines = {
        f"first: {{salt.function: [name: file.touch, tgt: db1, arg: [{tmp_path}/ran], export: {{port: 1}}]}}": "",
        f"b: {{{step}, consume: [prot]]}}": "no step exports 'prot'. Did you mean 'port'?",
        f"c: {{{step}, export: {{port: 2}}]}}": "'first' exports it too, at ",
        f"d: {{{step}, watch: [value: port]]}}": "watch names the value 'port'",
        f"e: {{{step}, onchanges: [value: port]]}}": "onchanges names the value 'port'",
        f"f: {{{step}, require_in: [value: port]]}}": "require_in names the value 'port'",
        f"g: {{{step}, consume_in: [port]]}}": "there is no `consume_in`",
        f"h: {{{step}, require: [value: none]]}}": "no step exports 'none'",
        f"i: {{{step}, export: {{one: 1}}, consume: [two]]}}": "cycle",
        f"j: {{{step}, export: {{two: 2}}, consume: [one]]}}": "",
        f"k: {{{step}, export: {{map: {{a: 1}}}}]}}": "put it under `value:`",
        f"l: {{{step}, batch: many]}}": "A batch size is a number",
        f"m: {{{step}, ssh: true]}}": "'ssh' is not supported",
        "nn: {test.nop: [consume: [port]]}": "only salt.state has a pillar",
        "o: {salt.runner: [name: manage.upp]}": "Did you mean 'manage.up'?",
        "p: {salt.state: [tgt: web1]}": "give one of sls, highstate and top",
        f"q: {{{step}, require: [value: port], use: [first]]}}": "",
    }
    faults = stage.orchestrate("\n".join(lines), check=1).stderr.splitlines()
    for number, said in enumerate(lines.values(), 1):
        own = [fault for fault in faults if fault.split(":")[1] == str(number)]
        assert any(said in fault for fault in own) if said else not own, faults
    assert not (tmp_path / "ran").exists()


def test_the_example_shop_serves_pages_through_its_balancer_from_its_database(stage):
    shutil.copytree(EXAMPLES, stage.files, dirs_exist_ok=True)
    assert stage.runner("state.orchestrate", "shop.deploy", "test=True")["retcode"] == 0
    for first in (1, 3):
        *servers, visit = stage.runner("state.orchestrate", "shop.deploy")["data"]["master"].values()
        assert [bool(step["changes"]) for step in servers] == [first == 1] * 3
        assert visit["changes"]["ret"]["web1"] == [
            f"The example shop: visit {first}, served by web1",
            f"The example shop: visit {first + 1}, served by web2",
        ]
