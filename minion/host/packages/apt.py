"""Debian's packages."""

import math
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from ..tools import ask, checked, output_of
from .backend import Backend, Database, Options, Target, Transaction
from .versions import DPKG

_LOCK_SECONDS = 900
_LOCK_POLL_SECONDS = 1
_IS_LOCKED = re.compile(r"^(E: Could not get lock|dpkg: error: .* locked by another process)", re.MULTILINE)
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
_STEP = re.compile(r"^(?:Inst (\S+) (?:\[\S+\] )?\((\S+)|(?:Remv|Purg) (\S+))", re.MULTILINE)
_FETCHED = {"Get": True, "Hit": None, "Ign": False, "Err": False}


class Apt(Backend):
    ordering = DPKG
    suffix = ".deb"
    not_held = "install"
    keeps_leftovers = True
    repository_files = ("/etc/apt/sources.list", "/etc/apt/*.d/*", "/etc/apt/keyrings/*", "/usr/share/keyrings/*")

    def normalize(self, name: str) -> str:
        bare, _, architecture = name.partition(":")
        return bare if architecture in (self.architecture, "all", "any") else name

    def database_files(self) -> list[str]:
        return ["/var/lib/dpkg/status", "/var/lib/dpkg/updates/*"]

    def read_database(self) -> Database:
        database = Database()
        for name, version, status in self._query("${Version}\t${Status}"):
            selection, _, state = status.split()
            if state in ("installed", "triggers-awaited", "triggers-pending"):
                database.versions[name] = version
            elif state != "not-installed":  # also one whose installation broke off
                database.leftovers[name] = version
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
        has_lists = any(Path(_LISTS).glob("*_Packages*"))
        return time.time() - os.stat(_LISTS).st_mtime if has_lists else math.inf

    def fetch_lists(self) -> dict[str, bool | None]:
        lines = re.findall(
            r"^(Get|Hit|Ign|Err):\d+ (.*?)(?: \[.*\])?$", _change("apt-get", "-q", "update"), re.MULTILINE
        )
        return {source: _FETCHED[word] for word, source in lines}

    def available(self, name: str, options: Options) -> list[str]:
        table = output_of("apt-cache", *_EXACT_NAMES, "policy", "--", name)
        return re.findall(r"^ (?:\*\*\*|   ) (\S+) -?\d+$", table, re.MULTILINE)

    def candidates(self, names: Sequence[str], options: Options) -> dict[str, str]:
        table = output_of("apt-cache", *_EXACT_NAMES, *_release(options), "policy", "--", *names) if names else ""
        found = re.findall(r"^(\S+):\n  Installed: .*\n  Candidate: (.*)", table, re.MULTILINE)
        return {self.normalize(name): version for name, version in found if version != "(none)"}

    def inspect(self, file: Path) -> Target:
        shown = output_of("dpkg-deb", "--show", "--showformat=${Package}:${Architecture} ${Version}", str(file))
        name, version = shown.split()
        return Target(self.normalize(name), version, file)

    def simulate(self, transaction: Transaction) -> dict[str, str]:
        steps = _STEP.findall(checked("apt-get", ask("apt-get", "--simulate", *_NO_LOG, *_arguments(transaction))))
        return {self.normalize(installed or removed): version for installed, version, removed in steps}

    def commit(self, transaction: Transaction) -> None:
        _change("apt-get", *_KEEP_CONFIG, *_arguments(transaction))

    def set_hold(self, names: Sequence[str], hold: bool) -> None:
        _change("apt-mark", "hold" if hold else "unhold", "--", *names)

    def _query(self, fields: str) -> list[list[str]]:
        shown = output_of("dpkg-query", "--show", f"--showformat=${{Package}}:${{Architecture}}\t{fields}\n")
        return [[self.normalize(name), *rest] for name, *rest in (line.split("\t") for line in shown.splitlines())]


def _release(options: Options) -> list[str]:
    return [f"--target-release={options.fromrepo}"] if options.fromrepo else []


def _arguments(transaction: Transaction) -> list[str]:
    options, targets = transaction.options, transaction.targets
    flags = {
        "--allow-unauthenticated": options.skip_verify,
        "--no-install-recommends": not options.install_recommends,
        "--allow-downgrades": any(target.version for target in targets),
        "--allow-change-held-packages": transaction.released,
        "--only-upgrade": transaction.verb == "upgrade" and targets,
    }
    verb: str = transaction.verb
    if verb == "upgrade":
        verb = "install" if targets else "dist-upgrade" if transaction.dist_upgrade else "upgrade"
    words = [str(file or (f"{name}={version}" if version else name)) for name, version, file in targets]
    chosen = [flag for flag, is_on in flags.items() if is_on]
    return ["-q", "--yes", *_EXACT_NAMES, *_release(options), *chosen, verb, "--", *words]


def _change(*argv: str) -> str:
    """apt can be told to wait for only one of its three locks, so the waiting is done here."""
    give_up = time.monotonic() + _LOCK_SECONDS
    while (finished := ask(*argv, **_NO_QUESTIONS)).retcode and _IS_LOCKED.search(finished.stderr):
        if time.monotonic() > give_up:
            break
        time.sleep(_LOCK_POLL_SECONDS)
    return checked(argv[0], finished)
