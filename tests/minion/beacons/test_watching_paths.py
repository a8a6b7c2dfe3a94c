"""What the inotify beacon makes of real changes to files."""

import os
import shutil
from pathlib import Path

import pytest
from inotify_simple import INotify
from trona.minion.beacons.inotify import Watcher
from trona.minion.beacons.settings import BUILT_IN


@pytest.fixture
def watch(tmp_path, monkeypatch):
    """Gives a function that says what has happened since it was last called."""
    monkeypatch.chdir(tmp_path)

    def start(name, coalesce=False, **options):
        config = {"files": {str(tmp_path / name): options}, "coalesce": coalesce}
        watcher = Watcher(queue, BUILT_IN["inotify"](config), None)
        return lambda: [f"{event['change'][3:]} {os.path.relpath(event['path'])}" for event in watcher.read(0, 0)]

    with INotify() as queue:
        yield start


def write(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, "a") as file:
        file.write("x")


def replace(name):
    write("draft")
    os.replace("draft", name)


def test_a_file_stays_watched_through_replacement_and_deletion(watch):
    seen = watch("f")
    for change, expected in [
        (write, ["CREATE f", "MODIFY f"]),
        (replace, ["MODIFY f"]),
        (write, ["MODIFY f"]),
        (os.unlink, ["DELETE f"]),
        (replace, ["CREATE f"]),
        (lambda name: os.rename(name, "f~"), ["DELETE f"]),
        (lambda name: write("f~"), []),
        (write, ["CREATE f", "MODIFY f"]),
    ]:
        change("f")
        assert seen() == expected


def test_a_file_stays_watched_when_the_folders_above_it_come_and_go(watch):
    seen = watch("a/b/f")
    write("a/b/f")
    assert seen() == ["CREATE a/b/f"]
    os.rename("a", "old")
    write("old/b/f")
    assert seen() == ["DELETE a/b/f"]
    os.rename("old", "a")
    assert seen() == ["CREATE a/b/f"]
    write("a/b/f")
    assert seen() == ["MODIFY a/b/f"]
    shutil.rmtree("a")
    assert seen() == ["DELETE a/b/f"]


def test_a_file_is_followed_through_links(watch):
    write("v1/f")
    write("v2/f")
    os.link("v2/f", "hard")
    os.symlink("v1", "current")
    os.symlink("current/f", "f")
    seen = watch("f", mask="modify")
    replace("v1/f")
    assert seen() == ["MODIFY f"]
    os.symlink("v2", "next")
    os.replace("next", "current")
    assert seen() == ["MODIFY f"]
    write("v1/f")
    assert seen() == []
    write("hard")
    assert seen() == ["MODIFY f"]


def test_a_loop_of_links_is_waited_out(watch):
    os.symlink("f", "f")
    seen = watch("f")
    replace("f")
    assert seen() == ["CREATE f"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["CREATE|IN_ISDIR d/new"]),
        ({"recurse": True}, ["CREATE d/old/g", "CREATE|IN_ISDIR d/new"]),
        ({"recurse": True, "auto_add": True}, ["CREATE d/old/g", "CREATE|IN_ISDIR d/new", "CREATE d/new/f"]),
    ],
)
def test_how_deep_a_folder_is_watched(watch, options, expected):
    write("d/old/f")
    seen = watch("d", mask=["create"], **options)
    write("d/old/g")
    write("d/new/f")
    assert seen() == expected


def test_a_folder_is_followed_within_the_tree_and_not_out_of_it(watch):
    write("d/a/f")
    seen = watch("d", mask=["close_write"], recurse=True)
    for old, new, expected in [("d/a", "d/b", ["CLOSE_WRITE d/b/f"]), ("d/b", "out", [])]:
        os.rename(old, new)
        seen()
        write(f"{new}/f")
        assert seen() == expected


def test_exclusions(watch, tmp_path):
    write("d/cache/f")
    seen = watch("d", mask="create", recurse=True, exclude=[f"{tmp_path}/d/cache", "*.swp", {r"\d$": {"regex": True}}])
    for name in ("cache/g", "a.swp", "log1", "kept"):
        write(f"d/{name}")
    assert seen() == ["CREATE d/kept"]


@pytest.mark.parametrize(("coalesce", "times"), [(True, 1), (False, 3)])
def test_coalescing(watch, coalesce, times):
    seen = watch(".", coalesce, mask="modify")
    for name in "ababab":
        write(name)
    assert seen() == ["MODIFY a", "MODIFY b"] * times


def test_oneshot(watch):
    seen = watch(".", mask=["create", "oneshot"])
    write("a")
    write("b")
    assert seen() == ["CREATE a"]


def test_an_overflow_is_reported_and_what_it_hid_is_watched(watch):
    write("d/a")
    write("d/b")
    seen = watch("d", mask=["attrib"], recurse=True, auto_add=True)
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime("d/" + "ab"[number % 2])
    write("d/new/f")
    assert seen()[-1] == "Q_OVERFLOW d"
    os.utime("d/new/f")
    assert seen() == ["ATTRIB d/new/f"]
