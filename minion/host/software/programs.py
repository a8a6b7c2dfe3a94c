"""Running a program for a state's `user`, and handing it what must not stand in its arguments."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.rendering.blanks import is_shared_folder
from ....common.states.plan import NotYetError
from ..commands import Account, Finished, run
from ..files.paths import absolute, is_vital
from ..tools import checked

Variables = dict[str, str] | list[dict[str, str]] | None


class Programs:
    def __init__(self, context: Context, user: str | None, variables: Variables = None, cwd: str | None = None) -> None:
        user = user or context.runas
        try:
            self._account = Account.named(user, None) if user else None
        except TronaError as error:
            raise NotYetError(str(error), ("user", str(user))) from None
        self._cwd = cwd or "/"
        self.env = (self._account.login_environment() if self._account else dict(os.environ)) | {"LC_ALL": "C.UTF-8"}
        for given in variables if isinstance(variables, list) else [variables or {}]:
            self.env |= given

    def has(self, program: str) -> bool:
        return shutil.which(program, path=self.env.get("PATH")) is not None

    def ask(self, *argv: str, stdin: str | None = None, env: Mapping[str, str] | None = None) -> Finished:
        if not self.has(argv[0]):
            raise NotYetError(f"The program {argv[0]} is missing. Install its package.")
        return run(argv, env={**self.env, **(env or {})}, cwd=self._cwd, account=self._account, stdin=stdin)

    def output(self, *argv: str) -> str:
        return checked(os.path.basename(argv[0]), self.ask(*argv))

    @contextlib.contextmanager
    def lent(self, files: Mapping[str, bytes]) -> Iterator[str]:
        """A folder with these files, which only the user can read. The folders stay ours, so no link gets in."""
        with tempfile.TemporaryDirectory(prefix="trona-") as folder:
            for name, content in files.items():
                (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
                path.touch(0o600)
                path.write_bytes(content)
                if self._account:
                    os.chown(path, self._account.user.pw_uid, -1)
            for below, _, _ in os.walk(folder):
                os.chmod(below, 0o711)
            yield folder


def own_folder(name: str) -> str:
    """Check a folder that is to be emptied or taken over. A blank variable in its path leaves the one above it."""
    path = absolute(name)
    if any(is_shared_folder(each) or is_vital(each) for each in (path, os.path.realpath(path))):
        raise TronaError(f"{path} is one of the system's own folders. Name a folder inside it.")
    return path


def require_values(**values: str | None) -> None:
    """For text that goes to a program, or into a file of lines, and must be read there as one value."""
    for key, value in values.items():
        if value is not None and not value.strip():
            raise TronaError(f"'{key}' is blank.")
        if value and re.search(r"^\s*-|[\0\r\n]", value):
            raise TronaError(f"'{key}' must not begin with '-' or hold a line break.")
