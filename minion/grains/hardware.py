"""Grains of the processors, memory, firmware, disks and GPUs."""

import re
from typing import Any

from ..host.root import Root

DMI_FOLDER = "/sys/class/dmi/id"
DMI_FILES = {
    "biosreleasedate": "bios_date",
    "biosvendor": "bios_vendor",
    "biosversion": "bios_version",
    "boardname": "board_name",
    "manufacturer": "sys_vendor",
    "productname": "product_name",
    "serialnumber": "product_serial",
    "uuid": "product_uuid",
}
SECURE_BOOT = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"

PCI_FOLDER = "/sys/bus/pci/devices"
PCI_NAME_FILES = ("/usr/share/misc/pci.ids", "/usr/share/hwdata/pci.ids", "/usr/share/pci.ids")
# VGA, 3D and other display controllers, and processing accelerators.
GPU_CLASSES = ("0x0300", "0x0302", "0x0380", "0x1200")
GPU_VENDORS = {
    "1002": "amd",
    "1013": "cirrus logic",
    "1022": "amd",
    "102b": "matrox",
    "10de": "nvidia",
    "12d2": "nvidia",
    "15ad": "vmware",
    "1a03": "aspeed",
    "8086": "intel",
}


def hardware_grains(root: Root) -> dict[str, Any]:
    gpus = _gpus(root)
    return {
        **_processors(root),
        **_memory(root),
        **_device_tree(root),
        **_dmi(root),
        **_disks(root),
        **_volumes(root),
        "efi": root.exists("/sys/firmware/efi/efivars") or root.exists("/sys/firmware/efi/vars"),
        "efi-secure-boot": root.read_bytes(SECURE_BOOT).endswith(b"\x01"),
        "fibre_channel_host": root.exists("/sys/class/fc_host"),
        "gpus": gpus,
        "num_gpus": len(gpus),
    }


def _processors(root: Root) -> dict[str, Any]:
    fields = root.fields("/proc/cpuinfo")
    last = dict(fields)
    # Where the model is named: x86, POWER, old ARM kernels, s390.
    models = (last.get("model name"), last.get("cpu"), last.get("Processor", "").partition("-")[0])
    count = int(last.get("# processors", 0)) or sum(name == "processor" for name, _ in fields)
    return {
        "num_cpus": count or int("Processor" in last),
        "cpu_model": next(filter(None, models), last.get("vendor_id", "Unknown")),
        "cpu_flags": last.get("flags", last.get("Features", "")).split(),
    }


def _memory(root: Root) -> dict[str, int]:
    sizes = dict(root.fields("/proc/meminfo"))
    return {
        grain: int(sizes.get(field, "0").removesuffix("kB")) // 1024
        for grain, field in (("mem_total", "MemTotal"), ("swap_total", "SwapTotal"))
    }


def _dmi(root: Root) -> dict[str, str]:
    # The serial number and the UUID are for root only, and absent for other users.
    contents = {grain: root.read_bytes(f"{DMI_FOLDER}/{name}") for grain, name in DMI_FILES.items()}
    grains = {grain: content.decode(errors="replace").strip() for grain, content in contents.items() if content}
    return grains | ({"uuid": grains["uuid"].lower()} if "uuid" in grains else {})


def _device_tree(root: Root) -> dict[str, str]:
    """What ARM and POWER boards have in place of DMI."""
    model, serial, system_id = (
        root.read(f"/proc/device-tree/{name}").rstrip("\0") for name in ("model", "serial-number", "system-id")
    )
    maker, product = model.split(",", 1) if "," in model else ("", model)
    grains = {"manufacturer": maker, "productname": product, "serialnumber": serial or system_id}
    return {grain: value for grain, value in grains.items() if value}


def _disks(root: Root) -> dict[str, list[str]]:
    rotates = {
        name: root.read(f"/sys/block/{name}/queue/rotational")
        for name in root.names("/sys/block")
        if not root.link(f"/sys/block/{name}").startswith("../devices/virtual/")
    }
    return {
        "disks": [name for name, flag in rotates.items() if flag == "1"],
        "ssds": [name for name, flag in rotates.items() if flag == "0"],
    }


def _volumes(root: Root) -> dict[str, Any]:
    grains: dict[str, Any] = {}
    if root.exists("/proc/mdstat"):
        grains["mdadm"] = sorted(name for name, _ in root.fields("/proc/mdstat") if name.startswith("md"))
    if root.which("lvm"):
        groups = grains["lvm"] = {}
        for device in root.names("/sys/block"):
            # LVM's inner devices have a suffix on their UUID. In a name, a doubled dash is a literal one.
            if re.fullmatch(r"LVM-\w{64}", root.read(f"/sys/block/{device}/dm/uuid")):
                name = root.read(f"/sys/block/{device}/dm/name").replace("--", "/")
                group, _, volume = (part.replace("/", "-") for part in name.partition("-"))
                if not re.search(r"_([rm]image_|rmeta_|mlog)", volume):
                    groups[group] = sorted([*groups.get(group, []), volume])
    return grains


def _gpus(root: Root) -> list[dict[str, str]]:
    folders = (f"{PCI_FOLDER}/{slot}" for slot in root.names(PCI_FOLDER))
    ids = [
        (root.read(f"{folder}/vendor").removeprefix("0x"), root.read(f"{folder}/device").removeprefix("0x"))
        for folder in folders
        if root.read(f"{folder}/class").startswith(GPU_CLASSES)
    ]
    if not ids:
        return []
    names = next(filter(None, map(root.read, PCI_NAME_FILES)), "")
    return [
        {"vendor": GPU_VENDORS.get(vendor, "unknown"), "model": _pci_model(names, vendor, device)}
        for vendor, device in ids
    ]


def _pci_model(names: str, vendor: str, device: str) -> str:
    """A device's name in pci.ids, which indents each vendor's devices under it, or lspci's stand-in."""
    found = re.search(rf"\n{re.escape(vendor)}  .*(?:\n[\t#].*)*?\n\t{re.escape(device)}  (.*)", names)
    return found[1] if found else f"Device {device}"
