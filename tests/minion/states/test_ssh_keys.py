"""The lines of authorized_keys and known_hosts files, held against OpenSSH's own reading of them."""

import codecs
import os
import pwd
import re
import subprocess

import pytest
from awkward import assert_rest_is_kept, awkward_files, converged, lines_in
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from trona.minion.states import ssh_auth, ssh_known_hosts

ME = pwd.getpwuid(os.geteuid()).pw_name
A, B, C = ("AAAAC3NzaC1lZDI1NTE5AAAAI" + letter * 43 for letter in "ABC")
KEY_LINES = [
    *(f"ssh-ed25519 {A}", f"ssh-ed25519 {A} new", f'\tno-pty,command="a \\"b\\", c"\tssh-ed25519\t{A}\told'),
    *(
        f"ssh-rsa {A} wrong type",
        f"ssh-ed25519 {B} Jos".encode() + b"\xe9",
        f'from="::1" ssh-ed25519  {C} ',
        "nonsense",
    ),
]
HOST_LINES = [
    *(f"web ssh-ed25519 {A}", f"WEB\tssh-ed25519\t{B} note", f"web ssh-rsa {A}", f"web2 ssh-ed25519 {B}"),
    *(f"[web]:2222 ssh-ed25519 {C}", f"@revoked web ssh-ed25519 {C}", f"#web ssh-ed25519 {B}", "nonsense"),
]
quick = settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def context(site):
    site.new_job()
    return site.context


def assert_other_lines_are_kept(before, after, named):
    """OpenSSH takes a BOM for a part of the first line, so it goes with that line and must not spoil the next."""
    if before.startswith(codecs.BOM_UTF8) and re.search(named, "".join(lines_in(before)[:1])):
        before = before.removeprefix(codecs.BOM_UTF8)
    if before != codecs.BOM_UTF8:
        assert_rest_is_kept(before, after, named)


@quick
@given(awkward_files(KEY_LINES), st.sampled_from(["present", "absent", "manage"]))
def test_an_edit_of_any_authorized_keys_changes_only_its_keys(context, tmp_path, before, function):
    path = tmp_path / "keys"
    arguments = {"ssh_keys": [A]} if function == "manage" else {}
    after = converged(
        path,
        before,
        lambda: getattr(ssh_auth, function)(context, A, user=ME, comment="new", config=str(path), **arguments),
    )
    named = "AAAA" if function == "manage" else A
    assert_other_lines_are_kept(before, after, named)
    left = {line.strip() for line in after.decode(errors="replace").split("\n") if named in line}
    assert left == (set() if function == "absent" else {f"ssh-ed25519 {A} new"})


@quick
@given(awkward_files(HOST_LINES), st.booleans())
def test_an_edit_of_any_known_hosts_changes_only_its_host(context, tmp_path, before, is_present):
    path = tmp_path / "known"
    function = ssh_known_hosts.present if is_present else ssh_known_hosts.absent
    after = converged(
        path, before, lambda: function(context, "web", config=str(path), **{"key": A} if is_present else {})
    )
    if before != codecs.BOM_UTF8:  # that gets a line to itself
        assert_rest_is_kept(before, after, r"(?i)^web\s|^\|1\|")
    found = subprocess.run(["ssh-keygen", "-F", "web", "-f", path], capture_output=True).stdout.decode()
    trusted = re.findall(r"(?m)^[^#@]\S*\s+ssh-ed25519\s+(\S+)", found)
    assert A in trusted if is_present else not trusted


def keys(function, name, more):
    return f"{name}: {{ssh_auth.{function}: [user: {ME}, config: @/{name}, {more}]}}\n"


def test_each_line_is_one_that_sshd_can_use(area):
    twice = f'from="10.0.0.1" ssh-ed25519 {A}\nfrom="10.0.0.2" ssh-ed25519 {A}\n'
    area.put({"saved.pub": f"\ufeffssh-ed25519 {A} a\r\nssh-ed25519 {B} b", "twice.pub": twice})
    area.put({"revoked": f"ssh-ed25519 {A}\nssh-ed25519 {B}\nssh-ed25519 {C}\n", "typed": f"ssh-ed25519 {A}\n"})
    area.converges(
        keys("manage", "typed", f"ssh_keys: [{A} first, {A}], comment: 1.10")
        + keys("present", "merged", f"name: no-pty ssh-ed25519 {A}, options: ['', 'from=\"::1\"', no-pty]")
        + keys("absent", "revoked", "source: @/saved.pub, options: [from=unquoted]")
        + keys("present", "twice", "source: @/twice.pub")
    )
    assert [(area / name).read_text() for name in ("typed", "merged", "revoked", "twice")] == [
        *(f"ssh-ed25519 {A} 1.10\n", f'no-pty,from="::1" ssh-ed25519 {A}\n', f"ssh-ed25519 {C}\n", twice)
    ]
    subprocess.run(["ssh-keygen", "-l", "-f", area / "typed"], check=True, capture_output=True)


def test_a_damaged_key_or_file_fails_and_locks_nobody_out(area):
    files = dict.fromkeys(("none", "cut", "wrapped"), f"ssh-ed25519 {A}\n".encode())
    files |= {"wide": f"ssh-ed25519 {A}\n".encode("utf-16"), "bad.pub": f"ssh-ed25519 {B}\nssh-ed25519\n{A}\n".encode()}
    area.put(files)
    reports = area.apply(
        keys("manage", "none", "ssh_keys: [None]")
        + keys("manage", "cut", f"ssh_keys: [ssh-ed25519 {A[:-8]}]")
        + keys("absent", "wrapped", "source: @/bad.pub")
        + keys("present", "wide", f"name: {B}")
    )
    for report, hint in zip(reports.values(), ["not a whole", "not a whole", "Line 3", "UTF-16"], strict=True):
        assert report["result"] is False and hint in report["comment"]
    assert {name: (area / name).read_bytes() for name in files} == files


def test_a_blank_value_does_not_widen_the_trust_in_a_host(node):
    cases = {
        "present: [fingerprint: '']": "'fingerprint'",
        "present: [key: null]": "'key'",
        "absent: [user: '']": "'user'",
    }
    faults = node.apply(
        "\n".join(f"h{at}: {{ssh_known_hosts.{case[:-1]}, name: 127.0.0.1]}}" for at, case in enumerate(cases)),
        "test=True",
    )
    for fault, name in zip(faults, cases.values(), strict=True):
        assert f"{name} is blank" in fault
