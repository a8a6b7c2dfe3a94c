"""Read and update git repositories. `cwd` is the repository, and `opts` are further options for git."""

import shlex

from ...common.errors import TronaError
from ...common.functions.context import Context
from ..host.software.git import Remote, Repository, configured
from ..host.software.programs import require_values
from ..host.tools import output_of


def version() -> str:
    """The version of git."""
    return output_of("git", "--version").split()[2]


def revision(context: Context, cwd: str, rev: str = "HEAD", short: bool = False, user: str | None = None) -> str:
    """The hash that a revision stands for."""
    return _run(context, cwd, user, "rev-parse --verify", "--short" * short, rev)


def current_branch(context: Context, cwd: str, user: str | None = None) -> str:
    """The branch that is checked out, or `HEAD` if there is none."""
    return Repository(context, cwd, user).branch() or "HEAD"


def config_get(
    context: Context, key: str, cwd: str | None = None, user: str | None = None, all_: bool = False
) -> str | list[str] | None:
    """A key's last value, or all of them. Without `cwd`, it is read from the user's global config."""
    git, scope = configured(context, cwd, user, cwd is None)
    values = git.values(scope, key)
    return None if not values else values if all_ else values[-1]


def fetch(
    context: Context,
    cwd: str,
    remote: str | None = None,
    force: bool = False,
    opts: str = "",
    user: str | None = None,
    identity: list[str] | None = None,
) -> bool:
    """Fetch from a remote."""
    require_values(remote=remote or None)
    words = [*_words(opts), *["--force"] * force, *filter(None, [remote])]
    Remote("", cwd, identity=identity).reach(Repository(context, cwd, user), "fetch", *words)
    return True


def checkout(
    context: Context, cwd: str, rev: str | None = None, force: bool = False, opts: str = "", user: str | None = None
) -> str:
    """Check out a revision."""
    if rev is None and not opts:  # with `force`, git would discard every uncommitted change
        raise TronaError("Give a rev, or opts such as '-b NAME'.")
    return _run(context, cwd, user, "checkout" + " --force" * force, opts, rev)


def rebase(context: Context, cwd: str, rev: str = "master", opts: str = "", user: str | None = None) -> str:
    """Rebase the current branch on a revision."""
    return _run(context, cwd, user, "rebase", opts, rev)


def reset(context: Context, cwd: str, opts: str = "", user: str | None = None) -> str:
    """Run `git reset`."""
    return _run(context, cwd, user, "reset", opts, None)


def _run(context: Context, cwd: str, user: str | None, command: str, opts: str, rev: str | None) -> str:
    require_values(rev=rev)
    return Repository(context, cwd, user).run(*command.split(), *_words(opts), *filter(None, [rev]))


def _words(opts: str) -> list[str]:
    try:
        return shlex.split(opts)
    except ValueError as error:
        raise TronaError(f"'opts' cannot be split into words: {error}.") from None
