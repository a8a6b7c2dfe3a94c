"""The `virtual` and `virtual_subtype` grains: what Salt reports on a host that has systemd-detect-virt."""

import os
import re
from typing import NamedTuple

from ..host.root import Root
from .hardware import DMI_FOLDER


class Platform(NamedTuple):
    virtual: str
    subtype: str = ""


# By the name that a container manager leaves for the container's init.
CONTAINERS = {
    "docker": Platform("container", "Docker"),
    "podman": Platform("container", "Podman"),
    "lxc": Platform("container", "LXC"),
    "lxc-libvirt": Platform("container", "LXC"),
    "systemd-nspawn": Platform("systemd-nspawn"),
}

# By text in "<system vendor> <product> <BIOS vendor>". The first match wins.
FIRMWARE = {
    "VirtualBox": Platform("VirtualBox"),
    "VMware": Platform("VMware"),
    "Microsoft Corporation Virtual Machine": Platform("VirtualPC"),
    "Parallels": Platform("Parallels"),
    "Google Compute Engine": Platform("gce"),
    "Amazon EC2": Platform("Nitro", "Amazon EC2"),
    "Nutanix AHV": Platform("kvm", "Nutanix AHV"),
    "RHEV Hypervisor": Platform("kvm", "rhev"),
    "oVirt Node": Platform("kvm", "ovirt"),
    "BHYVE": Platform("bhyve"),
    "KVM": Platform("kvm"),
}


def virtual_grains(root: Root) -> dict[str, str]:
    virtual, subtype = _container(root) or _openvz(root) or _xen(root) or _hypervisor(root)
    groups = root.read("/proc/1/cgroup")
    if ":/kubepods/" in groups:
        subtype = "kubernetes"
    elif ":/libpod_parent/" in groups:
        subtype = "libpod"
    elif _in_chroot(root):
        subtype = "chroot"
    if not subtype:
        return {"virtual": virtual}
    return {"virtual": "virtual" if virtual == "physical" else virtual, "virtual_subtype": subtype}


def _container(root: Root) -> Platform | None:
    declared = re.search(r"(?:^|\0)container=([^\0]*)", root.read("/proc/1/environ"))
    # Only root may read init's environment, so systemd copies the name to a file.
    if known := CONTAINERS.get(declared[1] if declared else root.read("/run/systemd/container")):
        return known
    groups = root.read("/proc/1/cgroup")
    if ":/lxc/" in groups:
        return CONTAINERS["lxc"]
    if root.exists("/run/.containerenv"):
        return CONTAINERS["podman"]
    if root.exists("/.dockerenv") or re.search(r":/(system\.slice/docker|docker/|docker-ce/)", groups):
        return CONTAINERS["docker"]
    return None


def _openvz(root: Root) -> Platform | None:
    if not root.exists("/proc/vz"):
        return None
    return Platform("openvzhn" if root.exists("/proc/vz/version") else "openvzve")


def _xen(root: Root) -> Platform | None:
    if root.read("/sys/hypervisor/type") != "xen" and not root.exists("/proc/xen"):
        return None
    if "control_d" in root.read("/proc/xen/capabilities"):
        return Platform("xen", "Xen Dom0")
    is_hvm = root.read(f"{DMI_FOLDER}/product_name") == "HVM domU"
    return Platform("xen", "Xen HVM DomU" if is_hvm else "Xen PV DomU")


def _hypervisor(root: Root) -> Platform:
    firmware = " ".join(root.read(f"{DMI_FOLDER}/{name}") for name in ("sys_vendor", "product_name", "bios_vendor"))
    if ".metal" in firmware:  # EC2's bare servers have the same firmware vendor as its guests
        return Platform("physical")
    if known := next((platform for text, platform in FIRMWARE.items() if text in firmware), None):
        return known
    # Clouds put their own names in the firmware and micro-VMs have none, but KVM's clock gives it away.
    clocks = root.read("/sys/devices/system/clocksource/clocksource0/available_clocksource")
    if "kvm-clock" in clocks or "QEMU Virtual CPU" in root.read("/proc/cpuinfo"):
        return Platform("kvm")
    if "QEMU" in firmware:
        return Platform("qemu")
    # ARM guests have no such clock. Virtio devices are the last sign.
    return Platform("kvm" if root.names("/sys/bus/virtio/devices") else "physical")


def _in_chroot(root: Root) -> bool:
    try:
        return not os.path.samefile(root.path("/"), root.path("/proc/1/root"))
    except OSError:
        return False
