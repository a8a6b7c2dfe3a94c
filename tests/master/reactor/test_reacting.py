"""Reactions on a running fleet, their faults, and their bounds."""

from fleet import wait_until, write_tree

ECHO = """
    echo:
      local.test.echo:
        - tgt: {{ data['id'] }}
        - args:
          - text: {{ data['data'].get('text', 'hello') }}
"""
RUNNERS = """
    from trona.master.context import RunnerContext

    def ping(context: RunnerContext, minion: str, pillar: dict):
        return [context.client.cmd(minion, "test.ping"), len(pillar["password"])]
"""


def test_a_job_records_its_event_and_history_is_not_replayed(running):
    running.master.reload(reactor=[])
    running.send("first", text="too early")
    running.react({"first": ECHO}).send("first", text="a: b\n- c")
    result = running.result("first")
    assert (result["return"], result["user"]) == ("a: b\n- c", "Reactor")
    assert len(running.reactions("first")) == 1
    number = list(running.client.events("first", after=0, follow=False))[-1]["number"]
    cause = {"event": number, "tag": "first", "file": running.path("first"), "action": "echo", "depth": 1}
    assert running.runner("jobs.list_jobs", "user=Reactor")[result["jid"]]["Cause"] == cause
    assert running.runner("jobs.print_job", result["jid"])[result["jid"]]["Cause"] == cause
    assert running.runner("reactor.list")[0] == {"first": [running.path("first")]}
    [tried] = running.runner("reactor.test", f"event={number}")[running.path("first")]
    assert (tried["kwarg"], tried["minions"]) == ({"text": "a: b\n- c"}, ["m1"])
    assert len(running.reactions("first")) == 1


def test_an_edit_to_a_served_file_or_its_import_takes_effect_at_once(running):
    source = "{% from './word.jinja' import word %}\na:\n  local.test.echo: [tgt: m*, batch: 1, arg: [{{ word }}]]"
    running.master.reload(reactor=[{"served/*": "salt://reactor/*.sls"}])
    for word in ("one", "two"):
        write_tree(running.files, {"reactor/a.sls": source, "reactor/word.jinja": f"{{% set word = '{word}' %}}"})
        running.send(f"served/{word}")
        assert running.result(f"served/{word}", "m2")["return"] == word


def test_a_fault_is_reported_and_stops_no_other_reaction(running):
    running.react({"broken": "a: {{ data.nothing }}", "nobody": "a: {local.test.ping: [tgt: db*]}", "fine": ECHO})
    for tag in ("broken", "nobody", "fine"):
        running.send(tag)
    assert running.result("fine")["success"]
    assert "broken.sls:1" in running.fault("render", "broken")
    assert "No accepted minion matches" in running.fault("action", "nobody")
    assert "broken.sls:1" in running.master.log
    assert "broken.sls:1" in running.command("trona-run", "manage.health").stdout
    assert "broken.sls:1" in running.command("trona-run", "reactor.test", "broken", check=1).stdout


def test_a_file_that_hangs_is_set_aside_until_it_is_edited(running):
    running.react({"hangs": "{% do salt.test.sleep(600) %}", "after": ECHO}, reactor_render_timeout=2)
    for _ in range(25):  # waiting for each would outlast the test's patience
        running.send("hangs")
    running.send("after")
    assert running.result("after")["success"]
    assert "reactor_render_timeout" in running.fault("hang", "hangs")
    write_tree(running.folder / "reactor", {"hangs.sls": ECHO})
    running.send("hangs")
    assert running.result("hangs")["success"]
    running.master.reload(reactor_render_timeout=30)


def test_a_runner_and_its_jobs_carry_the_cause(running):
    write_tree(running.folder / "runners", {"own.py": RUNNERS})
    source = "a:\n  runner.own.ping:\n    - args: [minion: {{ data.id }}, pillar: {password: {{ 'hunter' ~ 2 }} }]"
    running.react({"runs": source}, runner_dirs=[str(running.folder / "runners")], reactor_worker_threads=1)
    for _ in range(3):
        running.send("runs")
    wait_until(lambda: len(running.reactions("runs")) == 6)
    jobs = running.reactions("runs")
    assert [job["fun"] for job in jobs] == ["own.ping", "test.ping"] * 3
    assert jobs[0]["cause"] == jobs[1]["cause"]
    assert running.wait_for_result(jobs[0]["jid"], ".master")["return"] == [{"m1": True}, 7]
    assert not any(b"hunter2" in file.read_bytes() for file in running.master.state.glob("*.sqlite*"))


def test_an_orchestration_is_given_the_events_values(running):
    step = "say:\n  salt.function:\n    - name: test.echo\n    - tgt: m2\n    - arg: [{{ pillar.text | json }}]"
    write_tree(running.files, {"say.sls": step})
    source = "a:\n  runner.state.orchestrate:\n    - args: [mods: say, pillar: {{ data.data | json }}]"
    running.react({"orchestrates": source}).send("orchestrates", text="a: b")
    wait_until(lambda: len(running.reactions("orchestrates")) == 2)
    assert running.result("orchestrates", "m2")["return"] == "a: b"


def test_wheel_accepts_the_key_that_the_event_names(reacting):
    source = """
        {% if data['act'] == 'pend' and data['id'].startswith('web') %}
        accept:
          wheel.key.accept:
            - args:
              - match: {{ data['id'] }}
        {% endif %}
    """
    reacting.react({"salt/auth": source}, auto_accept=False).start()
    reacting.add_minion("db1").start(wait=False)
    reacting.master.wait_for_log("The key of db1")
    reacting.start("web1")
    assert reacting.client.preview("*") == ["web1"]
    assert next(reacting.client.events("salt/key", after=0))["data"]["user"] == "Reactor"


def test_a_reaction_to_its_own_result_or_event_ends(running):
    own_result = "{% if data.fun == 'test.true' %}\na: {local.test.true: [tgt: m1]}\n{% endif %}"
    running.react({"salt/job/*/ret": own_result, "again": "a: {local.event.send: [tgt: m1, arg: [again]]}"})
    running.client.cmd("m1", "test.true")
    running.send("again")
    for name, fun in (("salt/job/*/ret", "test.true"), ("again", "event.send")):
        assert "reactor_max_depth" in running.fault("loop", name)
        assert [job["cause"]["depth"] for job in running.reactions() if job["fun"] == fun] == [1, 2, 3, 4, 5]


def test_a_storm_from_one_minion_costs_another_nothing(running):
    running.react({"storm": ECHO}, reactor_max_rate=0.05)
    for _ in range(20):
        running.send("storm/m1")
    running.send("storm/m2", "m2")
    assert running.result("storm/m2", "m2")["success"]
    assert 5 <= len(running.reactions("storm/m1")) < 10
    assert "events from m1" in running.fault("storm", "storm")
    running.master.reload(reactor_max_rate=20)


def test_an_ordinary_burst_loses_nothing(running):
    running.react({"burst": ECHO})
    sending = "{% for n in range(300) %}{% do salt.event.send('burst') %}{% endfor %}"
    running.client.cmd("m1", "slsutil.renderer", kwarg={"string": sending})
    wait_until(lambda: len(running.reactions("burst")) == 300)


def test_the_blacklist_holds(running):
    running.react({"barred": ECHO}, publisher_acl_blacklist={"modules": ["test.echo"]}).send("barred")
    assert "publisher_acl_blacklist" in running.fault("action", "barred")
    running.master.reload(publisher_acl_blacklist={})
