import os
import socket
import sys

import msgpack
import pytest
from trona.minion.grains.core import collect, resolve_names, server_id
from trona.minion.host.root import Root

DMI = "sys/class/dmi/id"
CLOCKS = "sys/devices/system/clocksource/clocksource0/available_clocksource"


@pytest.fixture
def grains_of(tmp_path):
    def build(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
            path.chmod(0o755)
        return collect(Root(str(tmp_path)))

    return build


def test_grains_are_plain_and_stable_and_need_no_dns(monkeypatch):
    for name in ("getaddrinfo", "gethostbyaddr", "gethostbyname", "getfqdn"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("asked DNS"))
    monkeypatch.setattr(socket, "gethostname", lambda: "web1.example.test")
    grains = collect()
    assert msgpack.unpackb(msgpack.packb(grains)) == collect()
    assert (grains["host"], grains["domain"], grains["fqdn_ip4"]) == ("web1", "example.test", [])
    assert (grains["kernelrelease"], grains["uid"]) == (os.uname().release, os.geteuid())
    assert "127.0.0.1" in grains["ip4_interfaces"]["lo"]


def test_missing_and_unreadable_files_leave_defaults(grains_of):
    grains = grains_of({f"{DMI}/product_uuid/a-folder-cannot-be-read": ""})
    defaults = {"os": "Linux", "init": "unknown", "virtual": "physical", "mem_total": 0, "gpus": [], "ip_gw": False}
    assert grains.items() >= defaults.items()
    assert not {"uuid", "dns", "systemd", "selinux", "machine_id", "virtual_subtype"} & grains.keys()


@pytest.mark.parametrize(
    ("cpuinfo", "expected"),
    [
        ("processor: 0\nvendor_id: AMD\nmodel name: EPYC\nflags: fpu de\n\n" * 2, (2, "EPYC", ["fpu", "de"])),
        ("processor\t: 0\nFeatures\t: fp asimd\n\n" * 4, (4, "Unknown", ["fp", "asimd"])),
        ("Processor : ARMv6-compatible processor\nFeatures : swp", (1, "ARMv6", ["swp"])),
        ("processor : 0\ncpu : POWER9", (1, "POWER9", [])),
        ("vendor_id : IBM/S390\n# processors : 2\nprocessor 0: version = FF", (2, "IBM/S390", [])),
    ],
)
def test_processors_of_each_architecture(grains_of, cpuinfo, expected):
    grains = grains_of({"proc/cpuinfo": cpuinfo})
    assert (grains["num_cpus"], grains["cpu_model"], grains["cpu_flags"]) == expected


def test_memory_and_firmware(grains_of):
    grains = grains_of(
        {
            "proc/meminfo": "MemTotal:  2098000 kB\nSwapTotal: 1048572 kB\n",
            f"{DMI}/sys_vendor": b"Acme \xff\n",
            f"{DMI}/product_uuid": "4C4C-AB\n",
            "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": b"\6\0\0\0\1",
        }
    )
    assert (grains["mem_total"], grains["swap_total"]) == (2048, 1023)
    assert (grains["manufacturer"], grains["uuid"]) == ("Acme \ufffd", "4c4c-ab")
    assert grains["efi"] and grains["efi-secure-boot"]


def test_a_board_without_dmi_is_named_by_its_device_tree(grains_of):
    grains = grains_of({"proc/device-tree/model": "Raspberry Pi 4\0", "proc/device-tree/serial-number": "10ab\0"})
    assert (grains["productname"], grains["serialnumber"]) == ("Raspberry Pi 4", "10ab")


def test_disks_and_volumes(grains_of, tmp_path):
    (tmp_path / "sys/block").mkdir(parents=True)
    (tmp_path / "sys/block/loop0").symlink_to("../devices/virtual/block/loop0")
    grains = grains_of(
        {
            "sys/block/sda/queue/rotational": "1\n",
            "sys/block/nvme0n1/queue/rotational": "0\n",
            "sys/devices/virtual/block/loop0/queue/rotational": "0\n",
            "usr/sbin/lvm": "",
            "sys/block/dm-0/dm/uuid": "LVM-" + "a" * 64,
            "sys/block/dm-0/dm/name": "ubuntu--vg-root--lv",
            "sys/block/dm-1/dm/uuid": "LVM-" + "b" * 64 + "-tdata",
            "sys/block/dm-1/dm/name": "ubuntu--vg-pool_tdata",
            "proc/mdstat": "Personalities : [raid1]\nmd0 : active raid1 sdb1[1]\nunused devices: <none>",
        }
    )
    assert (grains["disks"], grains["ssds"], grains["mdadm"]) == (["sda"], ["nvme0n1"], ["md0"])
    assert grains["lvm"] == {"ubuntu-vg": ["root-lv"]}


def test_gpus_come_from_the_pci_bus(grains_of):
    devices = [("030200", "10de", "20b0"), ("020000", "8086", "1533"), ("030000", "1002", "20b0")]
    files = {
        f"sys/bus/pci/devices/0000:0{slot}:00.0/{name}": f"0x{value}\n"
        for slot, device in enumerate(devices)
        for name, value in zip(("class", "vendor", "device"), device, strict=True)
    }
    files["usr/share/hwdata/pci.ids"] = (
        "# names\n1002  AMD\n\t73bf  Navi 21\n10de  NVIDIA\n\t0008  NV1\n\t\t20b0 0001  A card\n"
        "# a remark\n\t20b0  GA100 [A100 SXM4 40GB]\n"
    )
    grains = grains_of(files)
    assert grains["num_gpus"] == 2
    assert grains["gpus"] == [
        {"vendor": "nvidia", "model": "GA100 [A100 SXM4 40GB]"},
        {"vendor": "amd", "model": "Device 20b0"},
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".dockerenv": "", CLOCKS: "kvm-clock"}, ("container", "Docker")),
        ({"run/.containerenv": ""}, ("container", "Podman")),
        ({"proc/1/environ": "TERM=linux\0container=lxc\0"}, ("container", "LXC")),
        ({"run/systemd/container": "systemd-nspawn\n"}, ("systemd-nspawn", None)),
        ({"proc/1/cgroup": "1:cpu:/kubepods/pod1"}, ("virtual", "kubernetes")),
        ({"proc/1/root/etc/hostname": "", CLOCKS: "kvm-clock"}, ("kvm", "chroot")),
        ({f"{DMI}/sys_vendor": "QEMU", CLOCKS: "tsc kvm-clock"}, ("kvm", None)),
        ({f"{DMI}/sys_vendor": "QEMU"}, ("qemu", None)),
        ({f"{DMI}/product_name": "VirtualBox", CLOCKS: "kvm-clock"}, ("VirtualBox", None)),
        ({f"{DMI}/sys_vendor": "Amazon EC2", f"{DMI}/product_name": "m5.large"}, ("Nitro", "Amazon EC2")),
        ({f"{DMI}/sys_vendor": "Amazon EC2", f"{DMI}/product_name": "m5.metal"}, ("physical", None)),
        ({f"{DMI}/sys_vendor": "Microsoft Corporation", f"{DMI}/product_name": "Surface"}, ("physical", None)),
        ({"sys/hypervisor/type": "xen", f"{DMI}/product_name": "HVM domU"}, ("xen", "Xen HVM DomU")),
        ({"proc/xen/capabilities": "control_d"}, ("xen", "Xen Dom0")),
    ],
)
def test_virtual(grains_of, files, expected):
    grains = grains_of(files)
    assert (grains["virtual"], grains.get("virtual_subtype")) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"run/systemd/system/a.service": ""}, "systemd"),
        ({"proc/1/cmdline": "init [2]\0", "sbin/init": b"\x7fELF SysVinit"}, "sysvinit"),
        ({"proc/1/cmdline": "/usr/bin/python3\0/usr/bin/supervisord\0"}, "supervisord"),
        ({"proc/1/cmdline": "bash\0"}, "unknown"),
    ],
)
def test_init(grains_of, files, expected):
    assert grains_of(files)["init"] == expected


def test_systemd_selinux_and_kernel_parameters(grains_of):
    grains = grains_of(
        {
            "usr/bin/systemctl": "#!/bin/sh\necho 'systemd 252 (252.3-1)'; echo +PAM -IDN",
            "usr/sbin/selinuxenabled": "",
            "sys/fs/selinux/enforce": "0",
            "proc/cmdline": 'quiet acpi_osi="Windows 2020" root=UUID=1\n',
        }
    )
    assert grains["systemd"] == {"version": "252", "features": "+PAM -IDN"}
    assert grains["selinux"] == {"enabled": True, "enforced": "Permissive"}
    assert grains["kernelparams"] == [["quiet", None], ["acpi_osi", "Windows 2020"], ["root", None]]


def test_gateways_skip_routes_that_reject(grains_of):
    gateway = int.from_bytes(socket.inet_aton("10.0.0.1"), sys.byteorder)
    zero = "0" * 32
    grains = grains_of(
        {
            "proc/net/route": f"Iface\neth0 00000000 {gateway:08X} 0003 0 0 0 00000000 0 0 0\n",
            "proc/net/ipv6_route": f"{zero} 00 {zero} 00 {zero} ffffffff 1 0 00200200 lo\n",
        }
    )
    assert (grains["ip_gw"], grains["ip4_gw"], grains["ip6_gw"]) == (True, "10.0.0.1", False)


def test_dns_names_the_servers_behind_the_systemd_stub(grains_of):
    settings = (
        "# nameserver 10.0.0.9\nnameserver 10.0.0.1 # first\nnameserver fd00::1\nnameserver bad\nnameserver\n"
        "search old.test\nsearch a.test b.test\noptions rotate\nsortlist 130.155.0.0\n"
    )
    grains = grains_of({"etc/resolv.conf": "nameserver 127.0.0.53", "run/systemd/resolve/resolv.conf": settings})
    assert grains["dns"] == {
        "nameservers": ["10.0.0.1", "fd00::1"],
        "ip4_nameservers": ["10.0.0.1"],
        "ip6_nameservers": ["fd00::1"],
        "sortlist": ["130.155.0.0/255.255.0.0"],
        "domain": "",
        "search": ["a.test", "b.test"],
        "options": ["rotate"],
    }


@pytest.mark.parametrize(
    ("hostname", "fqdn", "domain", "addresses"),
    [("web1", "web1.example.test", "example.test", ["10.0.0.5"]), ("unlisted", "unlisted", "", [])],
)
def test_names_come_from_the_resolver_if_it_knows_them(monkeypatch, hostname, fqdn, domain, addresses):
    def getaddrinfo(host, port, family=0, flags=0):
        if not host.startswith("web1") or family == socket.AF_INET6:
            raise socket.gaierror
        return [(socket.AF_INET, kind, 0, "web1.example.test", ("10.0.0.5", 0)) for kind in (1, 2)]

    monkeypatch.setattr(socket, "gethostname", lambda: hostname)
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    expected = {"fqdn": fqdn, "host": hostname, "domain": domain, "fqdn_ip4": addresses, "fqdn_ip6": []}
    assert resolve_names() == expected


def test_server_id_is_salts():
    assert server_id("ref") == 196360289
