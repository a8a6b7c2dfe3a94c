"""The host's time zone and locales. Their files are edited directly, which needs no running systemd."""

import re
from typing import NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan
from . import tools
from .files.permissions import Permissions
from .files.steps import Steps
from .foresight import follow, look
from .root import HOST
from .setting_files import matching, read_lines, write_step

_ZONE_LINK = "/etc/localtime"
_LOCALE = re.compile(r"(\w+)(?:\.(\w[\w-]*))?(@\w+)?(?: +(\w[\w.-]*))?", re.ASCII)
LANG_LINE = re.compile(r"""\s*LANG=["']?([^\s"']*)""")


def current_zone(context: Context) -> str:
    """Empty if /etc/localtime is a copy, which does not hold its zone's name."""
    link = look(context, _ZONE_LINK)
    return link.target.partition("zoneinfo/")[2] if link else "UTC"


def hardware_clock() -> str:
    return "localtime" if ["LOCAL"] in HOST.rows("/etc/adjtime") else "UTC"


def zone_steps(context: Context, zone: str) -> list[Plan]:
    if current_zone(context) == zone:
        return []
    path = "/usr/share/zoneinfo/" + matching(r"[\w+-]+(/[\w+-]+)*", zone, "a time zone, such as Europe/Paris")
    if not (found := follow(context, path)[1]) or found.kind != "file":
        raise NotYetError(f"There is no time zone '{zone}'. Check its spelling, or install the package tzdata.")
    (link := Steps(context)).make_link(_ZONE_LINK, path, Permissions())
    steps = [link.plan(_ZONE_LINK, {"timezone": zone})]
    if _is_debian(context):
        steps.append(write_step(context, "/etc/timezone", [f"{zone}\n"], {}))
    return steps


class Locale(NamedTuple):
    """Written as in locale.gen: `de_DE.UTF-8@euro UTF-8`, of which only the first part is needed."""

    language: str
    codeset: str
    modifier: str
    charmap: str

    @classmethod
    def named(cls, name: str) -> "Locale":
        if not (match := _LOCALE.fullmatch(name.strip())):
            raise TronaError(f"{name!r} is not a locale, such as en_US.UTF-8.")
        return cls(*match.groups(""))

    @property
    def name(self) -> str:
        return self.language + (self.codeset and f".{self.codeset}") + self.modifier

    def is_on(self, line: str) -> bool:
        """The C library takes UTF-8 and utf8 for the same."""
        return [_plain(word) for word in line.split()[:1]] == [_plain(self.name)]

    def is_available(self) -> bool:
        return any(map(self.is_on, available_locales()))


def available_locales() -> list[str]:
    return tools.output_of("locale", "-a").split()


def locale_file(context: Context) -> str:
    return "/etc/default/locale" if _is_debian(context) else "/etc/locale.conf"


def current_locale(context: Context) -> str:
    settings = [match[1] for line in read_lines(context, locale_file(context)) if (match := LANG_LINE.match(line))]
    return settings[-1] if settings else ""


def _plain(name: str) -> str:
    language, dot, rest = name.partition(".")
    return language + dot + rest.lower().replace("-", "")


def _is_debian(context: Context) -> bool:
    return context.grains.get("os_family") == "Debian"
