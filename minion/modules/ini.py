"""Read and edit INI files. An empty section name is the part above the first section."""

from typing import Any

from ...common import yamlfile
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.conversion import MismatchError, convert
from ..host.files.paths import absolute
from ..host.ini_file import IniFile
from ..host.writing import read_text
from ..states import ini as states

_NULLS = ("", "~", "null", "None")


def get_ini(context: Context, file_name: str, separator: str = "=") -> dict[str, Any]:
    """The options above the first section, and a map for each section."""
    ini = _read(context, file_name, separator)
    return {**ini.options(None), **{section: ini.options(section) for section in ini.sections}}


def get_section(context: Context, file_name: str, section: str | None, separator: str = "=") -> dict[str, str | None]:
    """A section's options. One without a value has None."""
    return _read(context, file_name, separator).options(section or None)


def get_option(context: Context, file_name: str, section: str | None, option: str, separator: str = "=") -> str | None:
    """An option's value, or None."""
    return get_section(context, file_name, section, separator).get(option)


def set_option(
    context: Context,
    file_name: str,
    sections: states.Sections | str | None = None,
    separator: str = "=",
    no_spaces: bool = False,
) -> dict[str, Any]:
    """Set options, and give the changes.

    trona '*' ini.set_option /etc/app.ini '{server: {port: 8080}}'
    """
    sections = _parsed(sections) if isinstance(sections, str) else sections
    return states.options_present(context, file_name, sections, separator, no_spaces=no_spaces).carry_out()


def remove_option(
    context: Context, file_name: str, section: str | None, option: str, separator: str = "="
) -> str | None:
    """Remove an option, and give the value that it had."""
    changes = states.options_absent(context, file_name, {section or "": [option]}, separator).carry_out()
    return changes[section or ""][option] if changes else None


def remove_section(
    context: Context, file_name: str, section: str, separator: str = "="
) -> dict[str, str | None] | None:
    """Remove a section, and give the options that it had."""
    return states.sections_absent(context, file_name, [section], separator).carry_out().get(section)


def _read(context: Context, path: str, separator: str) -> IniFile:
    return IniFile(read_text(context, absolute(path)), separator)


def _parsed(word: str) -> states.Sections:
    """Read a word of a command line, in which `ON` stays text and `null` does not."""
    data = yamlfile.load(word, "sections", read_plain=lambda text: None if text in _NULLS else text)
    try:
        sections: states.Sections = convert(data, states.Sections)
    except MismatchError:
        raise TronaError("sections must be a map of sections and options, such as '{server: {port: 80}}'.") from None
    return sections
