"""One row of the list, applied by one product in a fresh container."""

import hashlib
import json
import platform
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from container import Container, base_system, booted, cached, output_of
from fleet import Ran, write_tree

from .. import BenchError
from ..formulas.rows import MINION, Row, lay_out
from ..trial import ON_DISK
from .needs import NEEDS, Needs

Facts = dict[str, str]

_SET_UP = f"""
hostname {MINION.partition(".")[0]}; hostname > /etc/hostname
printf '127.0.0.1\\t\\tlocalhost\\n127.0.1.1\\t\\t{MINION} %s\\n' "$(hostname)" > /etc/hosts
systemctl stop '*.timer'
mount -t tmpfs tmpfs "$ROOT_DIR"
echo 'deb [trusted=yes] file:/run/bench/packages ./' > /etc/apt/sources.list
apt-get update
"""
# What could change the kernel that the containers share with the host: CAP_SYS_MODULE, CAP_SYS_RAWIO, CAP_SYS_TIME,
# a writable /proc/sys or /sys, or the lack of nspawn's filter, which refuses swapon.
_IS_CONFINED = """
[ $((0x$(sed -n 's/^CapBnd:\\t//p' /proc/self/status) & (1 << 16 | 1 << 17 | 1 << 25))) = 0 ]
[ ! -w /proc/sys/vm/swappiness ]
[ ! -w /sys/kernel ]
grep -q '^Seccomp:.2' /proc/self/status
"""


class Run(NamedTuple):
    answer: Any  # the reports by state, or the reasons for refusing the run
    facts: Facts  # of the host afterwards


class History(NamedTuple):
    fresh: Facts
    dry: Run
    first: Run
    second: Run


def _download(packages: Sequence[str]) -> Path:
    """An apt repository with these packages and what the image lacks for them, from the host's own mirror."""
    image, suite = base_system(), platform.freedesktop_os_release()["VERSION_CODENAME"]

    def build(folder: Path) -> None:
        (folder / "partial").mkdir()
        places = [f"Dir::State::status={image}/var/lib/dpkg/status", f"Dir::Cache::archives={folder}"]
        settings = [f"-o{setting}" for setting in (*places, "Dir::Cache::pkgcache=", "Debug::NoLocking=1")]
        if packages:
            output_of("apt-get", *settings, "install", "--download-only", "--no-install-recommends", "-y", *packages)
        index = output_of("dpkg-scanpackages", ".", cwd=folder).encode()
        (folder / "Packages").write_bytes(index)
        checksum = f"{hashlib.sha256(index).hexdigest()} {len(index)} Packages"
        (folder / "Release").write_text(f"Codename: {suite}\nSHA256:\n {checksum}\n")  # for `fromrepo`

    return cached("packages", (image.name, suite, packages), build)


def apply_row(row: Row, checkouts: Path, program: Path) -> History:
    """A dry run, a run and a second run, with `program` as the command that applies states."""
    needs = NEEDS.get(row.name, Needs())
    with tempfile.TemporaryDirectory(prefix="bench-", dir=ON_DISK) as name:
        folder = Path(name)
        lay_out(row._replace(**needs.instead), checkouts, folder)
        write_tree(folder / "states", needs.files)
        (folder / "root").mkdir()
        interpreter = (program.parent / "python").resolve().parent.parent
        in_place = {folder, checkouts.absolute() / row.name, program.parent.parent, interpreter} - {Path("/usr")}
        shared = {
            # nspawn mounts the container's overlay on the image's own folder, and `norbind` sees beneath that.
            "/run/bench/images:norbind": base_system().parent,
            "/run/bench/packages": _download(needs.packages.split()),
            "/run/bench/code": Path(__file__).parent,
        }
        with booted(shared | {str(path): path for path in in_place}) as container:
            container.run(_SET_UP, env={"ROOT_DIR": str(folder / "root")})
            if _run_confined(container, ["sh", "-ec", _IS_CONFINED]).returncode:
                raise BenchError("The container could change this host's clock or kernel, so nothing was applied.")
            if (done := _run_confined(container, ["sh", "-ec", f"{needs.preparation}\ntouch /run/set-up"])).returncode:
                raise BenchError(f"The container could not be prepared for {row}:\n{done.stderr[-2000:]}")
            call = [
                str(program),
                "-c",
                name,
                "--local",
                "--out=json",
                "state.apply",
                f"pillar={json.dumps(needs.pillar)}",
            ]
            return History(_survey(container), *(_apply(container, call + words) for words in (["test=True"], [], [])))


def _run_confined(container: Container, argv: list[str]) -> Ran:
    """As a service, because a command that enters from outside keeps all the privileges of the host's root."""
    service = ["systemd-run", "--quiet", "--wait", "--pipe", "--collect", "--uid=root", "--property=KillMode=process"]
    return container.run(shlex.join([*service, "--", *(word.replace("$", "$$") for word in argv)]), check=None)


def _apply(container: Container, argv: list[str]) -> Run:
    done = _run_confined(container, argv)
    try:
        answer = json.loads(done.stdout)["local"]
    except ValueError:
        raise BenchError(f"{argv[0]} gave no answer:\n{done.stdout[-2000:]}{done.stderr[-2000:]}") from None
    return Run(answer, _survey(container))


def _survey(container: Container) -> Facts:
    script = f"python3 -I /run/bench/code/survey.py /run/bench/images/{base_system().name} /run/set-up"
    return json.loads(container.run(script).stdout)
