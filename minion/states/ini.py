"""Keep options and sections in INI files, and leave the rest of each file as it is."""

from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import Plan, state
from ..host.ini_file import IniFile, ini_plan


@state(lacks="encoding")
def options_present(
    context: Context,
    name: str,
    sections: dict[str, Any] | None = None,
    separator: str = "=",
    strict: bool = False,
    no_spaces: bool = False,
) -> Plan:
    """Set options. In `sections`, a map is a section, and any other value an option above the first section.

    With strict=True, every other option and section is removed.
    """
    named = {section: body for section, body in (sections or {}).items() if isinstance(body, dict)}
    top = {key: value for key, value in (sections or {}).items() if key not in named}
    strict = strict and bool(sections)

    def edit(ini: IniFile) -> dict[str, Any]:
        changes = _set_options(ini, None, top, strict)
        for section in ini.sections:
            if strict and section not in named:
                changes[section] = {"before": ini.remove_section(section), "after": None}
        for section, body in named.items():
            if is_new := section not in ini.sections:
                ini.add_section(section)
            changed = _set_options(ini, section, body, strict)
            if is_new or changed:
                changes[section] = {"before": None, "after": ini.options(section)} if is_new else changed
        return changes

    return ini_plan(context, name, edit, separator, no_spaces=no_spaces)


@state(lacks="encoding")
def options_absent(
    context: Context, name: str, sections: dict[str, list[str] | str | None] | None = None, separator: str = "="
) -> Plan:
    """Remove options. `sections` gives a list of keys for each section; any other name is an option above them."""

    def edit(ini: IniFile) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for section, keys in (sections or {}).items():
            if not isinstance(keys, list) and section in ini.options(None):
                changes[section] = ini.remove_option(None, section)
                continue
            for key in [keys] if isinstance(keys, str) else keys or ():
                if (value := ini.remove_option(section or None, key)) is not None:
                    changes.setdefault(section, {})[key] = value
        return changes

    return ini_plan(context, name, edit, separator)


@state(lacks="encoding")
def sections_present(context: Context, name: str, sections: list[str] | None = None, separator: str = "=") -> Plan:
    """Add the sections that are missing, empty."""
    return options_present(context, name, {section: {} for section in sections or ()}, separator)


@state(lacks="encoding")
def sections_absent(context: Context, name: str, sections: list[str] | None = None, separator: str = "=") -> Plan:
    """Remove sections, with their options."""

    def edit(ini: IniFile) -> dict[str, Any]:
        return {section: ini.remove_section(section) for section in sections or () if section in ini.sections}

    return ini_plan(context, name, edit, separator)


def _set_options(ini: IniFile, section: str | None, wanted: dict[Any, Any], strict: bool) -> dict[str, Any]:
    changes = {str(key): ini.set_option(section, str(key), str(value)) for key, value in wanted.items()}
    for key in ini.options(section):
        if strict and key not in changes:
            changes[key] = {"before": ini.remove_option(section, key), "after": None}
    return {key: change for key, change in changes.items() if change}
