"""A git repository on this host, and the remote that it comes from."""

import dataclasses
import os
import re
import shlex
import urllib.parse
from typing import NamedTuple

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import NotYetError
from ..commands import Finished
from ..files.logins import split_login
from ..files.paths import absolute
from ..files.sources import Source
from ..foresight import look
from ..tools import checked, failure
from .programs import Programs, require_values

COMMIT = re.compile(r"[0-9a-f]{4,64}")
# A hook that calls trona-call has these set, and they outrank `git -C`.
_PLACE_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_CONFIG"),
    *("GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_PREFIX"),
)
_HELPER = '!f() {{ printf "username=%s\\npassword=%s\\n" "$TRONA_GIT_USER{0}" "$TRONA_GIT_PASSWORD{0}"; }}; f'


class Repository:
    def __init__(self, context: Context, path: str, user: str | None) -> None:
        self.context, self.path = context, absolute(path)
        self.programs = Programs(context, user, {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"})
        for name in _PLACE_VARIABLES:
            self.programs.env.pop(name, None)
        if self.exists:  # if its .git is damaged, git would go on to a repository further up
            self.programs.env["GIT_CEILING_DIRECTORIES"] = os.path.dirname(os.path.realpath(self.path))

    @property
    def exists(self) -> bool:
        """By its files, so that one which git refuses to open is never taken for a folder to replace."""
        marks = ([".git"], ["HEAD", "objects", "refs"])
        return any(all(look(self.context, f"{self.path}/{name}") for name in names) for names in marks)

    def ask(self, *words: str, stdin: str | None = None) -> Finished:
        return self.programs.ask("git", "-C", self.path, *words, stdin=stdin)

    def run(self, *words: str) -> str:
        return checked(f"git {words[0]}", self.ask(*words)).rstrip("\n")

    def find(self, *words: str) -> str | None:
        """For a question, to which git says no with the status 1."""
        finished = self.ask(*words)
        return None if finished.retcode == 1 else checked(f"git {words[0]}", finished).rstrip("\n")

    def commit(self, rev: str) -> str | None:
        return self.find("rev-parse", "--quiet", "--verify", f"{rev}^{{commit}}")

    def branch(self) -> str | None:
        return (self.find("symbolic-ref", "--quiet", "HEAD") or "").removeprefix("refs/heads/") or None

    def refs(self) -> dict[str, str]:
        return _by_ref(self.run("for-each-ref", "--format=%(objectname)%09%(refname)"))

    def delete_refs(self, refs: list[str]) -> None:
        if orders := "".join(f"delete {ref}\0\0" for ref in refs):
            checked("git update-ref", self.ask("update-ref", "--no-deref", "--stdin", "-z", stdin=orders))

    def is_edited(self) -> bool:
        return bool(self.run("status", "--porcelain", "--untracked-files=no", "--ignore-submodules"))

    def has_stale_submodules(self) -> bool:
        return bool(re.search(r"(?m)^[-+]", self.run("submodule", "status", "--recursive")))

    def require_held_head(self) -> None:
        if not self.branch() and not self.run("for-each-ref", "--count=1", "--contains=HEAD"):
            raise TronaError(f"{self.path} is at a commit that no branch or tag holds. Set force_checkout to leave it.")

    def check_out(self, *words: str, force: bool) -> None:
        self.run("checkout", "--force" if force else "--no-overwrite-ignore", *words, "--")

    def config(self, scope: str, key_regex: str, value_regex: str | None = None) -> dict[str, list[str]]:
        listed = self._settings(scope, "--get-regexp", "--", key_regex, *filter(None, [value_regex]))
        values: dict[str, list[str]] = {}
        for key, _, value in (entry.partition("\n") for entry in listed):
            values.setdefault(key, []).append(value)
        return values

    def values(self, scope: str, key: str) -> list[str]:
        return self._settings(scope, "--get-all", "--", key)

    def _settings(self, scope: str, *words: str) -> list[str]:
        """git ends with the status 1 for a missing key, but also for a bad key and a file that it cannot read."""
        finished = self.ask("config", scope, "--null", *words)
        is_missing = finished.retcode == 1 and not finished.stderr
        return [] if is_missing else checked("git config", finished).split("\0")[:-1]


def configured(context: Context, repo: str | None, user: str | None, is_global: bool) -> tuple[Repository, str]:
    """Where to run `git config`, and the option that names its file."""
    if not is_global and not repo:
        raise TronaError("Name a repository, or set global: True.")
    repository = Repository(context, repo if repo and not is_global else "/", user)
    if not is_global and not repository.exists:
        raise NotYetError(f"{repo} is not a git repository.")
    return repository, "--global" if is_global else "--local"


def login_variables(logins: dict[str, tuple[str, str]]) -> dict[str, str]:
    """The environment in which git knows the user and password for each URL, and stores neither.

    A login also serves the rest of its site, for submodules. One on another host is not told.
    """
    settings, variables = ["credential.helper="], dict[str, str]()
    for number, (url, (user, password)) in enumerate(logins.items()):
        variables |= {f"TRONA_GIT_USER{number}": user, f"TRONA_GIT_PASSWORD{number}": password}
        place = url.replace("'", "%27").replace("=", "%3D")  # either would end the setting's name
        site = "/".join(place.split("/")[:3])
        settings.insert(1, f"credential.{place}.helper={_HELPER.format(number)}")  # the first that answers wins
        settings.append(f"credential.{site}.helper={_HELPER.format(number)}")
    # This is how `git -c` reaches its children. GIT_CONFIG_COUNT would need git 2.31.
    quoted = " ".join(f"'{setting}'" for setting in settings)
    return variables | {"GIT_CONFIG_PARAMETERS": quoted} if logins else {}


def user_and_password(login: str) -> tuple[str, str]:
    user, _, password = map(urllib.parse.unquote, login.partition(":"))
    return user, password


class Revision(NamedTuple):
    commit: str | None  # None in an empty repository; short if the user gave it so
    ref: str = ""  # the remote's branch or tag, in full

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None


@dataclasses.dataclass
class Remote:
    """The arguments of every state that clones."""

    name: str
    target: str
    _: dataclasses.KW_ONLY
    user: str | None = None
    identity: list[str] | None = None
    https_user: str | None = None
    https_pass: str | None = None

    def url(self, context: Context) -> str:
        """Without a login, so that it is fit for arguments, results and the repository's config."""
        require_values(name=self.name)
        if self.https_user and self.name.startswith("http://"):
            raise TronaError("https_user would travel in clear over http://. Use https://.")
        context.secrets.add(self.https_pass or "")
        return split_login(context, self.name)[0]

    def reach(self, repository: Repository, *words: str, cwd: str = "") -> str:
        """Run a command that talks to the remote."""
        context = repository.context
        user, password = user_and_password(split_login(context, self.name)[1])
        login = (self.https_user or user, self.https_pass or password)
        variables = login_variables({self.url(context): login} if login[0] else {})
        sources = [Source(each) for each in self.identity or ()]
        keys = {
            str(index): source.content(context).read() for index, source in enumerate(sources) if "://" in source.url
        }
        with repository.programs.lent(keys) as folder:
            if paths := [f"{folder}/{index}" if str(index) in keys else each.url for index, each in enumerate(sources)]:
                ssh = shlex.join(["-oIdentitiesOnly=yes", "-oBatchMode=yes", *(f"-i{path}" for path in paths)])
                variables["GIT_SSH_COMMAND"] = f"{repository.programs.env.get('GIT_SSH_COMMAND', 'ssh')} {ssh}"
            finished = repository.programs.ask("git", "-C", cwd or repository.path, *words, env=variables)
        if finished.retcode:
            hint = "\nSet force_fetch to take the remote's new history." * ("non-fast-forward" in finished.stderr)
            raise NotYetError(f"{failure(f'git {words[0]}', finished)}{hint}")
        return finished.stdout

    def refs(self, repository: Repository) -> dict[str, str]:
        """The commit of each ref. `->HEAD` gives the ref that HEAD stands for."""
        cwd = repository.path if repository.exists and os.path.isdir(repository.path) else "/"  # for its config
        listed = self.reach(repository, "ls-remote", "--symref", "--", self.url(repository.context), cwd=cwd)
        return _by_ref(re.sub(r"(?m)^ref: ([^\t]+)\t", r"\1\t->", listed))


def resolve(refs: dict[str, str], rev: str) -> Revision:
    if rev == "HEAD":
        return Revision(refs.get("HEAD"), refs.get("->HEAD", ""))
    for ref in (f"refs/heads/{rev}", f"refs/tags/{rev}", rev):
        if ref in refs:
            return Revision(refs.get(f"{ref}^{{}}", refs[ref]), ref)
    if not COMMIT.fullmatch(rev.lower()):
        raise TronaError(f"The remote repository has no branch or tag '{rev}'.")
    return Revision(rev.lower())


def _by_ref(listing: str) -> dict[str, str]:
    """A ref's name may hold any of Unicode's spaces and line separators."""
    return {ref: value for value, _, ref in (line.partition("\t") for line in listing.split("\n")) if ref}
