"""Versions are ordered as dpkg and rpm order them."""

import itertools
import shutil
import subprocess

import pytest
from trona.minion.host.packages.backend import Options
from trona.minion.host.packages.dnf import Dnf
from trona.minion.host.packages.requests import Installation, removal
from trona.minion.host.packages.versions import DPKG, RPM


@pytest.mark.skipif(not shutil.which("dpkg"), reason="needs dpkg")
def test_the_order_is_dpkgs():
    versions = [
        "0",
        "0~",
        "1",
        "1.0",
        "1.00",
        "1.0-0",
        "1.0-1",
        "1.0-1~b",
        "1.0~rc1",
        "1.0~~",
        "1.0a",
        "1.0a0",
        "1.0+b1",
        "1.0.1",
        "1.10",
        "1:0.1",
        "1.0-1-2",
    ]
    for left, right in itertools.combinations(versions, 2):
        relation = ("eq", "gt", "lt")[DPKG.compare(left, right)]
        assert subprocess.run(["dpkg", "--compare-versions", left, relation, right]).returncode == 0, (left, right)


@pytest.mark.parametrize(
    ("ordering", "version", "condition", "is_met"),
    [
        (DPKG, "1:1.2-3", "1.2-3", True),
        (DPKG, "1:1.2-3", "2:1.2-3", False),
        (DPKG, "1.2-3", "1.2", False),
        (RPM, "1.2-3", "1.2", True),
        (DPKG, "1:1.2-3", "1.2*", True),
        (DPKG, "1.2-3", "!=1.2*", False),
        (DPKG, "1.10-1", ">=1.9, <2", True),
        (DPKG, "2.0-1", ">=1.9, <2", False),
    ],
)
def test_conditions(ordering, version, condition, is_met):
    assert ordering.meets(version, condition, None) is is_met


@pytest.mark.parametrize(
    ("installed", "offered", "is_due"),
    [("1:1.0-1", "2.0-1", False), ("2.0-1", "1:1.0-1", True), ("1.0-1", "1.0-2", True)],
)
def test_latest_counts_the_epoch_and_so_never_downgrades(installed, offered, is_due):
    backend = Dnf("x86_64")
    backend.candidates = lambda names, options: {"app": offered}
    assert ("app" in Installation(backend, {"app": "latest"}, Options()).unmet({"app": installed})) is is_due


@pytest.mark.parametrize(
    ("name", "removed"),
    [("lib", ["lib", "lib.i686"]), ("lib.x86_64_v2", ["lib.x86_64_v2"]), ("old", ["old.i386"]), ("lib.s390x", [])],
)
def test_dnf_removes_the_architectures_that_a_name_stands_for(name, removed):
    present = dict.fromkeys(["lib", "lib.i686", "lib-extra", "old.i386"], "1-1")
    transaction = removal(Dnf("x86_64"), {name: ""}, present, "remove")
    assert [target.name for target in (transaction.targets if transaction else [])] == removed
