"""Ubuntu's personal package archives. Its own add-apt-repository knows their keys, and each release's file format."""

import re

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import NotYetError, Plan
from .. import tools
from ..root import HOST
from .repositories import apt_texts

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
    return Plan("") if _is_in_force(context, archive) else _change(archive)


def removal(context: Context, archive: str) -> Plan:
    return _change(archive, "--remove") if _is_in_force(context, archive) else Plan("")


def _change(archive: str, *flags: str) -> Plan:
    if not HOST.which(_PROGRAM):
        raise NotYetError(f"A PPA needs {_PROGRAM}. Install the package software-properties-common.")
    return tools.command_step({"repo": f"ppa:{archive}"}, _PROGRAM, "--yes", "--no-update", *flags, f"ppa:{archive}")


def _is_in_force(context: Context, archive: str) -> bool:
    line = rf"(?im)^[ \t]*(deb\s|URIs:)[^#\n]*//ppa\.launchpad(content)?\.net/{re.escape(archive)}/ubuntu\b"
    stanzas = (stanza for text in apt_texts(context) for stanza in re.split(r"\n[ \t]*\n", text))
    return any(re.search(line, stanza) and not re.search(r"(?im)^Enabled:\s*no", stanza) for stanza in stanzas)
