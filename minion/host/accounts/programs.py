"""The system's own programs change accounts, since they hold the locks and flush the caches."""

from ....common.errors import TronaError
from ....common.states.plan import NotYetError
from .. import commands
from ..root import HOST, SYSTEM_FOLDERS

_ENVIRONMENT = {"PATH": ":".join(SYSTEM_FOLDERS), "LC_ALL": "C"}


def locate(program: str) -> str:
    if not (path := HOST.which(program)):
        raise NotYetError(f"The program {program} is missing. Install its package.")
    return path


def run(program: str, *arguments: str, stdin: str | None = None, harmless: str | None = None) -> str:
    """What it prints. A failure raises, unless its message has the text `harmless`."""
    finished = commands.run([locate(program), *arguments], env=_ENVIRONMENT, cwd="/", stdin=stdin)
    if finished.retcode and not (harmless and harmless in finished.stderr):
        raise TronaError(f"{program} failed with exit code {finished.retcode}: {finished.stderr.strip()}")
    return finished.stdout


def flags(values: dict[str, object]) -> list[str]:
    """True gives a flag alone; None and False leave it out."""
    given = {flag: value for flag, value in values.items() if value is not None and value is not False}
    return [flag if value is True else f"{flag}={value}" for flag, value in given.items()]
