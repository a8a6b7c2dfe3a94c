"""What is blank never means everything, and what cannot be read never means nothing."""

import pytest
from fleet import run, write_tree
from trona.common.errors import UsageError
from trona.common.scheduling.entry import parse_entry
from trona.common.targeting.population import OneHost
from trona.common.targeting.target import Target


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("grains", ["grains.get", "role"]),
        ("grains.d", ["grains.get", "role"]),
        ("grains.d/site", ["grains.get", "role"]),
        ("minion.d", ["test.ping"]),
        ("minion_id", ["test.ping"]),
        ("pillar", ["pillar.items"]),
    ],
)
def test_a_link_to_a_lost_mount_is_an_error(tmp_path, link, words):
    write_tree(tmp_path, {"minion": "root_dir: .\npillar_roots: {base: [pillar]}"})
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path / "lost/mount")
    ran = run("trona-call", "-c", tmp_path, "--local", *words)
    assert ran.returncode
    assert f"{tmp_path / link}: No such file" in ran.stdout + ran.stderr


@pytest.mark.parametrize(
    "tgt", ["E@web1|", "E@^()", "E@^", "E@(?:|a)", "P@role:db|", "not G@role:", "not (a or I@a:b:)"]
)
def test_a_target_with_a_blank_part_that_would_match_all_is_refused(tgt):
    with pytest.raises(UsageError, match=r"blank choice|has no value"):
        Target(tgt, "compound", {})


@pytest.mark.parametrize("tgt", ["E@web(1|)", "E@^(?!db)", "E@.*", "P@role:^$", "G@role:", "not G@ipv6:fe80::"])
def test_one_that_means_something_is_taken(tgt):
    assert Target(tgt, "compound", {}).select(OneHost("web", {"role": ""}))


@pytest.mark.parametrize(("key", "blank"), [("until", ""), ("enabled", None), ("range", None)])
def test_a_blank_limit_on_a_schedule_is_refused(key, blank):
    with pytest.raises(UsageError, match=f"'{key}' is blank"):
        parse_entry("a", {"function": "test.ping", "hours": 1, key: blank}, {})


def test_blank_words_on_a_command_line_are_refused(shared, tmp_path):
    assert "source is blank" in shared.command("trona-cp", "web1", "", tmp_path, cwd=tmp_path, check=64).stderr
    assert "filter is blank" in shared.command("trona-run", "jobs.list_jobs", "minion=", check=64).stderr
    assert "name is blank" in shared.trona("web1", "grains.setval", "", "x", check=1).stdout
    assert "pillarenv is blank" in shared.trona("web1", "pillar.items", "pillarenv=", check=1).stdout


def test_settings_that_are_not_there_do_not_send_a_result_to_the_usual_place(node):
    words = ("--return", "rawfile_json", "--return_config", "audti", "test.ping")
    assert "no settings under 'audti'" in run("trona-call", "-c", node.folder, "--local", *words).stderr
    assert not (node.folder / "var/log").exists()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--local", "-c", ""], "blank"),
        (["--local", "--file-root", ""], "blank"),
        (["--file-root", "."], "need --local"),
    ],
)
def test_an_option_for_another_tree_never_leaves_the_usual_one_in_use(node, options, said):
    assert said in run("trona-call", "-c", node.folder, *options, "test.ping", check=64).stderr
