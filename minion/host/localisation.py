"""The host's time zone and locales. Their files are edited directly, which needs no running systemd."""

import re
from typing import Any, NamedTuple

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan
from . import tools
from .files.edits import body_of
from .files.permissions import Permissions
from .files.steps import Steps
from .foresight import content_of, follow, look
from .root import HOST
from .setting_files import edit_step, matching, read_lines, with_line

_ZONE_LINK, _ZONE_NAME = "/etc/localtime", "/etc/timezone"
_LOCALE = re.compile(r"(\w+)(?:\.(\w[\w-]*))?(@\w+)?(?: +(\w[\w.-]*))?", re.ASCII)
_LANG_LINE = re.compile(r"""([ \t]*(?:export[ \t]+)?LANG=)(["']?)([^ \t\n"';]*)\2""")


def current_zone(context: Context) -> str:
    """Empty if /etc/localtime is a copy, which does not hold its zone's name, and /etc/timezone is missing."""
    return _linked_zone(context) or "".join(read_lines(context, _ZONE_NAME)[:1]).strip()


def hardware_clock() -> str:
    return "localtime" if ["LOCAL"] in HOST.rows("/etc/adjtime") else "UTC"


def zone_steps(context: Context, zone: str) -> list[Plan]:
    path = "/usr/share/zoneinfo/" + matching(r"[\w+-]+(/[\w+-]+)*", zone, "a time zone, such as Europe/Paris")
    steps, changes = [], {"timezone": zone}
    is_linked = _linked_zone(context) == zone
    if not (is_linked and zone in ("UTC", "Etc/UTC")) and not _is_zone(context, path):  # UTC needs no file
        raise NotYetError(f"There is no time zone '{zone}'. Check its spelling, or install the package tzdata.")
    if not is_linked:
        (link := Steps(context)).make_link(_ZONE_LINK, path, Permissions())
        steps.append(link.plan(_ZONE_LINK, changes))
    if look(context, _ZONE_NAME) or (_is_debian(context) and not is_linked):  # Java reads it in place of the link
        steps.append(edit_step(context, _ZONE_NAME, lambda _: ([f"{zone}\n"], changes)))
    return steps


def _linked_zone(context: Context) -> str:
    link = look(context, _ZONE_LINK)
    return link.target.partition("zoneinfo/")[2] if link else "UTC"


def _is_zone(context: Context, path: str) -> bool:
    found = follow(context, path)[1]
    return bool(found and found.kind == "file" and (content_of(context, path) or b"").startswith(b"TZif"))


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

    @property
    def key(self) -> str:
        """The C library takes UTF-8 and utf8 for the same."""
        return _plain(self.name)

    def is_on(self, line: str) -> bool:
        return [_plain(word) for word in line.split()[:1]] == [self.key]

    def is_available(self) -> bool:
        return any(map(self.is_on, available_locales()))


def available_locales() -> list[str]:
    return tools.output_of("locale", "-a").split()


def locale_file(context: Context) -> str:
    return "/etc/default/locale" if _is_debian(context) else "/etc/locale.conf"


def current_locale(context: Context) -> str:
    return _lang_in(read_lines(context, locale_file(context))).removesuffix("\r")


def lang_step(context: Context, path: str, lang: str, changes: dict[str, Any]) -> Plan:
    """Set LANG, and keep the rest of its line. A shell reads the file, and would take a CR for part of the value."""

    def changed(old: re.Match[str]) -> str:
        return f"{old[1]}{old[2]}{lang}{old[2]}{body_of(old.string[old.end() :])}\n"

    def edit(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
        if _lang_in(lines) == lang:
            return lines, {}
        if not any(map(_LANG_LINE.match, lines)):
            return with_line(lines, lambda _: False, f"LANG={lang}", "\n"), changes
        return [changed(match) if (match := _LANG_LINE.match(line)) else line for line in lines], changes

    return edit_step(context, path, edit)


def listing_step(context: Context, path: str, locale: Locale, line: str) -> Plan:
    """List a locale in locale.gen, in the place of its commented line. A shell reads this file too."""

    def edit(lines: list[str]) -> tuple[list[str], dict[str, Any]]:
        if any(map(locale.is_on, lines)):
            return lines, {}
        return with_line(lines, lambda old: old.lstrip("#").split() == line.split(), line, "\n"), {}

    return edit_step(context, path, edit)


def _lang_in(lines: list[str]) -> str:
    return next((match[3] for match in map(_LANG_LINE.match, reversed(lines)) if match), "")


def _plain(name: str) -> str:
    language, dot, rest = name.partition(".")
    return language + dot + rest.lower().replace("-", "")


def _is_debian(context: Context) -> bool:
    return context.grains.get("os_family") == "Debian"
