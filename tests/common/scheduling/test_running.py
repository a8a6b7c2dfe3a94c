from fleet import wait_until


def test_both_daemons_run_their_schedules_into_the_history(fleet, tmp_path):
    lines = tmp_path / "results.jsonl"
    fleet.master.configure(schedule={"who": {"function": "manage.present", "seconds": 0.3}})
    entry = {"function": "cmd.run", "args": ["echo tick"], "seconds": 0.3, "returner": "rawfile_json"}
    fleet.start("web1", schedule={"tick": entry}, **{"rawfile_json.filename": str(lines)})

    for name, minion, value in (("tick", "web1", "tick"), ("who", ".master", ["web1"])):

        def has_run(name=name, minion=minion, value=value):
            jobs = fleet.runner("jobs.list_jobs", f"schedule={name}", "outcome=ok", "limit=1")
            return [fleet.runner("jobs.lookup_jid", jid) for jid in jobs] == [{minion: value}]

        wait_until(has_run)
    assert '"return": "tick"' in lines.read_text()
    assert fleet.client.cmd("web1", "schedule.list")["web1"]["tick"]["runs"] > 0
    assert fleet.runner("schedule.list")["who"]["runs"] > 0


def test_a_minions_event_reaches_a_follower_and_the_event_returner(fleet, tmp_path):
    lines = tmp_path / "events.jsonl"
    fleet.master.configure(event_return="rawfile_json", **{"rawfile_json.filename": str(lines)})
    fleet.start("web1")
    events = fleet.client.events("myco/*")
    fleet.minions["web1"].call("event.send", "myco/done", "app=shop", check=0)
    assert next(events)["data"]["data"] == {"app": "shop"}
    assert fleet.command("trona-run", "state.event", "myco/*", "1", "after=0").stdout.startswith("myco/done\t{")
    wait_until(lambda: lines.exists() and "myco/done" in lines.read_text())
