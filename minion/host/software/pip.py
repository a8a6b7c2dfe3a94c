"""The packages of a Python environment, and the installation of more."""

import dataclasses
import json
import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import NotYetError
from ....common.trees.tree import SCHEME
from ..files.logins import split_login
from ..files.sources import Source
from ..foresight import look
from ..tools import checked, flags
from .git import login_variables, user_and_password
from .pip_target import Package, exchange, packages_in, versions_in
from .programs import Programs, Variables, require_values

_INCLUDE = re.compile(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[\s=]*([^\s:/][^\s:]*)(?!\S)")
_REQUIRED = re.compile(r"(?:-r|--requirement)[\s=]*(\S+)")
_UNREAD = re.compile(r"Could not fetch URL \S+: (\d*).*(?= - skipping)|Location '.*' is ignored")
_GIT_LOGIN = re.compile(rb"(?<=git\+)https?://(?:[^/\s$]|\$(?!\{))+@[^\s@#?=]+")  # pip itself expands a ${NAME}


class Pip:
    def __init__(
        self,
        context: Context,
        bin_env: str | None,
        user: str | None,
        variables: Variables = None,
        cwd: str | None = None,
    ) -> None:
        """`bin_env` is a virtual environment, a Python or a pip. Without it, the Python is Trona's own."""
        require_values(bin_env=bin_env)
        self.programs = Programs(context, user, variables, cwd)
        self.programs.env |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1"}
        program = bin_env or sys.executable
        if os.path.isabs(program) and not look(context, program):
            raise NotYetError(f"{program} does not exist. Create it first, with virtualenv.managed.")
        program = os.path.join(program, "bin/python") if os.path.isdir(program) else program
        self._command = [program] if os.path.basename(program).startswith("pip") else [program, "-m", "pip"]

    def run(self, *words: str, **variables: str) -> str:
        return checked(f"pip {words[0]}", self.programs.ask(*self._command, *words, env=variables))

    def frozen(self) -> list[str]:
        return [line for line in self.run("freeze", "--all").split("\n") if line]

    def installed(self, target: str | None = None) -> dict[str, str]:
        """The version of each package, by its name as the package spells it."""
        if target:
            return versions_in(target)
        listing = self.run("list", "--format=json").partition("\n")[0]
        return {package["name"]: package["version"] for package in json.loads(listing)}


def parsed(text: str) -> Requirement | None:
    """None for a path, a URL or an option."""
    try:
        return None if text.endswith((".whl", ".tar.gz", ".zip")) else Requirement(text)
    except InvalidRequirement:
        return None


def name_among(text: str, installed: dict[str, str]) -> str | None:
    wanted = (requirement := parsed(text)) and canonicalize_name(requirement.name)
    return next((name for name in installed if canonicalize_name(name) == wanted), None)


def is_met(text: str, installed: dict[str, str]) -> bool | None:
    """None if only pip can tell."""
    if not (requirement := parsed(text)) or requirement.marker or requirement.url:
        return None
    try:
        if not (name := name_among(text, installed)) or not requirement.specifier.contains(installed[name], True):
            return False
    except InvalidVersion:
        return None
    return None if requirement.extras else True


def lines_of(content: bytes) -> list[str]:
    """What a requirements file asks for."""
    text = re.sub(r"(?m)(^|\s)#.*|\\\r?\n|--hash[= ]\S+", "", content.decode("utf-8-sig", errors="replace"))
    return [line.strip() for line in text.splitlines() if line.strip()]


@dataclasses.dataclass
class Installation:
    pkgs: list[str] | None = None
    _: dataclasses.KW_ONLY
    requirements: list[str] | None = None
    editable: list[str] | None = None
    bin_env: str | None = None
    user: str | None = None
    cwd: str | None = None
    env_vars: Variables = None
    index_url: str | None = None
    extra_index_url: list[str] | None = None
    find_links: list[str] | None = None
    proxy: str | None = None
    no_index: bool = False
    trusted_host: list[str] | None = None
    cert: str | None = None
    timeout: float | None = None
    upgrade: bool = False
    force_reinstall: bool = False
    ignore_installed: bool = False
    no_deps: bool = False
    pre_releases: bool = False
    no_binary: list[str] | None = None
    target: str | None = None
    source: str | None = None
    exists_action: str | None = None
    no_cache_dir: bool = False
    cache_dir: str | None = None
    log: str | None = None
    extra_args: list[str | dict[str, str]] | None = None

    def check(self, context: Context) -> None:
        require_values(bin_env=self.bin_env, target=self.target)  # a blank one would stand for Trona's own Python
        for package in (*(self.pkgs or ()), *(self.editable or ())):
            require_values(package=package)
            if re.search(r"\s--?[a-zA-Z]", package):
                raise TronaError("A package's name must not hold options. Give them as extra_args.")
        for text in (*(self.pkgs or ()), *(self.editable or ()), *" ".join(self._variables().values()).split()):
            split_login(context, text)

    def pip(self, context: Context) -> Pip:
        return Pip(context, self.bin_env, self.user, self.env_vars, self.cwd)

    def asked_for(self, context: Context) -> list[str]:
        files = (Source(self._located(url)).content(context).read() for url in self.requirements or ())
        return [*(self.pkgs or ()), *(line for file in files for line in lines_of(file)), *self._editable()]

    def installed(self, pip: Pip) -> dict[str, str]:
        return pip.installed(self.target and self._located(self.target))

    def run(self, context: Context, pip: Pip) -> str:
        """Install, and give what went wrong although pip succeeded."""
        if not self.target:
            return self._install(context, pip)
        target, scratch = self._located(self.target), pip.programs.output("mktemp", "-d").removesuffix("\n")
        try:
            fault = self._install(context, pip, f"--target={scratch}")
            exchange(pip.programs, scratch, target, self._chooser(context, packages_in(scratch), versions_in(target)))
        finally:
            pip.programs.output("rm", "--recursive", "--force", "--", scratch)
        return fault

    def _install(self, context: Context, pip: Pip, *options: str) -> str:
        """The packages go in a private file, and the URLs in variables, since either may hold a password."""
        files, paths = {"packages.txt": "\n".join([*(self.pkgs or ()), *self._editable()]).encode()}, ["packages.txt"]
        for url in map(self._located, self.requirements or ()):
            paths.append(_copy_of(context, url, files) if url.startswith(SCHEME) else url)
        variables = self._variables() | _without_git_logins(context, files)
        with pip.programs.lent(files | {"log": b""}) as folder:
            listed = [f"--requirement={path if '://' in path else os.path.join(folder, path)}" for path in paths]
            log = Path(self._located(self.log) if self.log else f"{folder}/log")
            start = log.stat().st_size if log.is_file() else 0
            logging = flags({"--log": log if self.log or self.upgrade else None})
            pip.run("install", *self._options(), *options, *logging, *listed, **variables)
            # If no index answers, pip takes the installed version for the newest, and says so only in its log.
            logged = log.read_bytes()[start:].decode(errors="replace") if self.upgrade and log.is_file() else ""
        return _unread_source(logged)

    def _chooser(self, context: Context, staged: list[Package], present: dict[str, str]) -> Callable[[Package], bool]:
        """Which staged packages the target needs. As in an environment, a version that is good enough stays."""
        asked = self.asked_for(context)
        demands = [text.partition(";")[0] for text in (*asked, *(text for one in staged for text in one.requires))]
        unmet = {name_among(text, present) for text in demands if is_met(text, present) is False}
        # Further files of requirements or constraints may ask for any version.
        follows_pip = any(
            re.match("-[rcU]|--(requirement|constraint|upgrade)", one) for one in (*asked, *self._options())
        )

        def is_needed(package: Package) -> bool:
            name = name_among(package.name, present)
            if not name or self.force_reinstall or self.ignore_installed or package.is_from_url:
                return True
            return present[name] != package.version and (follows_pip or name in unmet)

        return is_needed

    def _located(self, url: str) -> str:
        return url if "://" in url else os.path.join(self.cwd or "/", url)

    def _editable(self) -> list[str]:
        return [f"-e {each}" for each in self.editable or ()]

    def _variables(self) -> dict[str, str]:
        variables = {"PIP_INDEX_URL": self.index_url, "PIP_PROXY": self.proxy}
        variables |= {"PIP_EXTRA_INDEX_URL": " ".join(self.extra_index_url or ())}
        variables |= {"PIP_FIND_LINKS": " ".join(self.find_links or ())}
        return {name: value for name, value in variables.items() if value}

    def _options(self) -> Iterator[str]:
        same = "no_index cert timeout upgrade force_reinstall ignore_installed no_deps exists_action"
        same += " no_cache_dir cache_dir"
        values: dict[str, Any] = {f"--{key.replace('_', '-')}": getattr(self, key) for key in same.split()}
        values |= {
            "--pre": self.pre_releases,
            "--src": self.source,
            "--no-binary": ",".join(self.no_binary or ()) or None,
        }
        yield from flags(values)
        yield from (f"--trusted-host={host}" for host in self.trusted_host or ())
        for extra in self.extra_args or ():
            yield from [extra] if isinstance(extra, str) else (word for pair in extra.items() for word in pair)


def _unread_source(log: str) -> str:
    """An index answers 404 for a package that it lacks. One kept in a bucket answers 403, and another then has it."""
    lacking = ("404", "403") if "Found link" in log else ("404",)
    faults = (found[0] for found in _UNREAD.finditer(log) if found[1] not in lacking)
    return next((f"pip could not look for newer versions. {fault}" for fault in faults), "")


def packages_listed_in(context: Context, url: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """The packages of a requirements file, and of those that it includes."""
    for line in lines_of(Source(url).content(context).read()):
        if included := _REQUIRED.fullmatch(line):
            if (other := _beside(url, included[1])) not in parents:
                yield from packages_listed_in(context, other, (*parents, url))
        elif not line.startswith("-") or line.startswith(("-e", "--editable")):
            yield line


def _beside(url: str, name: str) -> str:
    if "://" in name or name.startswith("/"):
        return name
    scheme, slashes, rest = url.rpartition("://")
    path, mark, query = rest.partition("?")
    return scheme + slashes + posixpath.normpath(posixpath.join(posixpath.dirname(path), name)) + mark + query


def _copy_of(context: Context, url: str, files: dict[str, bytes]) -> str:
    """Add a requirements file of the tree to `files`, with those that it includes, and give its name there."""
    tree, name = context.files.locate(url, context.saltenv)
    if (path := f"{tree.saltenv}/{name}") not in files:
        files[path] = Source(url).content(context).read()
        for included in _INCLUDE.findall(files[path].decode(errors="replace")):
            _copy_of(
                context, f"{SCHEME}{posixpath.join(posixpath.dirname(name), included)}?saltenv={tree.saltenv}", files
            )
    return path


def _without_git_logins(context: Context, files: dict[str, bytes]) -> dict[str, str]:
    """Move them from the files to variables: pip would put them in git's arguments, and in an editable clone."""
    logins = {}

    def take(found: re.Match[bytes]) -> bytes:
        url, login = split_login(context, os.fsdecode(found[0]))
        logins[url] = user_and_password(login)
        return os.fsencode(url)

    files |= {name: _GIT_LOGIN.sub(take, content) for name, content in files.items()}
    return login_variables(logins)
