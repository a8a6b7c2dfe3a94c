import json

import pytest


@pytest.fixture
def hosts(node, tmp_path):
    path = tmp_path / "hosts"
    path.write_text("# ours\n127.0.0.1\tlocalhost\n\n10.0.0.1  a old # rack 1\n10.0.0.2 b\n10.0.0.2 c\n10.0.0.9 moved")
    with (node.folder / "minion").open("a") as config:
        config.write(f"hosts.file: {path}\n")
    assert call(node, "get_alias", "10.0.0.2") == ["b", "c"], "the tests would edit the real file"
    return path


def call(node, function, *words):
    return json.loads(node.call(f"hosts.{function}", *words))["local"]


def test_names_come_and_go_and_other_lines_stay(node, hosts):
    sls = """
added: {host.present: [ip: [10.0.0.1, 'fd00::1']]}
moved: {host.present: [ip: 10.0.0.3, clean: true]}
localhost: {host.present: [ip: '::1']}
old: {host.absent: [ip: 10.0.0.1]}
10.0.0.2: {host.only: [hostnames: [c, d]]}
"""
    reports = node.converges(sls, hosts.read_text)
    assert hosts.read_text() == (
        "# ours\n127.0.0.1\tlocalhost\n\n10.0.0.1  a added # rack 1\n10.0.0.2 c d\n"
        "fd00::1\t\tadded\n10.0.0.3\t\tmoved\n::1\t\tlocalhost\n"
    )
    assert reports["moved"]["changes"] == {"added": {"10.0.0.3": ["moved"]}, "removed": {"10.0.0.9": ["moved"]}}
    assert reports["10.0.0.2"]["changes"] == {"10.0.0.2": {"old": "b c", "new": "c d"}}
    assert "also stands for 127.0.0.1" in reports["localhost"]["comment"]


def test_a_name_is_the_same_in_any_case_and_an_address_in_any_spelling(node, hosts):
    hosts.write_text("FD00:0::1\tWeb\tdb\tOld\tmail\n")
    node.converges(
        "web: {host.present: [ip: 'fd00::1', clean: true]}\nold: {host.absent: [ip: 'fd00::1']}", hosts.read_text
    )
    assert hosts.read_text() == "FD00:0::1\tWeb\tdb\tmail\n"


def test_a_blank_value_removes_nothing(node, hosts):
    before = hosts.read_text()
    assert "hostnames is blank" in node.apply("127.0.0.1: {host.only: [hostnames: '']}")[0]
    assert "ip is empty" in node.apply("localhost: {host.present: [ip: [], clean: true]}")["localhost"]["comment"]
    assert hosts.read_text() == before


def test_two_states_that_would_undo_each_other_are_refused(node, hosts):
    faults = node.apply("""
a: {host.present: [ip: 10.0.0.1]}
A: {host.absent: [ip: 10.0.0.1]}
one: {host.only: [name: 10.0.0.2, hostnames: b]}
other: {host.only: [name: 10.0.0.2, hostnames: c]}
""")
    assert "the host name a of 10.0.0.1" in faults[0] and "host names of 10.0.0.2" in faults[1]


def test_bad_addresses_and_names_stop_the_run_before_it_starts(node, hosts):
    faults = node.apply('a: {host.present: [ip: 10.0.0.256]}\nb: {host.present: [name: "x\\ny", ip: 10.0.0.1]}')
    assert "not an IP address" in faults[0] and "one word" in faults[1]


def test_the_functions(node, hosts):
    assert call(node, "add_host", "10.0.0.5", "e") and call(node, "rm_host", "10.0.0.9", "moved")
    assert call(node, "set_host", "10.0.0.2", "")
    assert call(node, "get_ip", "e") == "10.0.0.5"
    assert call(node, "list_hosts") == {
        "127.0.0.1": {"aliases": ["localhost"]},
        "10.0.0.1": {"aliases": ["a", "old"], "comment": "rack 1"},
        "10.0.0.5": {"aliases": ["e"]},
    }
