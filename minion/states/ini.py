"""Keep options and sections in INI files, and leave the rest of each file as it is."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import Plan, state
from ..host.files.paths import absolute
from ..host.ini_file import IniFile, ini_plan

Value = str | list[Any] | None  # None for an option without one
Sections = dict[str, dict[str, Value] | str | list[Any] | None]
Keys = dict[str, list[str] | dict[str, Any] | str | None]
_ABSENT = ()  # the claim of a state that removes an option; no value is equal to it


def _check(context: Context, given: dict[str, Any]) -> None:
    absolute(given["name"])
    IniFile("", given.get("separator", "="))


def _option(path: str, section: str | None, key: str) -> str:
    return f"the option {key} {f'in [{section}] ' if section else ''}of {os.path.normpath(path)}"


def _present_claims(given: dict[str, Any]) -> dict[str, str | None]:
    claims: dict[str, str | None] = {}
    for name, body in (given["sections"] or {}).items():
        if isinstance(body, dict):
            claims |= {_option(given["name"], name, key): _text(value) for key, value in body.items()}
        elif body is not None:
            claims[_option(given["name"], None, name)] = _text(body)
    return claims


def _absent_claims(given: dict[str, Any]) -> dict[str, object]:
    return {_option(given["name"], section, key): _ABSENT for section, key in _listed(given["sections"] or {})}


def _section_claims(given: dict[str, Any], *, is_present: bool) -> dict[str, bool]:
    return {
        f"the section [{name}] of {os.path.normpath(given['name'])}": is_present for name in given["sections"] or ()
    }


@state(lacks="encoding", check=_check, claims=_present_claims)
def options_present(
    context: Context,
    name: str,
    sections: Sections | None = None,
    separator: str = "=",
    strict: bool = False,
    no_spaces: bool = False,
) -> Plan:
    """Set options. In `sections`, a map is a section, and any other value an option above the first section.

    An option that is null is written without a value. With strict=True, every other option and section is removed.
    """
    wanted = sections or {}
    named = {section: body for section, body in wanted.items() if isinstance(body, dict)}
    strict = strict and bool(wanted)

    def edit(ini: IniFile) -> dict[str, Any]:
        spared = [key for key, body in wanted.items() if body is None and _is_section(ini, key, bool(named))]
        top = {key: value for key, value in wanted.items() if key not in named and key not in spared}
        changes = _set_options(ini, None, top, strict)
        for section in ini.sections:
            if strict and section not in named and section not in spared:
                changes[section] = {"before": ini.remove_section(section), "after": None}
        for section, body in named.items():
            if is_new := section not in ini.sections:
                ini.add_section(section)
            changed = _set_options(ini, section, body, strict)
            if is_new or changed:
                changes[section] = {"before": None, "after": ini.options(section)} if is_new else changed
        return changes

    return ini_plan(context, absolute(name), edit, separator, no_spaces=no_spaces)


def _is_section(ini: IniFile, name: str, has_sections: bool) -> bool:
    """A name with nothing under it is what an empty loop leaves of a section, or an option without a value."""
    if name in ini.sections:
        return True
    if (has_sections or ini.sections) and name not in ini.options(None):
        raise TronaError(f"'{name}' has nothing under it. For an empty section, write `{name}: {{}}`.")
    return False


@state(lacks="encoding", check=_check, claims=_absent_claims)
def options_absent(context: Context, name: str, sections: Keys | None = None, separator: str = "=") -> Plan:
    """Remove options. `sections` gives a list of keys for each section; any other name is an option above them."""
    named = sections or {}

    def edit(ini: IniFile) -> dict[str, Any]:
        top = [key for key, body in named.items() if not isinstance(body, list | dict) and key in ini.options(None)]
        changes: dict[str, Any] = {key: ini.remove_option(None, key) for key in top}
        for section, key in _listed({section: keys for section, keys in named.items() if section not in top}):
            if key in ini.options(section or None):
                changes.setdefault(section, {})[key] = ini.remove_option(section or None, key)
        return changes

    return ini_plan(context, absolute(name), edit, separator)


def _listed(sections: Keys) -> Iterator[tuple[str, str]]:
    for section, keys in sections.items():
        yield from ((section, key) for key in ([keys] if isinstance(keys, str) else keys or ()))


@state(lacks="encoding", check=_check, claims=lambda given: _section_claims(given, is_present=True))
def sections_present(context: Context, name: str, sections: list[str] | None = None, separator: str = "=") -> Plan:
    """Add the sections that are missing, empty."""
    return options_present(context, name, {section: {} for section in sections or ()}, separator)


@state(lacks="encoding", check=_check, claims=lambda given: _section_claims(given, is_present=False))
def sections_absent(context: Context, name: str, sections: list[str] | None = None, separator: str = "=") -> Plan:
    """Remove sections, with their options."""

    def edit(ini: IniFile) -> dict[str, Any]:
        return {section: ini.remove_section(section) for section in sections or () if section in ini.sections}

    return ini_plan(context, absolute(name), edit, separator)


def _set_options(ini: IniFile, section: str | None, wanted: Mapping[str, object], strict: bool) -> dict[str, Any]:
    changes = {str(key): ini.set_option(section, str(key), _text(value)) for key, value in wanted.items()}
    for key in ini.options(section):
        if strict and key not in changes:
            changes[key] = {"before": ini.remove_option(section, key), "after": None}
    return {key: change for key, change in changes.items() if change}


def _text(value: object) -> str | None:
    return None if value is None else str(value)
