import os
import socket
import threading
from types import SimpleNamespace

import psutil
import pytest
from trona.common.errors import TronaError
from trona.minion.host.root import Root
from trona.minion.modules import network


@pytest.fixture
def host(tmp_path, monkeypatch):
    def entry(address, netmask=None, broadcast=None):
        family = psutil.AF_LINK if not netmask else socket.AF_INET6 if ":" in address else socket.AF_INET
        return SimpleNamespace(family=family, address=address, netmask=netmask, broadcast=broadcast)

    addresses = {
        "lo": [entry("127.0.0.1", "255.0.0.0")],
        "eth0": [
            entry("10.1.0.5", "255.255.255.0", "10.1.0.255"),
            entry("10.1.0.6", "255.255.255.0", "0.0.0.0"),
            entry("fe80::5%eth0", "ffff:ffff:ffff:ffff::"),
            entry("02:00:00:00:00:01"),
        ],
        "eth0:web": [entry("9.0.0.1", "255.255.255.255", "9.0.0.1")],
    }
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "eth0"), (3, "vlan7")])
    monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
    monkeypatch.setattr(psutil, "net_if_stats", lambda: {"eth0": SimpleNamespace(flags="up,broadcast")})
    vlan = tmp_path / "sys/class/net/vlan7"
    (vlan / "lower_eth0").mkdir(parents=True)
    (vlan / "lower_eth0/ifindex").write_text("2\n")
    (vlan / "iflink").write_text("2\n")
    monkeypatch.setattr(network, "HOST", Root(str(tmp_path)))


def test_interfaces_group_labelled_and_secondary_addresses(host):
    mask = "255.255.255.0"
    assert network.interfaces()["vlan7"] == {"up": False, "parent": "eth0"}
    assert network.interfaces()["eth0"] == {
        "up": True,
        "hwaddr": "02:00:00:00:00:01",
        "inet": [
            {"address": "10.1.0.5", "netmask": mask, "broadcast": "10.1.0.255", "label": "eth0"},
            {"address": "9.0.0.1", "netmask": "255.255.255.255", "broadcast": None, "label": "eth0:web"},
        ],
        "inet6": [{"address": "fe80::5", "prefixlen": "64", "scope": "link"}],
        "secondary": [{"type": "inet", "address": "10.1.0.6", "netmask": mask, "broadcast": None, "label": "eth0"}],
    }
    assert (network.interface_ip("eth0"), network.hw_addr("eth0")) == ("10.1.0.5", "02:00:00:00:00:01")
    assert network.interface("vlan7") == network.interface_ip("vlan7") == ""


def test_addresses_are_sorted_and_filtered(host):
    assert network.ip_addrs() == ["9.0.0.1", "10.1.0.5", "10.1.0.6"]
    assert network.ip_addrs("l*,vlan7", include_loopback=True) == ["127.0.0.1"]
    assert network.ip_addrs(cidr="10.1.0.6/31") == ["10.1.0.6"]
    assert network.ip_addrs(type="public") == ["9.0.0.1"]
    assert (network.ip_addrs6(["eth0"]), network.subnets6()) == (["fe80::5"], ["fe80::/64"])
    assert network.subnets() == ["9.0.0.1/32", "10.1.0.0/24"]
    assert network.in_subnet("10.0.0.0/8") and not network.in_subnet("127.0.0.0/8")


def test_address_arithmetic():
    assert network.calc_net("172.17.0.5", "255.255.255.240") == network.calc_net("172.17.0.5", 28) == "172.17.0.0/28"
    assert network.convert_cidr("172.31.0.0/16")["broadcast"] == "172.31.255.255"
    assert network.ip_in_subnet("172.17.0.4", "172.16.0.0/12") and not network.ip_in_subnet("::1", "0.0.0.0/0")


def test_ipv6_routes(host, tmp_path):
    zero, gateway = "0" * 32, "fd" + "0" * 29 + "1"
    (tmp_path / "proc/net").mkdir(parents=True)
    (tmp_path / "proc/net/ipv6_route").write_text(
        f"{zero} 00 {zero} 00 {gateway} 400 2 0 0003 eth0\n{zero} 00 {zero} 00 {zero} ff 1 0 00200200 lo\n"
    )
    assert [route["flags"] for route in network.routes()] == ["UG", "!n"]
    assert [(route["destination"], route["gateway"]) for route in network.default_route()] == [("::/0", "fd00::1")]
    assert network.routes("inet") == []


def test_a_port_is_reachable_and_listed_once_it_listens():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        port = server.getsockname()[1]
        assert network.connect("127.0.0.1", port) == {
            "result": False,
            "comment": f"Unable to connect to 127.0.0.1 (127.0.0.1) on tcp port {port}: Connection refused",
        }
        server.listen()
        [listed] = [row for row in network.netstat() if row["inode"] == str(os.fstat(server.fileno()).st_ino)]
        assert (listed["local-address"], listed["state"]) == (f"127.0.0.1:{port}", "LISTEN")
        assert listed["program"].startswith(f"{os.getpid()}/")
        assert network.connect("127.0.0.1", port)["result"]
        assert network.connect("127.0.0.1", port, family="ipv6")["comment"].startswith("Unable to resolve")


def test_udp_needs_an_answer():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        echo = threading.Thread(target=lambda: server.sendto(*server.recvfrom(9)), daemon=True)
        echo.start()
        assert network.connect(*server.getsockname(), proto="udp")["result"]
        echo.join()
        assert not network.connect(*server.getsockname(), proto="udp", timeout=0.01)["result"]


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (network.hw_addr, ["eth1"], "Did you mean 'eth0'"),
        (network.in_subnet, ["10.0.0.0/33"], "not a subnet"),
        (network.is_private, ["web1"], "not an IP address"),
        (network.routes, ["ipv4"], "inet or inet6"),
        (network.connect, ["127.0.0.1", 0], "port from 1 to 65535"),
    ],
)
def test_bad_arguments_are_named(host, function, arguments, message):
    with pytest.raises(TronaError, match=message):
        function(*arguments)
