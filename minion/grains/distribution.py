"""The `os*` and `lsb_*` grains. State trees look these values up in maps, so Salt's oddities are kept."""

import os
import re
from typing import Any

from ..host.root import Root

# By the start of NAME in os-release. Any other distribution is called by its NAME, less "Linux".
SHORT_NAMES = {
    "Alibaba Cloud": "Alinux",
    "AlmaLinux": "AlmaLinux",
    "Amazon": "Amazon",
    "CloudLinux": "CloudLinux",
    "Linux Mint": "Mint",
    "Oracle": "OEL",
    "Pop!_OS": "Pop",
    "Red Hat Enterprise": "RedHat",
    "Scientific": "ScientificLinux",
}

# By the ID and ID_LIKE words of os-release. Any other distribution is a family of its own.
FAMILIES = {
    "Debian": {"debian", "ubuntu"},
    "RedHat": {"rhel", "fedora", "centos", "amzn", "ol", "photon", "openEuler", "altlinux"},
    "Suse": {"suse", "opensuse", "sles", "sled", "sles_sap"},
    "Arch": {"arch", "manjaro"},
    "Gentoo": {"gentoo", "funtoo"},
}


def distribution_grains(root: Root) -> dict[str, Any]:
    release = {"NAME": "Linux"} | (_variables(root, "/etc/os-release") or _variables(root, "/usr/lib/os-release"))
    lsb = _lsb(root, release)
    name, full_name = _names(release)
    relatives = {release.get("ID", ""), *release.get("ID_LIKE", "").split()}
    family = next((family for family, ids in FAMILIES.items() if ids & relatives), name)
    version, codename = _version(root, release, lsb), _codename(release, lsb)
    if product := release.get("SUSE_SUPPORT_PRODUCT"):
        version = release.get("SUSE_SUPPORT_PRODUCT_VERSION", version)
        codename = release.get("SUSE_PRETTY_NAME", f"{product} {version}")
    return {
        "os": name,
        "os_family": family,
        "osfullname": full_name,
        "oscodename": codename,
        "osarch": _package_architecture(root, family) or os.uname().machine,
        "osrelease": version,
        **_version_details(name, full_name, version),
        **{f"lsb_distrib_{key}": value for key, value in lsb.items()},
    }


def _variables(root: Root, path: str) -> dict[str, str]:
    """Shell-style assignments. The standard library reads only the running host's, and not lsb-release."""
    assignments = re.findall(r"""^(\w+)=(["']?)(.*?)\2\s*$""", root.read(path), re.MULTILINE)
    return {name: re.sub(r"\\(.)", r"\1", value).strip() for name, _, value in assignments}


def _lsb(root: Root, release: dict[str, str]) -> dict[str, str]:
    declared = _variables(root, "/etc/lsb-release")
    lsb: dict[str, str | None] = {
        key: declared.get(f"DISTRIB_{key.upper()}") or None for key in ("id", "release", "codename", "description")
    }
    if not lsb["id"]:
        opensuse = re.match(r"cpe:(?:/|2\.3:)o:opensuse:[^:]*:([^:*]+)", release.get("CPE_NAME", ""))
        lsb["id"] = release["NAME"]
        lsb["release"] = opensuse[1] if opensuse else release.get("VERSION_ID")
        lsb["codename"] = release.get("VERSION_CODENAME", release.get("PRETTY_NAME"))
    codename = lsb["codename"] or ""
    if release.get("ID") in ("rocky", "almalinux"):
        lsb["codename"] = _in_brackets(codename) or lsb["codename"]
    if codename.startswith(("CentOS Linux 7", "CentOS Linux 8")):
        lsb["release"] = None  # only the major version; /etc/centos-release has the rest
    return {key: value for key, value in lsb.items() if value is not None}


def _names(release: dict[str, str]) -> tuple[str, str]:
    """`os` and `osfullname`."""
    name = release["NAME"]
    if re.match(r"cpe:(/|2\.3:)o:(open)?suse:", release.get("CPE_NAME", "")):
        is_micro = release.get("SUSE_SUPPORT_PRODUCT") == "SUSE Linux Micro"
        return "SUSE", "SL-Micro" if is_micro else "Leap" if name == "openSUSE Leap" else name
    plain = re.sub(r"\W(GNU/)?Linux", "", name, flags=re.IGNORECASE)
    return next((short for start, short in SHORT_NAMES.items() if name.startswith(start)), plain), name


def _version(root: Root, release: dict[str, str], lsb: dict[str, str]) -> str:
    if "release" in lsb:
        return lsb["release"]
    banner = root.read("/etc/centos-release") or root.read("/etc/gentoo-release")
    if found := re.search(r"release (\d[\d.]*)", banner):
        return found[1]
    # Debian's testing and unstable have no VERSION_ID.
    return release.get("VERSION_ID") or root.read("/etc/debian_version")


def _codename(release: dict[str, str], lsb: dict[str, str]) -> str:
    codename = lsb.get("codename", "")
    if codename and "Red Hat" not in codename:
        return codename
    return release.get("VERSION_CODENAME", _in_brackets(release.get("VERSION", "")))


def _in_brackets(text: str) -> str:
    return text.partition("(")[2].partition(")")[0]


def _version_details(name: str, full_name: str, version: str) -> dict[str, Any]:
    if not version:
        return {}
    parts = [int(part) if part.isdecimal() else part for part in version.split(".")]
    finger_name = name if name in ("Debian", "Raspbian", "AlmaLinux") else full_name
    finger_version = version if name in ("Ubuntu", "Pop", "NixOS") else parts[0]
    details = {"osrelease_info": parts, "osfinger": f"{finger_name}-{finger_version}"}
    return details | ({"osmajorrelease": parts[0]} if isinstance(parts[0], int) else {})


def _package_architecture(root: Root, family: str) -> str:
    """The package manager's name for the architecture, where it is not the kernel's."""
    if family == "Debian":
        # dpkg is always of the native architecture, even as a 32-bit system on a 64-bit kernel.
        entry = rb"Package: dpkg\n(?:.+\n)*?Architecture: ([\w-]+)"
        found = re.search(entry, root.read_bytes("/var/lib/dpkg/status"))
        return found[1].decode() if found else ""
    if family in ("RedHat", "Suse") and os.uname().machine not in ("x86_64", "aarch64"):
        return root.output("rpm", "--eval", "%{_host_cpu}")
    return ""
