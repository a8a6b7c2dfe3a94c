from fleet import run


def test_demo_runs_jobs_on_three_minions_and_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    shown = run("trona-demo", check=0).stdout
    assert all(f"{name}:\n    True" in shown for name in ("web1", "web2", "db1"))
    assert shown.count("hello from Linux") == 2
    assert not list(tmp_path.iterdir())


def test_a_fleet_answers(shared):
    assert shared.trona("*", "test.ping", "--out=json", check=0).json == dict.fromkeys(shared.minions, True)
