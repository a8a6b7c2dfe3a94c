"""What a master decides of a minion's catalog, and what it may learn of it."""

from fleet import wait_until, write_tree


def test_the_masters_top_file_settings_rule_and_follow_a_reload(fleet):
    roots = {name: [str(fleet.files / name)] for name in ("base", "dev")}
    tops = {"base/top.sls": "base: {'*': [a]}", "dev/top.sls": "base: {'*': [b]}\ndev: {'*': [d]}"}
    write_tree(fleet.files, tops | {"base/other.sls": "base: {'*': [o]}"})
    fleet.start("web1")
    for settings, expected in (
        ({"file_roots": roots}, {"base": ["a"], "dev": ["d"]}),
        ({"top_file_merging_strategy": "merge_all", "env_order": ["dev", "base"]}, {"base": ["b", "a"], "dev": ["d"]}),
        ({"state_top_saltenv": "dev"}, {"base": ["b"], "dev": ["d"]}),
        ({"state_top_saltenv": "base", "state_top": "other.sls"}, {"base": ["o"]}),
    ):
        fleet.master.reload(**settings)
        assert fleet.client.cmd("web1", "state.show_top") == {"web1": expected}


def test_low_data_shows_secrets_only_to_the_caller_on_a_local_tree(fleet, tmp_path):
    write_tree(fleet.files, {"top.sls": "base: {'*': [a]}", "a.sls": "a: {cmd.run: [name: {{ pillar.password }}]}"})
    write_tree(fleet.pillar, {"top.sls": "base: {'*': [p]}", "p.sls": "password: hunter22"})
    returned = tmp_path / "returned"
    local = {"file_roots": {"base": [str(fleet.files)]}, "pillar_roots": {"base": [str(fleet.pillar)]}}
    minion = fleet.add_minion("web1", file_client="local", **local, **{"rawfile_json.filename": str(returned)})
    fleet.start("web1")
    for options in (["--local"], []):
        ran = minion.call(*options, "-l", "debug", "--return", "rawfile_json", "state.show_lowstate", check=0)
        assert "hunter22" in ran.stdout and "hunter22" not in ran.stderr
    assert "hunter22" not in fleet.trona("web1", "state.show_lowstate", check=0).stdout
    wait_until(lambda: str(fleet.runner("jobs.list_jobs")).count("state.show_lowstate") == 2)
    assert returned.read_text().count("**********") == 2
    holding = [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()]
    assert holding == [fleet.pillar / "p.sls"]
