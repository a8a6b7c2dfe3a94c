"""Keep git repositories, and git's settings."""

import dataclasses
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.states.plan import Plan, state
from ..host.files.paths import absolute
from ..host.software.checkouts import Checkout, Latest, emptying
from ..host.software.git import Remote, Repository, configured
from ..host.software.programs import require_values
from ..host.tools import flags

_LACKS = "password output_encoding"


def _check(context: Context, given: dict[str, Any]) -> None:
    absolute(given["target"])
    Remote(**{key: given[key] for key in ("name", "target", "https_user", "https_pass") if key in given}).url(context)
    require_values(**{key: given.get(key) for key in ("rev", "branch", "remote")})
    if (given.get("bare") or given.get("mirror")) and given.get("rev", "HEAD") != "HEAD":
        raise TronaError("A bare repository or a mirror has no checkout, so it takes no rev.")


@state(lacks=f"{_LACKS} refspec_branch refspec_tag", check=_check)
@takes_fields_of(Latest)
def latest(context: Context, wanted: Latest) -> Plan:
    """Keep `target` a clone of `name`, at `rev`. Only the force options let it discard local work."""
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
            wanted.reach(git, "clone", *flags({"--branch": branch}), "--", url, git.path, cwd="/")

        changes = {"new": f"{url} => {git.path}"}
        return Plan(f"{url} would be cloned", changes, clone, f"{url} cloned to {git.path}", opaque=True)
    if not branch or branch == (old := git.branch()):
        return Plan(f"Repository already exists at {git.path}")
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


@state(lacks=_LACKS)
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
    if (value is None) == (multivar is None):
        raise TronaError("Give either value or multivar.")
    wanted = multivar.split(",") if isinstance(multivar, str) else [str(value)] if multivar is None else multivar
    git, scope = configured(context, repo, user, global_)
    if (old := git.values(scope, name)) == wanted:
        return Plan(f"{name} is already set")

    def write() -> None:
        for index, each in enumerate(wanted):
            git.run("config", scope, "--add" if index else "--replace-all", "--", name, each)
        if not wanted:
            git.run("config", scope, "--unset-all", "--", name)

    return Plan(f"{name} would be set", {name: {"old": old or None, "new": wanted}}, write, f"{name} was set")


@state(lacks=_LACKS)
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
    if not (found := git.config(scope, f"^{name.lstrip('^').rstrip('$')}$", value_regex)):
        return Plan("No matching keys are set")
    if not all_ and (several := [key for key, values in found.items() if len(values) > 1]):
        raise TronaError(f"{several[0]} has several values. Set all: True, or choose one with value_regex.")

    def remove() -> None:
        for key in found:
            git.run("config", scope, "--unset-all", "--", key, *filter(None, [value_regex]))

    return Plan(f"{len(found)} key(s) would be unset", dict(found), remove, f"{len(found)} key(s) were unset")


def config(
    context: Context, name: str, value: str, repo: str | None = None, user: str | None = None, is_global: bool = False
) -> Plan:
    """The old spelling of git.config_set."""
    return config_set(context, name, value, None, repo, user, is_global)
