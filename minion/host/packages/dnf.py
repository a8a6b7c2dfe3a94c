"""The packages of Red Hat's family."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from ..root import HOST
from ..tools import ask, failure, output_of
from .backend import Backend, Database, Options, Target, Transaction
from .versions import RPM

_LOCK_LIST = "/etc/dnf/plugins/versionlock.list"
_RPM_FORMAT = "--queryformat=%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"
_ARCHITECTURE = re.compile(r"(.+)(\.(?:noarch|i[3-6]86|x86_64|aarch64|armv7hl|ppc64le|s390x|riscv64))")
_SECTION = re.compile(r"^(Installing|Upgrading|Downgrading|Removing)[a-z ]*:\n((?: .*\n)+)", re.MULTILINE)
_ROW = re.compile(r"^ (\S+)\s+(\S+)\s+(\S+)", re.MULTILINE)  # a long name pushes the rest to the next line
_REPLACED = re.compile(r"^ +replacing +(\S+)", re.MULTILINE)


class Dnf(Backend):
    ordering = RPM
    suffix = ".rpm"
    not_held = ""
    repository_files = ("/etc/yum.repos.d/*",)
    fetches_missing_lists = True

    def normalize(self, name: str) -> str:
        return name.removesuffix(".noarch").removesuffix(f".{self.architecture}")

    @functools.cached_property
    def _database_folder(self) -> str:
        return output_of("rpm", "--eval", "%{_dbpath}").strip()

    def database_files(self) -> list[str]:
        names = ("rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages")
        return [*(f"{self._database_folder}/{name}" for name in names), _LOCK_LIST]

    def read_database(self) -> Database:
        found = self._versions_in(output_of("rpm", "--query", "--all", _RPM_FORMAT))
        found.pop("gpg-pubkey.(none)", None)
        # A lock is NAME-EPOCH:VERSION-RELEASE.*
        held = re.findall(r"^([^#!\s]\S*)-\d+:", HOST.read(_LOCK_LIST), re.MULTILINE)
        return Database({name: ",".join(sorted(versions)) for name, versions in found.items()}, held=set(held))

    def providers(self, name: str) -> list[str]:
        finished = ask("rpm", "--query", _RPM_FORMAT, "--whatprovides", "--", name)
        return [] if finished.retcode else list(self._versions_in(finished.stdout))

    def fetch_lists(self) -> dict[str, bool | None]:
        output_of("dnf", "--assumeyes", "--refresh", "makecache")
        return {}

    def available(self, name: str, options: Options) -> list[str]:
        return self._offered([name], options).get(name, [])

    def candidates(self, names: Sequence[str], options: Options) -> dict[str, str]:
        return {name: self.newest(versions) for name, versions in self._offered(names, options).items()}

    def inspect(self, file: Path) -> Target:
        shown = output_of("rpm", "--query", _RPM_FORMAT, "--nosignature", "--package", str(file))
        [(name, [version])] = self._versions_in(shown).items()
        return Target(name, version, file)

    def simulate(self, transaction: Transaction) -> dict[str, str]:
        finished = ask("dnf", "--assumeno", *self._cache_flags(), *_arguments(transaction))
        if finished.retcode and "Transaction Summary" not in finished.stdout:
            raise failure("dnf", finished)
        outcome = {self.normalize(name): "" for name in _REPLACED.findall(finished.stdout)}
        for verb, rows in _SECTION.findall(finished.stdout):
            for name, architecture, version in _ROW.findall(rows):
                package = self.normalize(f"{name}.{architecture}")
                outcome[package] = outcome.get(package, "") if verb == "Removing" else version.removeprefix("0:")
        return outcome

    def commit(self, transaction: Transaction) -> None:
        output_of("dnf", "--assumeyes", *_arguments(transaction))

    def set_hold(self, names: Sequence[str], hold: bool) -> None:
        output_of("dnf", "--assumeyes", "versionlock", "--", "add" if hold else "delete", *names)

    def _cache_flags(self) -> list[str]:
        return ["--cacheonly"] * self._is_offline

    def _offered(self, names: Sequence[str], options: Options) -> dict[str, list[str]]:
        if not names:
            return {}
        flags = ["--quiet", "--disableplugin=versionlock", *self._cache_flags(), *_repositories(options)]
        query = ["repoquery", "--queryformat=%{name}.%{arch} %{evr}\n", "--", *names]
        return self._versions_in(output_of("dnf", *flags, *query))

    def _versions_in(self, listing: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, version in re.findall(r"^(\S+) (\S+)$", listing, re.MULTILINE):
            found.setdefault(self.normalize(name), []).append(version.removeprefix("0:"))
        return found


def _repositories(options: Options) -> list[str]:
    if options.fromrepo:
        return ["--disablerepo=*", f"--enablerepo={options.fromrepo}"]
    return [
        *(f"--disablerepo={name}" for name in options.disablerepo or ()),
        *(f"--enablerepo={name}" for name in options.enablerepo or ()),
    ]


def _arguments(transaction: Transaction) -> list[str]:
    options = transaction.options
    flags = {
        "--nogpgcheck": options.skip_verify,
        "--setopt=install_weak_deps=False": not options.install_recommends,
        "--disableplugin=versionlock": transaction.released,
    }
    verb = "remove" if transaction.verb == "purge" else transaction.verb
    chosen = [flag for flag, is_on in flags.items() if is_on]
    words = [_spelled(target) for target in transaction.targets]
    return ["--setopt=exit_on_lock=False", *_repositories(options), *chosen, verb, *["--"] * bool(words), *words]


def _spelled(target: Target) -> str:
    if target.file or not target.version:
        return str(target.file or target.name)
    name, architecture = match.groups() if (match := _ARCHITECTURE.fullmatch(target.name)) else (target.name, "")
    return f"{name}-{target.version}{architecture}"
