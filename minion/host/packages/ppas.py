"""Ubuntu's personal package archives. Its own add-apt-repository knows their keys, and each release's file format."""

import re

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import NotYetError, Plan
from .. import tools
from ..root import HOST
from .apt_repositories import in_force
from .apt_sources import Source

_PROGRAM = "add-apt-repository"
_SYSTEMS = ("Ubuntu", "Mint", "neon")


def named(context: Context, name: str, ppa: str | None) -> str | None:
    """The OWNER/NAME that a state means. Other systems pass over `ppa` if `name` is a source."""
    if not (given := ppa or (name.startswith("ppa:") and name)):
        return None
    if context.grains.get("os") not in _SYSTEMS:
        if name.startswith(("deb ", "deb-src ")):
            return None
        raise TronaError("a PPA is for Ubuntu. On this system, give the source's line as `name`, with its key.")
    if not (match := re.fullmatch(r"(?:ppa:)?(\w[\w.+-]*)/(?:ubuntu/)?(\w[\w.+-]*)", given, re.ASCII)):
        raise TronaError(f"{given!r} is not a PPA. Write OWNER/NAME.")
    return f"{match[1]}/{match[2]}"


def addition(context: Context, archive: str) -> Plan:
    return Plan("") if sources_of(context, archive) else _change(archive)


def removal(context: Context, archive: str) -> Plan:
    return _change(archive, "--remove") if sources_of(context, archive) else Plan("")


def sources_of(context: Context, archive: str) -> list[Source]:
    place = re.compile(rf"ppa\.launchpad(content)?\.net/{re.escape(archive)}/ubuntu", re.IGNORECASE)
    return in_force(context, lambda source: place.fullmatch(source.release[0]))


def _change(archive: str, *flags: str) -> Plan:
    if not HOST.which(_PROGRAM):
        raise NotYetError(f"A PPA needs {_PROGRAM}. Install the package software-properties-common.")
    return tools.command_step({"repo": f"ppa:{archive}"}, _PROGRAM, "--yes", "--no-update", *flags, f"ppa:{archive}")
