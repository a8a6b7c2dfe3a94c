import pytest
from fleet import write_tree
from pillars import compiled
from trona.common.config.loading import load
from trona.common.errors import ConfigError, TronaError
from trona.common.pillar.compiler import PillarError
from trona.master.config import MasterConfig


def from_source(folder, source, settings, **options):
    return compiled(folder, {}, ext_pillar=[{source: settings}], **options)


@pytest.mark.parametrize("spelling", ["%s", "'%s'", '"%s"', "\"\"%s''"])
@pytest.mark.parametrize("minion", ["web1", "a;false", "$(false)`false`", "a'b\"c", "$HOME&{a}"])
def test_a_command_gets_the_id_as_one_word(tmp_path, spelling, minion):
    command = f"sh -c 'echo count: $#; echo id: \\|-; echo \"  $1\"' - {spelling}"
    assert from_source(tmp_path, "cmd_yaml", command, minion=minion) == {"count": 1, "id": minion}


def test_a_command_prints_json(tmp_path):
    assert from_source(tmp_path, "cmd_json", """echo '{"id": "%s"}' | cat""") == {"id": "web1"}


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("cmd_json", "echo {}; echo down >&2; exit 3", "exited with 3.\ndown"),
        ("cmd_json", "true", "this is not JSON"),
        ("cmd_yaml", "echo words", "gives a str"),
        ("file_tree", {"root_dir": "gone"}, "is not a folder"),
    ],
)
def test_a_source_that_fails_fails_the_pillar(tmp_path, source, settings, message):
    with pytest.raises(PillarError, match=message) as raised:
        from_source(tmp_path, source, settings)
    assert raised.value.source == f"ext_pillar {source}"


def test_a_file_tree_gives_the_hosts_files_over_its_nodegroups(tmp_path):
    files = {"hosts/web1/tls/key": "own\n", "hosts/web1/motd": "hi\n", "hosts/db1/other": "x", "nodegroups/dbs/db": "x"}
    write_tree(tmp_path / "tree", files | {"nodegroups/webs/tls/key": "shared\n", "nodegroups/webs/tls/ca": "ca\n"})
    (tmp_path / "tree/hosts/web1/keytab").write_bytes(b"\x05\xff")
    (tmp_path / "tree/hosts/web1/link").symlink_to("../db1")
    settings = {"root_dir": str(tmp_path / "tree"), "keep_newline": ["tls/*"]}
    groups = {"webs": "G@role:web", "dbs": "db*"}
    expected = {"tls": {"key": "own\n", "ca": "ca\n"}, "motd": "hi", "keytab": b"\x05\xff", "link": {}}
    assert from_source(tmp_path, "file_tree", settings, nodegroups=groups) == expected
    assert from_source(tmp_path, "file_tree", settings | {"follow_dir_links": True})["link"] == {"other": "x"}
    assert from_source(tmp_path, "file_tree", settings, minion="new") == {}
    (tmp_path / "tree/hosts/new").symlink_to("unmounted")
    with pytest.raises(TronaError, match="file_tree cannot read"):
        from_source(tmp_path, "file_tree", settings, minion="new")


def test_a_file_tree_in_the_pillar_root_holds_templates(tmp_path):
    write_tree(tmp_path / "base/tree", {"hosts/web1/app": "os: {{ grains.os }}"})
    assert from_source(tmp_path, "file_tree", {"root_dir": "tree", "template": True}) == {"app": {"os": "Debian"}}


@pytest.mark.parametrize("setting", [{"pillar_dirs": ["own/pillar"]}, {"extension_modules": "own"}])
@pytest.mark.parametrize("arguments", ["x", ["x"], {"name": "x"}])
def test_a_users_source_has_salts_signature(tmp_path, setting, arguments):
    source = """
        def ext_pillar(minion_id, pillar, name):
            return {name: [minion_id, pillar["v"], __grains__["os"], __salt__["grains.get"]("role")]}
    """
    write_tree(tmp_path, {"own/pillar/cmdb.py": source})
    files = {"top.sls": "base: {'*': [a]}", "a.sls": "v: 1"}
    assert compiled(tmp_path, files, ext_pillar=[{"cmdb": arguments}], **setting)["x"] == ["web1", 1, "Debian", "web"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ext_pillar: [cmd_jsno: x]", "master:1: ext_pillar: there is no source 'cmd_jsno'. Did you mean 'cmd_json'"),
        ("ext_pillar: [git: [x]]", "there is no source 'git'"),
        ("ext_pillar: [file_tree: {root: x}]", "there is no argument 'root'"),
        ("pillar_roots: {__env__: [x]}", "Name each one"),
        ("pillar_includes_override_sls: true", "changes results"),
        ("decrypt_pillar: [secrets]", "changes results"),
    ],
)
def test_a_setting_that_cannot_work_stops_the_start(tmp_path, text, message):
    write_tree(tmp_path, {"master": text})
    with pytest.raises(ConfigError, match=message):
        load(MasterConfig, str(tmp_path), for_daemon=True)
