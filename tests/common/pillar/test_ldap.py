"""pillar_ldap, against a slapd of the test's own."""

import os
import shutil
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from fleet import free_port, wait_until, write_tree
from pillars import compiled
from trona.common.pillar.compiler import PillarError

ldap3 = pytest.importorskip("ldap3")
SLAPD = shutil.which("slapd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not (SLAPD and shutil.which("openssl")), reason="needs slapd and openssl")

ADMIN, PASSWORD = "cn=admin,o=t", "open sesame"
ENTRIES = {
    "o=t": {"objectClass": "organization", "description": ["ntp=pool", "tier=low", "no pair"], "l": "vhost=a"},
    "cn=web1,o=t": {"objectClass": "device", "description": "tier=high=1", "l": ["vhost=b", "vhost=c"], "ou": "web"},
    "cn=db1,o=t": {"objectClass": "device", "description": "tier=db", "ou": "Größe (1)"},
    "ou=far,o=t": {"objectClass": ["referral", "extensibleObject"]},
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    folder, port, tls_port = tmp_path_factory.mktemp("slapd"), free_port(), free_port()
    write_tree(folder, {"names": "subjectAltName=DNS:localhost,IP:127.0.0.1"})
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca -subj /CN=ca",
        "req -newkey rsa:2048 -nodes -keyout key -out request -subj /CN=directory",
        "x509 -req -in request -CA ca -CAkey ca.key -set_serial 1 -extfile names -out certificate",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True)
    config = f"""
        include {Path(SLAPD).parents[2]}/etc/ldap/schema/core.schema
        TLSCertificateFile {folder}/certificate
        TLSCertificateKeyFile {folder}/key
        database ldif
        directory {folder}
        suffix o=t
        rootdn {ADMIN}
        rootpw "{PASSWORD}"
        sizelimit 1
    """
    write_tree(folder, {"slapd.conf": config})
    urls = " ".join(f"ldap://{host}:{port} ldaps://{host}:{tls_port}" for host in ("127.0.0.1", "127.0.0.2"))
    with (
        socket.create_server(("127.0.0.1", 0)) as elsewhere,
        subprocess.Popen([SLAPD, "-d", "0", "-f", folder / "slapd.conf", "-h", urls]) as slapd,
    ):
        try:
            wait_until(lambda: slapd.poll() is not None or _listens(port))
            referral = {"ref": f"ldap://127.0.0.1:{elsewhere.getsockname()[1]}/ou=far,o=t"}
            with ldap3.Connection(ldap3.Server("127.0.0.1", port, get_info=ldap3.NONE), ADMIN, PASSWORD) as admin:
                for dn, attributes in ENTRIES.items():
                    assert admin.add(dn, attributes=attributes | (referral if "far" in dn else {})), admin.result
            yield SimpleNamespace(port=port, tls_port=tls_port, ca=str(folder / "ca"), elsewhere=elsewhere)
        finally:
            slapd.kill()


def _listens(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@pytest.fixture
def search(directory, tmp_path):
    """Run searches, each given by what differs from a search for the minion's entry."""

    def run(*searches, minion="web1", **grains):
        usual = {"port": directory.port, "binddn": ADMIN, "bindpw": PASSWORD, "dn": "o=t", "filter": "(cn={{ id }})"}
        named = {f"s{n}": usual | {"attrs": ["description"]} | each for n, each in enumerate(searches)}
        text = yaml.safe_dump(dict(reversed(named.items())) | {"search_order": list(named)}, width=999)
        write_tree(tmp_path, {"ldap.yaml": text})
        return compiled(tmp_path, {}, minion, grains, ext_pillar=[{"pillar_ldap": "ldap.yaml"}])

    return run


def test_later_searches_override_values_and_add_to_lists(search):
    everyone = {"filter": "objectClass=*", "scope": 0, "lists": ["l"]}
    assert search(everyone, {"lists": ["L"]}) == {"ntp": "pool", "tier": "high=1", "vhost": ["a", "b", "c"]}


def test_entries_come_as_a_list_or_by_key(search):
    as_list = {"mode": "map", "attrs": ["dn", "cn"], "lists": ["l"]}
    by_key = {"mode": "dict", "filter": "(objectClass=device)", "attrs": ["cn"], "dict_key_attr": "ou"}
    assert search(as_list, by_key) == {
        "s0": [{"dn": "cn=web1,o=t", "cn": "web1", "l": ["vhost=b", "vhost=c"]}],
        "s1": {"web": [{"cn": "web1"}], "Größe (1)": [{"cn": "db1"}]},
    }


@pytest.mark.parametrize("unit", ["*", "x)(cn=db1", "x'\n  filter: (cn=db1)\n  ca_file: '", "\\2a"])
def test_a_grain_cannot_widen_a_filter(search, unit):
    assert search({"filter": "(|(ou={{ unit }}))"}, unit=unit) == {}


def test_an_escaped_value_still_matches(search):
    assert search({"filter": "(ou={{ grains.unit }})"}, unit="Größe (1)") == {"tier": "db"}


def test_a_grain_cannot_change_a_dn(search):
    own = {"dn": "{{ key }}={{ name }},o=t", "filter": "(objectClass=*)"}
    assert search(own, key="cn", name="db1") == {"tier": "db"}
    assert search(own, key="cn", name="db1,ou=far") == {}
    assert search({"dn": "{{ base | safe }}"}, base="cn=web1,o=t") == {"tier": "high=1"}


@pytest.mark.parametrize("way", ["StartTLS", "ldaps"])
def test_the_certificate_and_its_name_are_checked(search, directory, way):
    def over_tls(host, **more):
        if way == "ldaps":
            return search({"server": f"ldaps://{host}", "port": directory.tls_port} | more)
        return search({"server": host, "tls": True} | more)

    for host in ("localhost", "127.0.0.1"):
        assert over_tls(host, ca_file=directory.ca) == {"tier": "high=1"}
    with pytest.raises(PillarError, match="certificate verify failed"):
        over_tls("localhost")
    with pytest.raises(PillarError, match="IP address mismatch"):
        over_tls("127.0.0.2", ca_file=directory.ca)


def test_a_referral_is_not_followed(search, directory):
    with pytest.raises(PillarError, match="answered referral"):
        search({"dn": "ou=far,o=t"})
    directory.elsewhere.setblocking(False)
    with pytest.raises(BlockingIOError):
        directory.elsewhere.accept()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"bindpw": "wrong"}, "invalidCredentials"),
        ({"binddn": None, "bindpw": None, "filter": "(objectClass=device)"}, "sizeLimitExceeded"),
        ({"dn": "ou=typo,o=t"}, "noSuchObject"),
        ({"filter": "(cn={{ nope }})"}, "'nope' is undefined"),
        ({"filter": "(cn"}, "the search 's0'"),
        ({"referrals": True}, "never followed"),
        ({"no_verify": True}, "unknown field no_verify"),
    ],
)
def test_a_search_that_fails_fails_the_pillar(search, fields, message):
    with pytest.raises(PillarError, match=message):
        search(fields)


def test_a_server_that_is_down_fails_the_pillar(search):
    with pytest.raises(PillarError, match="the search 's0' on localhost failed"):
        search({"port": free_port()})
