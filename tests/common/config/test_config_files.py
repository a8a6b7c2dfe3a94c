"""Config as an operator meets it: through --check-config, --config-schema and config.get."""

import re
import shutil

import msgspec
import pytest
from distribution import ROOT
from fleet import run
from trona.master.config import MasterConfig
from trona.minion.config import MinionConfig

KINDS = {"master": MasterConfig, "minion": MinionConfig}


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)

    return write


@pytest.fixture
def check(tmp_path, write):
    """The faults or the verdict that --check-config prints, with paths relative to the config folder."""

    def check(role, files, exit_code):
        write(files)
        done = run(f"trona-{role}", "-c", tmp_path, "--check-config", check=exit_code)
        return (done.stderr if exit_code else done.stdout.split("\n\n")[-1]).replace(f"{tmp_path}/", "").splitlines()

    return check


@pytest.fixture
def setting(tmp_path):
    return lambda key: run("trona-call", "-c", tmp_path, "--local", "--out=json", "config.get", key).json["local"]


def test_every_bad_value_is_named_at_once_by_file_line_and_key(check):
    master = "# comment\nret_port: 70000\ninterface: eth0\nnodegroups:\n  good: web*\n  bad: {a: 1}\n"
    drop_in = "\nauto_accept: maybe\nlog_level: loud\nret_port:\n"
    assert sorted(check("master", {"master": master, "master.d/a.conf": drop_in}, 78)) == [
        "master.d/a.conf:2: auto_accept: expected true or false, got text (the value is 'maybe').",
        "master.d/a.conf:3: log_level: 'loud' is not one of "
        "all, critical, debug, error, garbage, info, profile, quiet, trace, warning.",
        "master:2: ret_port: expected a whole number <= 65535 (the value is '70000').",
        "master:3: interface: 'eth0' is not an IP address.",
        "master:6: nodegroups:bad: expected text or a list, got a map.",
    ]


@pytest.mark.parametrize(
    ("role", "content", "message"),
    [
        ("master", "auto_acept: true", "master:1: auto_acept: unknown setting. Did you mean 'auto_accept'?"),
        ("master", "Ret_Port: 1", "Did you mean 'ret_port'?"),
        ("master", "publisher_acls: {ada: [test.*]}", "Did you mean 'publisher_acl'?"),
        ("master", "external_auth: {ada: [test.*]}", "master:1: external_auth: Trona lacks this Salt setting"),
        ("master", "job_cache: false", "master:1: job_cache: Trona lacks"),
        ("master", "nodegroups:\n  a: web* and", "master:2: nodegroups:a: "),
        ("master", "nodegroups:\n  a: N@a", "master:2: nodegroups:a: "),
        ("master", "timeout: 1\ntimeout: 2", "master:2: the key 'timeout' appears twice."),
        ("master", "timeout:5", "master:1: expected lines of `key: value`"),
        ("master", "timeout = 5\n  ret_port: 1", "master:2: "),
        ("master", "nodegroups:\n\ta: b", "master:2: a tab indents this line."),
        ("master", "#\ntimeout:\xa05\n#\nret_port: 1", "master:2: this line has a no-break space"),
        ("master", "nodegroups:\n\xa0\xa0a: b", "master:2: a no-break space (U+00A0) indents"),
        ("master", b"timeout: 5\n# caf\xe9\n", "master:2: "),
        ("master", "root_dir: ~/trona", "master:1: root_dir: write the full path"),
        ("minion", "", "minion: master: set this to the master's host name or address. It has no default."),
        ("minion", "master: tcp://m:1", "minion:1: master: 'tcp://m:1' is not a host name"),
        ("minion", "master: m\nid: a/b", "minion:2: id: an id has "),
        ("minion", "master: m\nmaster_finger: ab:cd", "minion:2: master_finger: a fingerprint is"),
        ("minion", "master: m\ngrains: [a]", "minion:2: grains: expected a map, got a list."),
        ("minion", "master: m\ndisable_grains: [os]", "minion:2: disable_grains: Trona lacks"),
    ],
)
def test_a_mistake_is_explained(check, role, content, message):
    [line] = check(role, {role: content}, 78)
    assert message in line


def test_a_bad_grains_file_is_a_config_fault(check):
    [line] = check("minion", {"minion": "master: m", "grains.d/rack": "a: 1\nb: [\n"}, 78)
    assert line.startswith("grains.d/rack:3: ")


def test_drop_ins_merge_deeply_in_name_order(write, setting):
    write(
        {
            "minion": "grains: {site: {a: main, b: main, c: main}, tags: [x, y]}",
            "minion.d/20.conf": "grains: {site: {c: twenty}, tags: [z]}",
            "minion.d/10.conf": "grains: {site: {b: ten, c: ten}}",
            "minion.d/30.conf.bak": "grains: {site: stale}",
        }
    )
    assert setting("grains") == {"site": {"a": "main", "b": "ten", "c": "twenty"}, "tags": ["z"]}


def test_includes_are_followed_from_any_file_and_may_form_a_loop(write, setting):
    write(
        {
            "minion": "include: last\ngrains: {winner: main}",
            "minion.d/a.conf": "include: [more/*]",
            "more/b": "include: minion\ngrains: {deep: true, winner: more}",
            "last": "grains: {winner: last}",
        }
    )
    assert setting("grains") == {"winner": "last", "deep": True}


def test_an_empty_section_is_empty_and_undoes_nothing(check, setting):
    files = {"minion": "master: m\nid: 0042\ngrains:\n#  a: 1\nmodule_dirs:\n", "minion.d/a.conf": "id:\nbeacons:\n"}
    assert len(check("minion", files | {"minion.d/b.conf": ""}, 0)) == 1
    assert [setting(key) for key in ("id", "grains", "module_dirs")] == ["0042", {}, []]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_values_take_the_settings_type_in_a_file_from_windows(write, setting, encoding):
    write({"minion": 'id: 3.10\r\nmaster_port: "4600"\r\ngrains: {80: Zürich, at: 21:45}\r\n'.encode(encoding)})
    assert [setting(key) for key in ("id", "master_port", "grains")] == ["3.10", 4600, {"80": "Zürich", "at": "21:45"}]


def test_the_config_folder_comes_from_the_option_and_then_the_environment(tmp_path):
    env = {"TRONA_CONFIG_DIR": str(tmp_path)}
    assert str(tmp_path) in run("trona-master", "--check-config", env=env, check=0).stdout
    assert "no config folder" in run("trona-master", "-c", tmp_path / "lost", env=env, check=78).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("role", KINDS)
def test_the_sample_is_valid_as_it_is_and_uncommented(check, tmp_path, role):
    shutil.copy(ROOT / "conf" / role, tmp_path)
    assert len(check(role, {"minion.d/master.conf": "master: m"}, 0)) == 1
    uncommented, count = re.subn(r"(?m)^#(?=\w|  )", "", (tmp_path / role).read_text())
    assert count > 5
    assert len(check(role, {role: uncommented, "minion.d/master.conf": ""}, 0)) == 1


@pytest.mark.parametrize("role", KINDS)
def test_the_schema_describes_each_field_in_declared_order(role):
    properties = run(f"trona-{role}", "--config-schema", check=0).json["properties"]
    declared = [field.encode_name for field in msgspec.structs.fields(KINDS[role])]
    assert list(properties) == [name for name in declared if name not in ("config_dir", "extra")]
    assert all(described["description"] for described in properties.values())
