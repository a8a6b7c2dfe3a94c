import os
import subprocess
from types import SimpleNamespace

import psutil
import pytest
from trona.common.errors import TronaError
from trona.minion.modules import disk


@pytest.fixture
def mounts(tmp_path, monkeypatch):
    """A remote file system that is mounted twice, /proc, and a mount point that has gone."""
    (tmp_path / "bound again").mkdir()
    table = [("nas:/a", tmp_path / "bound again"), ("nas:/a", tmp_path), ("proc", "/proc"), ("sdb", tmp_path / "gone")]
    entries = [SimpleNamespace(device=device, mountpoint=str(path), fstype="any") for device, path in table]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: entries)
    return str(tmp_path)


def test_the_size_agrees_with_df():
    size = subprocess.check_output(["df", "-Pk", "/"], text=True).split()[-5]
    assert disk.usage("a")["/"]["1K-blocks"] == size


def test_shares_round_up_and_leave_out_reserved_blocks(mounts, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((4096, 4096, 100, 60, 50, 9, 6, 6, 0, 255)))
    space = {"filesystem": "nas:/a", "1K-blocks": "400", "used": "160", "available": "200", "capacity": "45%"}
    assert disk.usage()[mounts] == space
    assert disk.percent(mounts) == disk.percent()[mounts] == "45%"
    assert disk.inodeusage()[mounts] == {"filesystem": "nas:/a", "inodes": "9", "used": "3", "free": "6", "use": "34%"}


def test_flags_choose_the_file_systems(mounts):
    assert disk.usage().keys() == {mounts}
    assert disk.usage("a").keys() == {mounts, f"{mounts}/bound again", "/proc"}
    assert disk.usage("al").keys() == {"/proc"}


def test_bad_arguments_are_named(mounts):
    with pytest.raises(TronaError, match="flags 'h'"):
        disk.usage("ah")
    with pytest.raises(TronaError, match="Did you mean '/proc'"):
        disk.percent("/prc")
