"""Debian's packages."""

import contextlib
import math
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from ..commands import Finished
from ..tools import ask, checked, output_of
from .backend import (
    LOCK_POLL_SECONDS,
    LOCK_SECONDS,
    Backend,
    Database,
    Options,
    Refresh,
    Target,
    Transaction,
    statuses_of,
)
from .versions import DPKG

# Since 1.22.7, dpkg names the program: "was locked by /usr/bin/apt process with pid 7".
_IS_LOCKED = re.compile(r"^(E: Could not get lock|(dpkg: error|debconf): .* locked by .*process)", re.MULTILINE)
_FRONTEND_LOCK = "/var/lib/dpkg/lock-frontend"
_JOURNAL = "/var/lib/dpkg/updates/"
_MOST_READS = 10
_LISTS = "/var/lib/apt/lists"
_NO_QUESTIONS = {
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTBUGS_FRONTEND": "none",
    "APT_LISTCHANGES_FRONTEND": "none",
    "UCF_FORCE_CONFFOLD": "1",
}
_KEEP_CONFIG = ("-o", "DPkg::Options::=--force-confold", "-o", "DPkg::Options::=--force-confdef")
_EXACT_NAMES = ("-o", "APT::Cmd::Pattern-Only=true")  # or an unknown name with a dot is a regular expression
_NO_LOG = ("-o", "Dir::Log::Planner=/dev/null")  # or a simulation replaces the log of the last real change
_STEP = re.compile(r"^(?:(?:Inst|Conf) (\S+) (?:\[\S+\] )?\((\S+)|(?:Remv|Purg) (\S+))", re.MULTILINE)
_VERSION_ROW = re.compile(r"^ (?:\*\*\*|   ) (\S+) (-?\d+)(?: \(phased \d+%\))?$", re.MULTILINE)
_FETCHED = {"Get": True, "Hit": None, "Ign": False, "Err": False}


class Apt(Backend):
    ordering = DPKG
    suffix = ".deb"
    not_held = "install"
    keeps_leftovers = True
    lowest_priority = 1
    repository_files = ("/etc/apt/sources.list", "/etc/apt/*.d/*", "/etc/apt/keyrings/*", "/usr/share/keyrings/*")

    def normalize(self, name: str) -> str:
        bare, _, architecture = name.partition(":")
        return bare if architecture in (self.architecture, "all", "any") else name

    def database_files(self) -> list[str]:
        return ["/var/lib/dpkg/status", f"{_JOURNAL}*"]

    def read_database(self) -> Database:
        database = Database()
        for name, version, status in self._query("${Version}\t${Status}"):
            selection, _, state = status.split()
            if state in ("installed", "triggers-awaited", "triggers-pending"):
                database.versions[name] = version
            elif state == "config-files":
                database.leftovers[name] = version
            elif state != "not-installed":
                database.unfinished[name] = version
            if selection == "hold":
                database.held.add(name)
        return database

    def providers(self, name: str) -> list[str]:
        installed = self.database.versions
        return [
            package
            for package, provided in self._query("${Provides}")
            if package in installed and name in re.findall(r"(?:^|, )([^\s,]+)", provided)
        ]

    def age_of_lists(self) -> float:
        """Lists that are older than a source or a key do not count."""
        if self.lacks_lists():
            return math.inf
        fetched = os.stat(_LISTS).st_mtime
        is_outdated = any(status.st_mtime > fetched for status in statuses_of(self.repository_files))
        return math.inf if is_outdated else time.time() - fetched

    def lacks_lists(self) -> bool:
        return not any(Path(_LISTS).glob("*_Packages*"))

    def is_busy(self) -> bool:
        with contextlib.suppress(OSError), open(_FRONTEND_LOCK, "rb") as lock:
            try:
                os.lockf(lock.fileno(), os.F_TEST, 0)
            except OSError:
                return True
        return False

    def fetch_lists(self, options: Options) -> Refresh:
        finished = in_turn("apt-get", "-q", "update")
        failure = fetch_failure(finished)
        date_lists(are_current=not (failure or finished.retcode))
        lines = re.findall(r"^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[.*\])?$", checked("apt-get", finished), re.MULTILINE)
        return Refresh({source: _FETCHED[word] for word, source in lines}, failure)

    def available(self, name: str, options: Options) -> dict[str, int]:
        table = output_of("apt-cache", *_EXACT_NAMES, *_release(options), "policy", "--", name)
        return {version: int(priority) for version, priority in _VERSION_ROW.findall(table)}

    def candidates(self, names: Sequence[str], options: Options) -> dict[str, str]:
        table = output_of("apt-cache", *_EXACT_NAMES, *_release(options), "policy", "--", *names) if names else ""
        found = re.findall(r"^(\S+):\n  Installed: .*\n  Candidate: (.*)", table, re.MULTILINE)
        return {self.normalize(name): version for name, version in found if version != "(none)"}

    def inspect(self, file: Path) -> Target:
        shown = output_of("dpkg-deb", "--show", "--showformat=${Package}:${Architecture} ${Version}", str(file))
        name, version = shown.split()
        return Target(self.normalize(name), version, file)

    def simulate(self, transaction: Transaction) -> dict[str, str]:
        as_if_released = ["--allow-change-held-packages"] if transaction.released else []
        steps = _STEP.findall(output_of("apt-get", "--simulate", *_NO_LOG, *as_if_released, *_arguments(transaction)))
        return {self.normalize(installed or removed): version for installed, version, removed in steps}

    def commit(self, transaction: Transaction) -> None:
        checked("apt-get", in_turn("apt-get", *_KEEP_CONFIG, *_arguments(transaction)))

    def set_hold(self, names: Sequence[str], hold: bool) -> None:
        checked("apt-mark", in_turn("apt-mark", "hold" if hold else "unhold", "--", *names))

    def _query(self, fields: str) -> list[list[str]]:
        for _ in range(_MOST_READS):  # dpkg-query takes no lock, and fails if a file of the journal goes as it reads
            finished = ask("dpkg-query", "--show", f"--showformat=${{Package}}:${{Architecture}}\t{fields}\n")
            if not (finished.retcode and _JOURNAL in finished.stderr):
                break
        shown = checked("dpkg-query", finished)
        return [[self.normalize(name), *rest] for name, *rest in (line.split("\t") for line in shown.splitlines())]


def _release(options: Options) -> list[str]:
    return [f"--target-release={options.fromrepo}"] if options.fromrepo else []


def _arguments(transaction: Transaction) -> list[str]:
    options, targets = transaction.options, transaction.targets
    flags = {
        "--allow-unauthenticated": options.skip_verify,
        "--no-install-recommends": not options.install_recommends,
        "--allow-downgrades": any(target.version for target in targets),
        "--only-upgrade": transaction.verb == "upgrade" and targets,
    }
    verb: str = transaction.verb
    if verb == "upgrade":
        verb = "install" if targets else "dist-upgrade" if transaction.dist_upgrade else "upgrade"
    words = [str(file or (f"{name}={version}" if version else name)) for name, version, file in targets]
    chosen = [flag for flag, is_on in flags.items() if is_on]
    return ["-q", "--yes", *_EXACT_NAMES, *_release(options), *chosen, verb, "--", *words]


def in_turn(*argv: str, stdin: str | None = None) -> Finished:
    """Run a tool of apt, dpkg or debconf once its lock is free. apt can be told to wait for only one of its three."""
    give_up = time.monotonic() + LOCK_SECONDS
    while (finished := ask(*argv, stdin=stdin, **_NO_QUESTIONS)).retcode and _IS_LOCKED.search(finished.stderr):
        if time.monotonic() > give_up:
            break
        time.sleep(LOCK_POLL_SECONDS)
    return finished


def date_lists(*, are_current: bool) -> None:
    """The time of their directory is the age of the lists, but apt also changes it when it fetches only some."""
    with contextlib.suppress(OSError):
        os.utime(_LISTS, None if are_current else (0, 0))


def fetch_failure(update: Finished) -> str:
    """`apt-get update` only warns, and exits with 0, if a mirror is down or its new lists have a bad signature."""
    return "\n".join(re.findall(r"^[WE]: (Failed to fetch .*)", update.stderr, re.MULTILINE))
