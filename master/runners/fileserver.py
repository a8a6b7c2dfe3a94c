"""What the master serves as salt://."""

import fnmatch
import re
from collections.abc import Callable, Iterable
from typing import Literal

from ...common.errors import UsageError
from ...common.trees.manifest import EMPTY, Manifest
from ..context import RunnerContext

_Names = list[str] | dict[str, list[str]]


def envs(context: RunnerContext) -> list[str]:
    """The names of the environments."""
    return sorted(context.daemon.call("environments")["environments"])


def file_list(context: RunnerContext, saltenv: str = "base", path: str = "", regex: bool = False) -> _Names:
    """The files of an environment, or a map of them for each environment that a pattern matches.

    `saltenv` and `path` are globs. With regex=True they are regular expressions, which match from the start.

    trona-run fileserver.file_list saltenv='*' path='nginx/*.sls'
    """
    return _listing(context, saltenv, path, regex, lambda manifest: manifest.files)


def dir_list(context: RunnerContext, saltenv: str = "base", path: str = "", regex: bool = False) -> _Names:
    """The folders, chosen as in file_list."""
    return _listing(context, saltenv, path, regex, lambda manifest: manifest.folders)


def update(context: RunnerContext, backend: Literal["roots", "git", "gitfs"] | None = None) -> bool:
    """Fetch every git remote now, and wait for that. The file roots never need it."""
    if backend != "roots":
        context.daemon.call("update_files")
    return True


def _listing(
    context: RunnerContext, saltenv: str, path: str, regex: bool, names_in: Callable[[Manifest], Iterable[str]]
) -> _Names:
    wanted_environment, wanted_path = _pattern(saltenv, regex), _pattern(path, regex)

    def listed(environment: str) -> list[str]:
        manifest = EMPTY.updated(context.daemon.call("manifest", {"saltenv": environment}))
        return sorted(filter(wanted_path.match, names_in(manifest)))

    if re.fullmatch(r"[\w./-]+", saltenv):
        return listed(saltenv)
    return {environment: listed(environment) for environment in envs(context) if wanted_environment.match(environment)}


def _pattern(text: str, regex: bool) -> re.Pattern[str]:
    try:
        return re.compile(text if regex else fnmatch.translate(text or "*"))
    except re.error as error:
        raise UsageError(f"'{text}' is not a regular expression: {error}.") from None
