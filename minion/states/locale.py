"""Keep locales, and the host's default one."""

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan, combined
from ..host import tools
from ..host.localisation import LANG_LINE, Locale, current_locale, locale_file
from ..host.root import HOST
from ..host.setting_files import line_step, read_lines

_GENERATED = "/etc/locale.gen"
_SOURCES = "/usr/share/i18n"


def system(context: Context, name: str) -> Plan:
    """Make this the host's LANG, for later logins. Its other locale settings stay."""
    if (lang := Locale.named(name).name) == current_locale(context):
        return Plan(f"The system's locale is already {lang}")
    step = line_step(context, locale_file(context), LANG_LINE.match, f"LANG={lang}", {"locale": name})
    return combined("The system's locale", f"set to {lang}", step)


def present(context: Context, name: str) -> Plan:
    """Generate a locale, such as en_US.UTF-8, unless the host has it."""
    if (locale := Locale.named(name)).is_available():
        return Plan(f"Locale {name} is already present")
    source = locale.language + locale.modifier
    if not HOST.exists(f"{_SOURCES}/locales/{source}"):
        raise NotYetError(
            f"There is no source for the locale {name}. Check its spelling, or install the package locales"
            " (Debian) or glibc-locale-source (Red Hat)."
        )
    supported = next((row for row in HOST.rows(f"{_SOURCES}/SUPPORTED") if locale.is_on(row[0])), None)
    codeset = "UTF-8" if locale.codeset.lower() == "utf8" else locale.codeset
    full_name, charmap = supported[:2] if supported else (locale.name, locale.charmap or codeset)
    if not charmap:
        raise TronaError(f"The locale {name} needs a character set, as in {source}.UTF-8.")
    steps = [tools.command_step({"locale": name}, "localedef", "-i", source, "-f", charmap, full_name)]
    # Debian's next upgrade of its locales keeps only those in this file.
    if (lines := read_lines(context, _GENERATED)) and not any(map(locale.is_on, lines)):
        line = f"{full_name} {charmap}"
        steps.append(line_step(context, _GENERATED, lambda old: old.lstrip("#").split() == line.split(), line, {}))
    return combined(f"Locale {name}", "generated", *steps)
