"""The expected values are those that Salt 3008.4 derives from the same files."""

import os

import pytest
from trona.minion.grains.core import collect
from trona.minion.host.root import Root

GRAINS = ("os", "os_family", "osfullname", "osrelease", "oscodename", "osfinger")

# The files in /etc, with `;` between lines, and the values of GRAINS.
DISTRIBUTIONS = [
    (
        {"os-release": 'NAME="Debian GNU/Linux";VERSION_ID="12";VERSION_CODENAME=bookworm;ID=debian'},
        "Debian|Debian|Debian GNU/Linux|12|bookworm|Debian-12",
    ),
    (
        {"debian_version": "forky/sid", "os-release": 'NAME="Debian GNU/Linux";VERSION_CODENAME=forky;ID=debian'},
        "Debian|Debian|Debian GNU/Linux|forky/sid|forky|Debian-forky/sid",
    ),
    (
        {
            "lsb-release": "DISTRIB_ID=Ubuntu;DISTRIB_RELEASE=24.04;DISTRIB_CODENAME=noble;"
            'DISTRIB_DESCRIPTION="Ubuntu 24.04.3 LTS"',
            "os-release": 'NAME="Ubuntu";VERSION_ID="24.04";VERSION_CODENAME=noble;ID=ubuntu;ID_LIKE=debian',
        },
        "Ubuntu|Debian|Ubuntu|24.04|noble|Ubuntu-24.04",
    ),
    (
        {
            "lsb-release": "DISTRIB_ID=LinuxMint;DISTRIB_RELEASE=21.3;DISTRIB_CODENAME=virginia;"
            'DISTRIB_DESCRIPTION="Linux Mint 21.3"',
            "os-release": 'NAME="Linux Mint";ID=linuxmint;ID_LIKE="ubuntu debian";VERSION_ID="21.3";'
            "VERSION_CODENAME=virginia",
        },
        "Mint|Debian|Linux Mint|21.3|virginia|Linux Mint-21",
    ),
    (
        {
            "os-release": 'NAME="Raspbian GNU/Linux";VERSION_ID="11";VERSION_CODENAME=bullseye;ID=raspbian;'
            "ID_LIKE=debian"
        },
        "Raspbian|Debian|Raspbian GNU/Linux|11|bullseye|Raspbian-11",
    ),
    (
        {
            "os-release": 'NAME="Red Hat Enterprise Linux";VERSION="9.4 (Plow)";ID="rhel";ID_LIKE="fedora";'
            'VERSION_ID="9.4";PRETTY_NAME="Red Hat Enterprise Linux 9.4 (Plow)"'
        },
        "RedHat|RedHat|Red Hat Enterprise Linux|9.4|Plow|Red Hat Enterprise Linux-9",
    ),
    (
        {
            "centos-release": "CentOS Linux release 7.9.2009 (Core)",
            "os-release": 'NAME="CentOS Linux";ID="centos";ID_LIKE="rhel fedora";VERSION_ID="7";'
            'PRETTY_NAME="CentOS Linux 7 (Core)"',
        },
        "CentOS|RedHat|CentOS Linux|7.9.2009|CentOS Linux 7 (Core)|CentOS Linux-7",
    ),
    (
        {
            "os-release": 'NAME="CentOS Stream";ID="centos";ID_LIKE="rhel fedora";VERSION_ID="9";'
            'PRETTY_NAME="CentOS Stream 9"'
        },
        "CentOS Stream|RedHat|CentOS Stream|9|CentOS Stream 9|CentOS Stream-9",
    ),
    (
        {
            "os-release": 'NAME="Rocky Linux";ID="rocky";ID_LIKE="rhel centos fedora";VERSION_ID="9.3";'
            'PRETTY_NAME="Rocky Linux 9.3 (Blue Onyx)"'
        },
        "Rocky|RedHat|Rocky Linux|9.3|Blue Onyx|Rocky Linux-9",
    ),
    (
        {
            "os-release": 'NAME="AlmaLinux";ID="almalinux";ID_LIKE="rhel centos fedora";VERSION_ID="9.6";'
            'PRETTY_NAME="AlmaLinux 9.6 (Sage Margay)"'
        },
        "AlmaLinux|RedHat|AlmaLinux|9.6|Sage Margay|AlmaLinux-9",
    ),
    (
        {
            "os-release": 'NAME="Oracle Linux Server";ID="ol";ID_LIKE="fedora";VERSION_ID="9.1";'
            'PRETTY_NAME="Oracle Linux Server 9.1"'
        },
        "OEL|RedHat|Oracle Linux Server|9.1|Oracle Linux Server 9.1|Oracle Linux Server-9",
    ),
    (
        {
            "os-release": 'NAME="Amazon Linux";ID="amzn";ID_LIKE="fedora";VERSION_ID="2023";'
            'PRETTY_NAME="Amazon Linux 2023.8.20250915"'
        },
        "Amazon|RedHat|Amazon Linux|2023|Amazon Linux 2023.8.20250915|Amazon Linux-2023",
    ),
    (
        {"os-release": 'NAME="Fedora Linux";ID=fedora;VERSION_ID=40;VERSION_CODENAME=""'},
        "Fedora|RedHat|Fedora Linux|40||Fedora Linux-40",
    ),
    (
        {
            "os-release": 'NAME="SLES";VERSION_ID="15.7";PRETTY_NAME="SUSE Linux Enterprise Server 15 SP7";'
            'ID="sles";ID_LIKE="suse";CPE_NAME="cpe:/o:suse:sles:15:sp7"'
        },
        "SUSE|Suse|SLES|15.7|SUSE Linux Enterprise Server 15 SP7|SLES-15",
    ),
    (
        {
            "os-release": 'NAME="SLES";PRETTY_NAME="SUSE Linux Enterprise Server 16.0";VERSION_ID="16.0";'
            'ID="sles";ID_LIKE="suse opensuse";CPE_NAME="cpe:/o:suse:sles:16:16.0";'
            'SUSE_SUPPORT_PRODUCT="SUSE Linux Enterprise Server";'
            'SUSE_SUPPORT_PRODUCT_VERSION="16.0"'
        },
        "SUSE|Suse|SLES|16.0|SUSE Linux Enterprise Server 16.0|SLES-16",
    ),
    (
        {
            "os-release": 'NAME="openSUSE Leap";ID="opensuse-leap";ID_LIKE="suse opensuse";VERSION_ID="15.6";'
            'PRETTY_NAME="openSUSE Leap 15.6";CPE_NAME="cpe:/o:opensuse:leap:15.6"'
        },
        "SUSE|Suse|Leap|15.6|openSUSE Leap 15.6|Leap-15",
    ),
    (
        {
            "os-release": 'NAME="openSUSE Tumbleweed";ID="opensuse-tumbleweed";ID_LIKE="opensuse suse";'
            'VERSION_ID="20240820";PRETTY_NAME="openSUSE Tumbleweed";'
            'CPE_NAME="cpe:2.3:o:opensuse:tumbleweed:20240820:*:*:*:*:*:*:*"'
        },
        "SUSE|Suse|openSUSE Tumbleweed|20240820|openSUSE Tumbleweed|openSUSE Tumbleweed-20240820",
    ),
    (
        {
            "lsb-release": 'DISTRIB_ID="Arch";DISTRIB_RELEASE="rolling";DISTRIB_DESCRIPTION="Arch Linux"',
            "os-release": 'NAME="Arch Linux";PRETTY_NAME="Arch Linux";ID=arch',
        },
        "Arch|Arch|Arch Linux|rolling||Arch Linux-rolling",
    ),
    (
        {"os-release": 'NAME="Alpine Linux";ID=alpine;VERSION_ID=3.20.7;PRETTY_NAME="Alpine Linux v3.20"'},
        "Alpine|Alpine|Alpine Linux|3.20.7|Alpine Linux v3.20|Alpine Linux-3",
    ),
    (
        {
            "gentoo-release": "Gentoo Base System release 2.7",
            "os-release": 'NAME=Gentoo;ID=gentoo;PRETTY_NAME="Gentoo/Linux"',
        },
        "Gentoo|Gentoo|Gentoo|2.7|Gentoo/Linux|Gentoo-2",
    ),
]


def grains_of(folder, files):
    for name, text in files.items():
        path = folder / "etc" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(";", "\n") + "\n")
    return collect(Root(str(folder)))


@pytest.mark.parametrize(("files", "expected"), DISTRIBUTIONS, ids=[row[1].split("|")[-1] for row in DISTRIBUTIONS])
def test_distributions_have_salts_values(tmp_path, files, expected):
    grains = grains_of(tmp_path, files)
    assert "|".join(grains[name] for name in GRAINS) == expected


def test_the_release_is_split_into_numbers(tmp_path):
    grains = grains_of(tmp_path, {"../usr/lib/os-release": "NAME='Ubuntu';VERSION_ID='24.04'"})
    assert (grains["osrelease_info"], grains["osmajorrelease"]) == ([24, 4], 24)
    assert (grains["lsb_distrib_id"], grains["lsb_distrib_release"]) == ("Ubuntu", "24.04")


def test_a_rolling_distribution_has_no_release_details(tmp_path):
    grains = grains_of(tmp_path, {"os-release": 'NAME="Arch Linux";ID=arch'})
    assert (grains["osrelease"], grains["osarch"]) == ("", os.uname().machine)
    assert not {"osmajorrelease", "osfinger"} & grains.keys()


def test_a_derivative_joins_the_family_that_it_declares(tmp_path):
    grains = grains_of(tmp_path, {"os-release": 'NAME="Zorin OS";ID=zorin;ID_LIKE="ubuntu debian"'})
    assert (grains["os"], grains["os_family"]) == ("Zorin OS", "Debian")


def test_osarch_on_debian_is_that_of_dpkg_itself(tmp_path):
    status = "Package: dpkg-dev;Architecture: all;;Package: dpkg;Essential: yes;Architecture: armhf"
    grains = grains_of(tmp_path, {"os-release": "ID=debian", "../var/lib/dpkg/status": status})
    assert grains["osarch"] == "armhf"
