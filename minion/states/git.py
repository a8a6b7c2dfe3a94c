"""Keep git repositories, and git's settings."""

import dataclasses
import re
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, state
from ..host.edit_locks import edit_lock
from ..host.files.paths import absolute
from ..host.software.checkouts import Checkout, Latest, emptying
from ..host.software.git import Remote, Repository, configured
from ..host.software.programs import require_values
from ..host.tools import flags

_LACKS = "password output_encoding"


def _check(context: Context, given: dict[str, Any]) -> None:
    absolute(given["target"])
    Remote(**{key: given[key] for key in ("name", "target", "https_user", "https_pass") if key in given}).url(context)
    require_values(rev=given.get("rev", "HEAD") or "", remote=given.get("remote"), branch=given.get("branch") or None)
    if (given.get("bare") or given.get("mirror")) and given.get("rev", "HEAD") != "HEAD":
        raise TronaError("A bare repository or a mirror has no checkout, so it takes no rev.")


@dataclasses.dataclass
class _Latest(Latest):
    # So that `- rev:` with nothing after it reaches the check, and is not taken for the remote's HEAD.
    rev: str | None = "HEAD"  # type: ignore[assignment]


@state(lacks=f"{_LACKS} refspec_branch refspec_tag", check=_check)
@takes_fields_of(_Latest)
def latest(context: Context, wanted: _Latest) -> Plan:
    """Keep `target` a clone of `name`, at `rev`. Only the force options let it discard local work."""
    wanted.branch = wanted.branch or None
    return Checkout(context, wanted).plan()


@dataclasses.dataclass
class _Detached(Remote):
    rev: str
    remote: str = "origin"
    force_clone: bool = False
    force_checkout: bool = False
    fetch_remote: bool = True
    hard_reset: bool = False
    submodules: bool = False


@state(lacks=_LACKS, check=_check)
@takes_fields_of(_Detached)
def detached(context: Context, given: _Detached) -> Plan:
    """Keep `target` a clone of `name`, with its HEAD detached at `rev`."""
    shared = {key: value for key, value in vars(given).items() if key not in ("fetch_remote", "hard_reset")}
    wanted = Latest(**shared, force_fetch=True, force_reset="remote-changes" if given.hard_reset else False)
    return Checkout(context, wanted, is_detached=True, asks_remote=given.fetch_remote).plan()


@dataclasses.dataclass
class _Cloned(Remote):
    branch: str | None = None


@state(lacks=_LACKS, check=_check)
@takes_fields_of(_Cloned)
def cloned(context: Context, wanted: _Cloned) -> Plan:
    """Have a clone of `name` at `target`, on `branch`. It is never updated."""
    git, url, branch = Repository(context, wanted.target, wanted.user), wanted.url(context), wanted.branch
    if not git.exists:
        emptying(git, False, "force_clone of git.latest")

        def clone() -> None:
            wanted.reach(git, "clone", *flags({"--branch": branch or None}), "--", url, git.path, cwd="/")

        changes = {"new": f"{url} => {git.path}"}
        return Plan(f"{url} would be cloned", changes, clone, f"{url} cloned to {git.path}", opaque=True)
    if not branch or branch == (old := git.branch()):
        return Plan(f"Repository already exists at {git.path}")
    if not old and git.commit(f"refs/tags/{branch}") == git.commit("HEAD"):
        return Plan(f"Repository already exists at {git.path}, at the tag {branch}")
    git.require_held_head()
    return Plan(
        f"Branch would be changed to '{branch}'",
        {"branch": {"old": old, "new": branch}},
        lambda: git.check_out(branch, force=False),
        f"Branch changed to '{branch}'",
        opaque=True,
    )


@state(lacks=_LACKS)
def present(
    context: Context,
    name: str,
    force: bool = False,
    bare: bool = True,
    template: str | None = None,
    separate_git_dir: str | None = None,
    shared: bool | str | None = None,
    user: str | None = None,
) -> Plan:
    """Have a repository, which is bare unless told otherwise. `force` empties a folder that holds something else."""
    git = Repository(context, name, user)
    if git.exists:
        return Plan(f"Repository {name} exists")
    empty = emptying(git, force, "force")
    options = flags(
        {"--bare": bare, "--template": template, "--separate-git-dir": separate_git_dir, "--shared": shared}
    )

    def create() -> None:
        if empty:
            empty()
        git.programs.output("git", "init", *options, "--", git.path)

    changes = {"new": name} | ({"forced init": True} if empty else {})
    return Plan(f"Repository {name} would be created", changes, create, f"Repository {name} created", opaque=True)


def _config_values(value: str | None, multivar: str | list[str] | None) -> list[str]:
    if (value is None) == (multivar is None):
        raise TronaError("Give either value or multivar.")
    return multivar.split(",") if isinstance(multivar, str) else [str(value)] if multivar is None else multivar


def _config_entry(name: str, repo: str | None, user: str | None, is_global: bool) -> str:
    """In a key, only the part between the first dot and the last tells capitals from small letters."""
    key = re.sub(r"^[^.]*|[^.]*$", lambda part: part[0].lower(), name)
    return f"the git setting {key} " + (f"of {user or 'the minion'}" if is_global else f"in {absolute(repo or '')}")


def _config_claims(given: dict[str, Any]) -> dict[str, object]:
    entry = _config_entry(
        given["name"], given["repo"], given["user"], given.get("global_", given.get("is_global", False))
    )
    return {entry: _config_values(given["value"], given.get("multivar"))}


@state(lacks=_LACKS, claims=_config_claims)
def config_set(
    context: Context,
    name: str,
    value: str | None = None,
    multivar: str | list[str] | None = None,
    repo: str | None = None,
    user: str | None = None,
    global_: bool = False,
) -> Plan:
    """Give a key one `value`, or all those of `multivar`, in a repository or in the user's global config."""
    wanted, (git, scope) = _config_values(value, multivar), configured(context, repo, user, global_)
    fact = "git", _config_entry(name, repo, user, global_)
    if (old := context.foreseen[fact] if fact in context.foreseen else git.values(scope, name)) == wanted:
        return Plan(f"{name} is already set")

    def write() -> None:
        with edit_lock(context, git.path):  # git's own lock would fail the later of two jobs
            for index, each in enumerate(wanted):
                git.run("config", scope, "--add" if index else "--replace-all", "--", name, each)
            if not wanted:
                git.run("config", scope, "--unset-all", "--", name)

    changes = {name: {"old": old or None, "new": wanted}}
    return Plan(f"{name} would be set", changes, write, f"{name} was set", {fact: wanted})


def _check_unset(_: Context, given: dict[str, Any]) -> None:
    if not given.get("value_regex", "."):
        raise TronaError("'value_regex' is blank, which would match every value. Leave it out if that is meant.")


@state(lacks=_LACKS, check=_check_unset)
def config_unset(
    context: Context,
    name: str,
    value_regex: str | None = None,
    repo: str | None = None,
    user: str | None = None,
    global_: bool = False,
    all_: bool = False,
) -> Plan:
    """Remove the keys that the regular expression `name` matches whole. One with several values needs `all`."""
    git, scope = configured(context, repo, user, global_)
    if not (found := git.config(scope, f"^({name})$", value_regex)):
        return Plan("No matching keys are set")
    if not all_ and (several := [key for key, values in found.items() if len(values) > 1]):
        raise TronaError(f"{several[0]} has several values. Set all: True, or choose one with value_regex.")

    def remove() -> None:
        with edit_lock(context, git.path):
            for key in found:
                git.run("config", scope, "--unset-all", "--", key, *filter(None, [value_regex]))

    provides = {} if value_regex else {("git", _config_entry(key, repo, user, global_)): list[str]() for key in found}
    return Plan(f"{len(found)} key(s) would be unset", dict(found), remove, f"{len(found)} key(s) were unset", provides)


@state(claims=_config_claims, renamed={"global": "is_global"})
def config(
    context: Context, name: str, value: str, repo: str | None = None, user: str | None = None, is_global: bool = False
) -> Plan:
    """The old spelling of git.config_set."""
    return config_set(context, name, value, None, repo, user, is_global)
