"""Run inside a container: prints its facts as JSON, each under a name such as `file /etc/motd` or `unit ssh.service`.

    survey.py IMAGE MARKER

Of the files, it gives those that were touched after MARKER and differ from the folder IMAGE. Users, groups and
crontabs are among them.
"""

import grp
import hashlib
import json
import os
import pwd
import stat
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

_LONGEST_TEXT = 200_000
_UNITS = "--type=service,socket,timer,path"
_USERS = {user.pw_uid: user.pw_name for user in pwd.getpwall()}
_GROUPS = {group.gr_gid: group.gr_name for group in grp.getgrall()}


def _describe(path: str) -> str:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    owners = f"{_USERS.get(status.st_uid, status.st_uid)}:{_GROUPS.get(status.st_gid, status.st_gid)}"
    heading = f"{stat.filemode(status.st_mode)} {owners}"
    if stat.S_ISLNK(status.st_mode):
        return f"{heading} -> {os.readlink(path)}"
    if not stat.S_ISREG(status.st_mode):
        return heading
    content = Path(path).read_bytes()
    if len(content) > _LONGEST_TEXT or b"\0" in content:
        return f"{heading}\n{hashlib.sha256(content).hexdigest()}"
    return f"{heading}\n{content.decode(errors='backslashreplace')}"


def _files(image: str, marker: str) -> Iterator[tuple[str, str]]:
    # Each root is a file system of its own. /run and the shared folders are others, and are not entered.
    for touched in _output("find", "/", "/tmp", "-xdev", "-ignore_readdir_race", "-cnewer", marker, "-print0").split(
        "\0"
    )[:-1]:
        former = os.listdir(image + touched) if os.path.isdir(image + touched) else []
        gone = [path for name in former if not os.path.lexists(path := os.path.join(touched, name))]
        for path in (touched, *gone):
            if (description := _describe(path)) != _describe(image + path):
                yield f"file {path}", description


def _packages() -> Iterator[tuple[str, str]]:
    automatic = _output("apt-mark", "showauto").split()
    for line in _output("dpkg-query", "--show", "--showformat=${Package} ${Version} ${Status}\n").splitlines():
        name, status = line.split(" ", 1)
        yield f"package {name}", status + ", automatic" * (name in automatic)


def _units() -> Iterator[tuple[str, str]]:
    for name, enabled, *_ in _systemctl("list-unit-files"):
        yield f"unit file {name}", enabled
    for name, _, activity, *_ in _systemctl("list-units"):
        yield f"unit {name}", activity
    for link in Path("/run/systemd/units").glob("invocation:*"):  # a new value at each start
        yield f"start of {link.name.partition(':')[2]}", os.readlink(link)


def _systemctl(listing: str) -> list[list[str]]:
    return [line.split() for line in _output("systemctl", listing, _UNITS, "--plain", "--no-legend").splitlines()]


def _output(*argv: str) -> str:
    return os.fsdecode(subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout)


if __name__ == "__main__":
    print(json.dumps(dict([*_files(*sys.argv[1:]), *_packages(), *_units(), ("locales", _output("locale", "-a"))])))
