import re
import signal
import subprocess

import pytest
from fleet import wait_until, write_tree
from users import command_as, needs_root

pytestmark = pytest.mark.xdist_group("orchestration")


def test_onchanges_sees_real_changes_and_a_dry_run_makes_none(stage, tmp_path):
    sls = stage.sls(f"f: {{file.managed: [name: '{tmp_path}/{{{{ grains.id }}}}', contents_pillar: text]}}")
    text = f"""
        after: {{salt.function: [name: cmd.run, tgt: db1, arg: ['echo >> {tmp_path}/ran'], onchanges: [salt: files]]}}
        files: {{salt.state: [tgt: 'web*', sls: {sls}, pillar: {{text: '{{{{ pillar.word }}}}'}}]}}
    """
    dry = stage.steps(text, "pillar={word: hi}", "test=True")
    assert [(name, step["result"]) for name, step in dry.items()] == [("files", None), ("after", None)]
    assert list(dry["files"]["changes"]["ret"]) == ["web1", "web2"]
    assert not list(tmp_path.iterdir())
    ran = stage.orchestrate(text, "pillar={word: hi}")
    assert re.search(r"\n {14}web2:\n {14}-+\n +ID: f\n", ran.stdout)
    assert "files: web1: ok" in ran.stderr
    assert (tmp_path / "web1").read_text() == "hi\n"
    assert not any(step["changes"] for step in stage.steps(text, "pillar={word: hi}").values())
    assert (tmp_path / "ran").read_text() == "\n"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("name: test.ping, tgt: 'nothing*'", 2),
        ("name: test.ping, tgt: '*1'", 3),
        ("name: test.ping, tgt: '*1', expect_minions: false", 0),
        ("name: test.ping, tgt: [web1, stranger], tgt_type: list, fail_minions: [stranger]", 0),
        ("name: cmd.run, arg: ['false'], tgt: 'web*', allow_fail: 1", 1),
        ("name: cmd.run, arg: ['false'], tgt: 'web*', allow_fail: 2", 0),
        ("name: test.false, tgt: web1", 1),
    ],
)
def test_a_steps_targets_decide_its_result_and_the_exit_code(stage, arguments, code):
    text = f"""
        a: {{salt.function: [{arguments}]}}
        b: {{test.succeed_with_changes: [require: [a]]}}
        c: {{test.succeed_with_changes: [onfail: [a]]}}
    """
    steps = stage.steps(text, check=code)
    assert (bool(steps["b"]["changes"]), bool(steps["c"]["changes"])) == (not code, bool(code))


def test_a_batch_with_failhard_is_a_rollout_that_stops_and_so_does_the_orchestration(stage):
    sls = stage.sls("broken: test.fail_without_changes")
    steps = stage.steps(f"a: {{salt.state: [tgt: 'web*', sls: {sls}, batch: 1, failhard: true]}}\nb: test.nop", check=1)
    assert list(steps) == ["a"]
    assert "web1: failed: broken: Failure!\nweb2: skipped" in steps["a"]["comment"]


def test_a_blank_batch_or_subset_does_not_mean_every_host_at_once(stage):
    sls = """
        a: {salt.function: [name: test.ping, tgt: '*', batch: ]}
        b: {salt.function: [name: test.ping, tgt: '*', subset: '']}
    """
    refusal = stage.orchestrate(sls, check=1)
    assert all(f"{key} is blank" in refusal.stdout + refusal.stderr for key in ("batch", "subset"))


def test_arg_names_an_argument_only_where_the_file_spells_out_its_key(stage):
    text = """
        written: {salt.function: [name: test.arg, tgt: db1, arg: [a, colour=red]]}
        printed: {salt.function: [name: test.arg, tgt: db1, arg: ['{{ pillar.word }}']]}
    """
    steps = stage.steps(text, "pillar={word: size=2}")
    assert steps["written"]["changes"]["ret"]["db1"] == {"args": ["a"], "kwargs": {"colour": "red"}}
    assert steps["printed"]["changes"]["ret"]["db1"] == {"args": ["size=2"], "kwargs": {}}


def test_a_steps_test_false_overrides_the_minions_setting(stage):
    sls = stage.sls("a: test.succeed_with_changes")
    text = f"""
        plain: {{salt.state: [tgt: db1, sls: {sls}]}}
        forced: {{salt.state: [tgt: db1, sls: {sls}, test: false]}}
    """
    stage.minions["db1"].reload(test=True)
    try:
        steps = stage.steps(text)
    finally:
        stage.minions["db1"].reload(test=False)
    assert ["only a dry run" in steps[name]["comment"] for name in ("plain", "forced")] == [True, False]


def test_parallel_steps_overlap_and_a_step_is_retried(stage, tmp_path):
    meet = "touch {0}/{1}; until [ -e {0}/{2} ]; do sleep 0.02; done".format
    once = f"test -e {tmp_path}/tried || ! touch {tmp_path}/tried"
    steps = stage.steps(f"""
        a: {{salt.function: [name: cmd.run, tgt: web1, arg: ['{meet(tmp_path, "a", "b")}'], parallel: true]}}
        b: {{salt.function: [name: cmd.run, tgt: web2, arg: ['{meet(tmp_path, "b", "a")}'], parallel: true]}}
        c: {{salt.function: [name: cmd.run, tgt: db1, arg: ['{once}'], retry: {{interval: 0}}, require: [a, b]]}}
    """)
    assert steps["c"]["comment"].startswith("Attempt 1")


def test_runners_are_steps_and_template_functions(stage):
    steps = stage.steps("""
        up: {salt.runner: [name: manage.up, tgt: 'web*']}
        note: {test.show_notification: [text: "{{ salt.saltutil.runner('manage.up', tgt='db*') | join }} {{ salt['pillar.get']('a', 'b') }}"]}
    """)  # noqa: E501
    assert steps["up"]["changes"] == {"return": ["web1", "web2"]}
    assert steps["note"]["comment"] == "db1 b"


def test_a_wheel_step_deletes_a_key(stage):
    stage.start("old1").minions["old1"].stop()
    text = "drop: {salt.wheel: [name: key.delete, match: 'old*']}"
    assert stage.steps(text, "test=True")["drop"]["result"] is None
    assert stage.steps(text)["drop"]["changes"] == {"delete": ["old1"]}
    assert not stage.steps(text)["drop"]["changes"]


def test_a_wait_sees_events_from_earlier_steps_once_and_none_from_before(stage):
    stage.client.cmd("db1", "event.send", ["app/up"])
    steps = stage.steps(
        """
        send: {salt.function: [name: event.send, tgt: 'web*', arg: [app/up], kwarg: {colour: red}]}
        sent: {salt.wait_for_event: [name: app/*, id_list: [web1, web2], timeout: 0]}
        again: {salt.wait_for_event: [name: app/up, id_list: [red], event_id: colour, timeout: 0.1]}
        stale: {salt.wait_for_event: [name: app/up, id_list: [db1], timeout: 0.1]}
        """,
        check=1,
    )
    assert [step["result"] for step in steps.values()] == [True, True, False, False]
    assert "within 0.1 s for id db1" in steps["stale"]["comment"]


def test_the_history_has_the_orchestration_its_events_and_its_jobs(stage):
    stage.steps("ping: {salt.function: [name: test.ping, tgt: web1]}")
    jid = stage.last["jid"]
    start, end = stage.client.events(f"salt/run/{jid}/*", after=0, follow=False)
    assert (start["tag"], end["data"]["success"]) == (f"salt/run/{jid}/new", True)
    [job] = end["data"]["jobs"]
    assert stage.client.lookup(job).job["metadata"].items() >= {"orchestration": jid, "step": "ping"}.items()
    assert jid in stage.runner("jobs.list_jobs", "search_function=state.orchestrate")
    assert "ID: ping" in stage.command("trona-run", "jobs.lookup_jid", jid, check=0).stdout


def test_show_sls_and_exclude(stage):
    text = "a: test.nop\nb: test.fail_without_changes"
    assert list(stage.runner("state.orchestrate_show_sls", stage.sls(text))["master"]) == ["a", "b"]
    assert list(stage.steps(text, "exclude=[{id: b}]")) == ["a"]


def test_ctrl_c_names_the_running_jobs_and_starts_no_more(stage, tmp_path):
    sls = stage.sls(f"""
        a: {{salt.function: [name: test.sleep, tgt: web1, arg: [100], parallel: true]}}
        b: {{salt.function: [name: test.sleep, tgt: web2, arg: [100]]}}
        c: {{salt.function: [name: file.touch, tgt: db1, arg: [{tmp_path}/c]]}}
    """)
    process = stage.spawn("trona-run", "state.orch", sls)
    jid = process.stderr.readline().split()[-1]
    started = {process.stderr.readline().split()[-1] for _ in "ab"}
    process.send_signal(signal.SIGINT)
    said = process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert set(re.findall(r"jobs.cancel (\d+)", said)) == started
    assert "Traceback" not in said
    assert [list(stage.client.cancel(job, 20).values()) for job in started] == [["cancelled"]] * 2
    assert stage.client.lookup(jid).results[".master"]["outcome"] == "cancelled"
    assert not (tmp_path / "c").exists()


def test_it_runs_from_the_masters_schedule(stage):
    sls = stage.sls("ping: {salt.function: [name: test.ping, tgt: web1, parallel: true]}")
    events = stage.client.events("salt/run/*/ret")
    stage.runner("schedule.add", "nightly", "function=state.orchestrate", f"job_args=[{sls}]", "days=1")
    stage.runner("schedule.run_job", "nightly")
    jid = next(events)["data"]["jid"]
    stage.runner("schedule.delete", "nightly")
    wait_until(lambda: jid in stage.runner("jobs.list_jobs", "schedule=nightly"))
    assert stage.wait_for_result(jid, ".master")["outcome"] == "ok"


@needs_root
def test_publisher_acl_judges_each_job_as_the_callers(stage):
    allowed, denied = (stage.sls(f"a: {{salt.function: [name: test.ping, tgt: {tgt}]}}") for tgt in ("web1", "db1"))
    jid = command_as("nobody", stage, "run", "state.orchestrate", allowed, "--out=json", check=0).json["jid"]
    assert stage.client.lookup(jid).job["user"] == "nobody"
    assert "only on 'web*'" in command_as("nobody", stage, "run", "state.orchestrate", denied, check=77).stdout
    command_as("daemon", stage, "run", "state.orchestrate", allowed, check=77)


def test_an_orchestration_from_git_outlasts_restarts_in_a_job_and_in_a_wait(fleet, tmp_path):
    hold = f"touch {tmp_path}/began; until [ -e {tmp_path}/go ]; do sleep 0.02; done; echo once >> {tmp_path}/ran"
    text = f"""
        slow: {{salt.function: [name: cmd.run, tgt: web1, arg: ['{hold}']]}}
        wait: {{salt.wait_for_event: [name: done, id_list: [web1]]}}
    """
    write_tree(repo := tmp_path / "repo", {"deploy.sls": text})
    git = "git init -qb next && git add . && git -c user.name=t -c user.email=t@example.test commit -qm one"
    subprocess.run(git, shell=True, cwd=repo, check=True)
    fleet.master.configure(fileserver_backend=["roots", "gitfs"], gitfs_remotes=[f"file://{repo}"])
    fleet.start("web1")
    process = fleet.spawn("trona-run", "state.orchestrate", "deploy", "saltenv=next")
    wait_until((tmp_path / "began").exists)
    fleet.master.restart(signal.SIGKILL)
    (tmp_path / "go").touch()
    assert any("waiting up to" in line for line in process.stderr)
    fleet.master.restart()
    fleet.wait_online("web1")
    fleet.client.cmd("web1", "event.send", ["done"])
    assert "Succeeded: 2" in process.communicate(timeout=60)[0]
    assert (tmp_path / "ran").read_text() == "once\n"


def test_a_reaction_orchestrates_and_a_loop_through_its_end_event_is_cut(fleet, tmp_path):
    write_tree(
        fleet.files, {"o.sls": f"a: {{salt.function: [name: cmd.run, tgt: web1, arg: ['echo >> {tmp_path}/ran']]}}"}
    )
    (reaction := tmp_path / "react.sls").write_text("go: {runner.state.orchestrate: [args: [mods: o]]}")
    fleet.master.configure(reactor=[{tag: [str(reaction)]} for tag in ("go", "salt/run/*/ret")], reactor_max_depth=2)
    loops = fleet.start("web1").client.events("salt/event/reactor/loop")
    fleet.client.cmd("web1", "event.send", ["go"])
    next(loops)
    assert (tmp_path / "ran").read_text() == "\n\n"
    jobs = fleet.runner("jobs.list_jobs", "search_function=cmd.run").values()
    assert {job["User"] for job in jobs} == {"Reactor"}


def test_steps_and_runners_send_events(stage):
    stream = stage.client.events("*/fired*")
    stage.steps("""
        first: {salt.function: [name: test.ping, tgt: db1, fire_event: fired/ping]}
        second: {salt.runner: [name: event.send, tag: myco/fired, data: {n: 1}]}
    """)
    result, own = next(stream), next(stream)
    assert (result["tag"], result["data"]["ret"]["result"]) == ("salt/state_result/master/fired/ping", True)
    assert (own["tag"], own["data"]["n"]) == ("myco/fired", 1)
    assert "master's own" in stage.command("trona-run", "event.send", "salt/auth", check=77).stderr


@needs_root
def test_a_user_of_publisher_acl_sends_only_a_steps_result(stage):
    sls = stage.sls("""
        first: {test.nop: [fire_event: by/nobody]}
        second: {salt.runner: [name: event.send, tag: myco/by/nobody]}
    """)
    assert "Only root" in command_as("nobody", stage, "run", "state.orchestrate", sls, check=1).stdout
    sent = stage.client.events("*/by/nobody", after=0, follow=False)
    assert [event["tag"] for event in sent] == ["salt/state_result/master/by/nobody"]


def test_templates_see_the_masters_own_pillar_and_grains_under_the_callers(stage):
    top = (stage.pillar / "top.sls").read_text()
    own = "release: {version: 1.10, lane: slow, kernel: {{ grains.kernel }}}"
    write_tree(stage.pillar, {"top.sls": "base: {db1: [db], '*_master': [own]}", "own.sls": own})
    text = """
        {% set release = salt.pillar.get('release', {'version': 'latest'}) %}
        a: {test.show_notification: [text: '{{ release.values() | join(" ") }} {{ grains.id[-7:] }}']}
    """
    try:
        assert stage.steps(text, "pillar={release: {lane: fast}}")["a"]["comment"] == "1.10 fast Linux _master"
        write_tree(stage.pillar, {"own.sls": "{{ broken }}"})
        failed = stage.orchestrate(text, check=1)
        assert "_master, does not render" in failed.stdout + failed.stderr
    finally:
        write_tree(stage.pillar, {"top.sls": top})


@needs_root
def test_a_caller_who_may_not_see_the_masters_pillar_is_told(stage):
    sls = stage.sls("a: {test.show_notification: [text: '{{ pillar.word }}']}")
    ran = command_as("nobody", stage, "run", "state.orchestrate", sls, "pillar={word: mine}", "--out=json", check=0)
    assert "mine" in ran.stdout
    assert "only what pillar= gives" in ran.stderr


def test_slots_and_guards_call_runners_and_minions_when_the_step_has_its_turn(stage, tmp_path):
    steps = stage.steps(f"""
        send: {{salt.function: [name: mine.send, tgt: db1, arg: [slotted, late], kwarg: {{mine_function: test.echo}}]}}
        from_runner:
          salt.function:
            - name: test.echo
            - tgt: __slot__:salt:saltutil.cmd(web2, grains.get, id).web2.ret
            - arg:
              - __slot__:salt:saltutil.runner(mine.get, tgt=db1, fun=slotted).db1 ~ r
            - onlyif: [{{fun: saltutil.runner, name: mine.get, tgt: db1, kwarg: {{fun: slotted}}}}]
        failing_runner:
          test.succeed_with_changes:
            - onlyif: [{{fun: saltutil.runner, args: [cache.pillar], tgt: gone1, fallback: true}}]
        failing_minion:
          test.succeed_with_changes:
            - onlyif: [{{fun: saltutil.cmd, args: [web1, cmd.run, 'false']}}]
        made: {{salt.function: [name: test.fail, tgt: web1, creates: {tmp_path}]}}
    """)
    assert steps["from_runner"]["changes"] == {"ret": {"web2": "later"}}
    assert [steps[name]["changes"] for name in ("failing_runner", "failing_minion", "made")] == [{}, {}, {}]


def test_arguments_and_values_keep_their_spelling_and_their_type(stage):
    sls = stage.sls("a: {test.show_notification: [text: '{{ pillar.v }} {{ pillar.ratio * 2 }} {{ pillar.mask }}']}")
    steps = stage.steps(f"""
        word: {{salt.function: [name: test.echo, tgt: web1, arg: [ON], queue: true, export: {{mask: 027}}]}}
        value: {{salt.function: [name: test.arg, tgt: web1, arg: [ON], kwarg: {{a: [off]}}]}}
        run: {{salt.state: [tgt: web1, sls: {sls}, pillar: {{v: 1.10, ratio: 0.50}}, consume: [mask], export: {{said: {{from: return, path: 'a:comment'}}}}]}}
    """)  # noqa: E501
    assert steps["word"]["changes"]["ret"] == {"web1": "ON"}
    assert steps["value"]["changes"]["ret"]["web1"] == {"args": [True], "kwargs": {"a": [False]}}
    assert "said = '1.10 1.0 027'" in steps["run"]["comment"]


def test_a_blank_sls_is_not_the_highstate(stage):
    steps = stage.steps("a: {salt.function: [name: state.apply, tgt: web1, arg: [null]]}", check=1)
    assert "The list of SLS is empty" in steps["a"]["comment"]


def test_a_runner_is_given_the_steps_environment_and_wheel_its_options(fleet):
    fleet.master.configure(file_roots={env: [str(fleet.files / env)] for env in ("base", "dev")})
    for env in ("base", "dev"):
        write_tree(fleet.files / env, {"inner.sls": f"from_{env}: test.nop"})
    outer = """
        nested: {salt.runner: [name: state.orchestrate, mods: inner]}
        named: {salt.runner: [name: state.orchestrate, mods: inner, saltenv: base]}
        reject: {salt.wheel: [name: key.reject, match: m, include_accepted: true]}
    """
    write_tree(fleet.files / "dev", {"outer.sls": outer})
    nested, named, reject = (
        fleet.start("m").runner("state.orchestrate", "outer", "saltenv=dev")["data"]["master"].values()
    )
    assert "from_dev" in str(nested["changes"])
    assert "from_base" in str(named["changes"])
    assert reject["changes"] == {"reject": ["m"]}
