"""The packages of Red Hat's family."""

import fnmatch
import functools
import glob
import os
import re
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path

from ....common.errors import TronaError
from ..ini_file import IniFile
from ..root import HOST
from ..tools import ask, failure, output_of
from .backend import Backend, Database, Options, Refresh, Target, Transaction
from .versions import RPM

_LOCK_LIST = "/etc/dnf/plugins/versionlock.list"
_DNF5_LOCKS = "/etc/dnf/versionlock.toml"
_LOCK = re.compile(r"^(?:\d+:)?([^#!\s]\S*)-\d[^-\s]*-[^-\s]+\s*$", re.MULTILINE)  # NAME-EPOCH:VERSION-RELEASE.*
_DEFAULT_PRIORITY = 99
_RPM_FORMAT = "--queryformat=%{NAME}.%{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n"
_ARCHITECTURE = re.compile(r"(.+)(\.(?:noarch|i[3-6]86|x86_64(?:_v\d)?|aarch64|armv7hl|ppc64le|s390x|riscv64))")
_SECTION = re.compile(r"^(Installing|Upgrading|Downgrading|Removing)[a-z ]*:\n((?: .*\n)+)", re.MULTILINE)
_ROW = re.compile(r"^ (\S+)\s+(\S+)\s+(\S+)", re.MULTILINE)  # a long name pushes the rest to the next line
# dnf 4 joins the architecture to the name with a dot, and dnf5 gives it a column.
_REPLACED = re.compile(r"^ +replacing +(\S+?)[. ] *(\w+) +(\S+-\S+)", re.MULTILINE)


class Dnf(Backend):
    ordering = RPM
    suffix = ".rpm"
    not_held = ""
    repository_files = (  # a later one overrides an earlier one
        "/usr/share/dnf5/repos.d/*.repo",
        "/etc/distro.repos.d/*.repo",
        "/etc/yum/repos.d/*.repo",
        "/etc/yum.repos.d/*.repo",
        "/etc/dnf/dnf.conf",
        "/usr/share/dnf5/repos.override.d/*.repo",
        "/etc/dnf/repos.override.d/*.repo",
    )
    fetches_missing_lists = True

    def normalize(self, name: str) -> str:
        """AlmaLinux for older processors mixes x86_64_v2 packages with x86_64 ones."""
        return re.sub(rf"\.(noarch|{re.escape(self.architecture.partition('_v')[0])}(_v\d)?)$", "", name)

    def meant_by(self, name: str, packages: Collection[str]) -> list[str]:
        """To dnf, a name without an architecture is every one of them."""
        if _name_and_architecture(name)[1]:
            return [name] if self.normalize(name) in packages else []
        return [one for one in packages if one.startswith(name) and _name_and_architecture(one)[0] == name]

    @functools.cached_property
    def _is_dnf5(self) -> bool:
        return os.path.basename(os.path.realpath(HOST.which("dnf") or "")) == "dnf5"

    @functools.cached_property
    def _database_folder(self) -> str:
        return output_of("rpm", "--eval", "%{_dbpath}").strip()

    def database_files(self) -> list[str]:
        names = ("rpmdb.sqlite", "rpmdb.sqlite-wal", "Packages")
        return [*(f"{self._database_folder}/{name}" for name in names), _LOCK_LIST, _DNF5_LOCKS]

    def read_database(self) -> Database:
        found = self._versions_in(output_of("rpm", "--query", "--all", _RPM_FORMAT))
        found.pop("gpg-pubkey.(none)", None)
        held = _dnf5_locks() if self._is_dnf5 else set(_LOCK.findall(HOST.read(_LOCK_LIST)))
        return Database({name: ",".join(self.ordered(versions)) for name, versions in found.items()}, held=held)

    def providers(self, name: str) -> list[str]:
        finished = ask("rpm", "--query", _RPM_FORMAT, "--whatprovides", "--", name)
        return [] if finished.retcode else list(self._versions_in(finished.stdout))

    def successors(self, name: str, version: str = "") -> list[str]:
        rows = "--queryformat=[%{=NAME}.%{=ARCH} %{OBSOLETENEVRS}\n]"
        listing = ask("rpm", "--query", rows, "--whatobsoletes", "--", name).stdout
        return [
            self.normalize(package)
            for package, condition in re.findall(rf"^(\S+) {re.escape(name)}( .*)?$", listing, re.MULTILINE)
            if not (condition and version) or RPM.meets(version, condition, ignore_epoch=False)
        ]

    def repository_flags(self, options: Options) -> tuple[str, ...]:
        return _repositories(options)

    def fetch_lists(self, options: Options) -> Refresh:
        """With skip_if_unavailable, dnf exits with 0 although a repository is down, so the first try turns that off."""
        command = ("dnf", "--assumeyes", "--refresh", *_repositories(options))
        if not (strict := ask(*command, "--setopt=*.skip_if_unavailable=False", "makecache")).retcode:
            return Refresh({})
        output_of(*command, "makecache")
        return Refresh({}, strict.stderr.strip().rpartition("\n")[2] or str(failure("dnf", strict)))

    def available(self, name: str, options: Options) -> dict[str, int]:
        return self._offered([name], options).get(name, {})

    def candidates(self, names: Sequence[str], options: Options) -> dict[str, str]:
        return {name: self.preferred(offers) for name, offers in self._offered(names, options).items()}

    def inspect(self, file: Path) -> Target:
        shown = output_of("rpm", "--query", _RPM_FORMAT, "--nosignature", "--package", str(file))
        [(name, [version])] = self._versions_in(shown).items()
        return Target(name, version, file)

    def simulate(self, transaction: Transaction) -> dict[str, str]:
        no_locks = "--setopt=disable_excludes=*" if self._is_dnf5 else "--disableplugin=versionlock"
        as_if_released = [no_locks] if transaction.released else []
        finished = ask("dnf", "--assumeno", *self._cache_flags(), *as_if_released, *_arguments(transaction))
        if finished.retcode and "Transaction Summary" not in finished.stdout:
            raise failure("dnf", finished)
        steps = [("Removing", *row) for row in _REPLACED.findall(finished.stdout)]
        steps += [(verb, *row) for verb, rows in _SECTION.findall(finished.stdout) for row in _ROW.findall(rows)]
        installed, outcome = self.database.versions, dict[str, set[str]]()
        for verb, name, architecture, shown in steps:
            package, version = self.normalize(f"{name}.{architecture}"), shown.removeprefix("0:")
            versions = outcome.setdefault(package, set(filter(None, installed.get(package, "").split(","))))
            if verb == "Removing":
                versions.discard(version)
            elif verb == "Installing":  # a kernel goes beside the others
                versions.add(version)
            else:
                outcome[package] = {version}
        return {package: ",".join(self.ordered(versions)) for package, versions in outcome.items()}

    def commit(self, transaction: Transaction) -> None:
        output_of("dnf", "--assumeyes", *_arguments(transaction))

    def set_hold(self, names: Sequence[str], hold: bool) -> None:
        output_of("dnf", "--assumeyes", "versionlock", "add" if hold else "delete", *names)
        # versionlock exits with 0 for a name that it does not know.
        if left := [name for name in names if self.is_held(name) != hold]:
            raise TronaError(f"dnf did not {'hold' if hold else 'release'} {', '.join(left)}. Check the name.")

    def is_held(self, name: str) -> bool:
        """A lock is for every architecture."""
        return _name_and_architecture(name)[0] in self.database.held

    def _cache_flags(self) -> list[str]:
        return ["--cacheonly"] * self._is_offline

    def _offered(self, names: Sequence[str], options: Options) -> dict[str, dict[str, int]]:
        """repoquery takes no account of priorities. dnf prefers the lowest number, so the sign is turned."""
        if not names:
            return {}
        flags = ["--quiet", "--disableplugin=versionlock", *self._cache_flags(), *_repositories(options)]
        listing = output_of("dnf", *flags, "repoquery", "--queryformat=%{name}.%{arch} %{evr} %{repoid}\n", *names)
        priorities, offered = self._priorities(), dict[str, dict[str, int]]()
        for name, shown, repository in re.findall(r"^(\S+) (\S+) (\S+)$", listing, re.MULTILINE):
            given = (number for pattern, number in reversed(priorities) if fnmatch.fnmatchcase(repository, pattern))
            offers, version = offered.setdefault(self.normalize(name), {}), shown.removeprefix("0:")
            priority = -next(given, _DEFAULT_PRIORITY)
            offers[version] = max(priority, offers.get(version, priority))
        return offered

    def _priorities(self) -> list[tuple[str, int]]:
        """Each id that sets one, in the order of reading. An id may hold a $variable, and an override's a glob."""
        texts = (HOST.read(path) for pattern in self.repository_files for path in sorted(glob.glob(pattern)))
        return [
            (re.sub(r"\$\{?\w+\}?", "*", section), int(number))
            for file in (IniFile(text.removeprefix("\ufeff")) for text in texts if "priority" in text)
            for section in file.sections
            if re.fullmatch(r"-?\d+", number := file.options(section).get("priority") or "")
        ]

    def _versions_in(self, listing: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, version in re.findall(r"^(\S+) (\S+)$", listing, re.MULTILINE):
            found.setdefault(self.normalize(name), []).append(version.removeprefix("0:"))
        return found


def _dnf5_locks() -> set[str]:
    """An entry with other conditions than one version is an exclusion or a range, and no hold."""
    try:
        entries = tomllib.loads(HOST.read(_DNF5_LOCKS)).get("packages", [])
    except tomllib.TOMLDecodeError as error:
        raise TronaError(f"{_DNF5_LOCKS} cannot be read: {error}.") from None
    return {
        entry.get("name", "")
        for entry in entries
        if any((test.get("key"), test.get("comparator")) == ("evr", "=") for test in entry.get("conditions", []))
    }


def _repositories(options: Options) -> tuple[str, ...]:
    if options.fromrepo:
        return "--disablerepo=*", f"--enablerepo={options.fromrepo}"
    return (
        *(f"--disablerepo={name}" for name in options.disablerepo or () if name),
        *(f"--enablerepo={name}" for name in options.enablerepo or () if name),
    )


def _arguments(transaction: Transaction) -> list[str]:
    """dnf5 before 5.4.3 rejects `--`. None is needed, since no name or path here can start with a hyphen."""
    options = transaction.options
    flags = {
        "--nogpgcheck": options.skip_verify,
        "--setopt=install_weak_deps=False": not options.install_recommends,
    }
    verb = "remove" if transaction.verb == "purge" else transaction.verb
    chosen = [flag for flag, is_on in flags.items() if is_on]
    words = [_spelled(target) for target in transaction.targets]
    return ["--setopt=exit_on_lock=False", *_repositories(options), *chosen, verb, *words]


def _spelled(target: Target) -> str:
    if target.file or not target.version:
        return str(target.file or target.name)
    name, architecture = _name_and_architecture(target.name)
    return f"{name}-{target.version}{architecture}"


def _name_and_architecture(package: str) -> tuple[str, str]:
    return (match[1], match[2]) if (match := _ARCHITECTURE.fullmatch(package)) else (package, "")
