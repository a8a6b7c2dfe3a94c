"""Keep locales, and the host's default one."""

from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan, combined, state
from ..host import tools
from ..host.foresight import look
from ..host.localisation import Locale, lang_step, listing_step, locale_file
from ..host.root import HOST

_GENERATED = "/etc/locale.gen"
_SOURCES = "/usr/share/i18n"


@state(claims=lambda given: {"the system's locale": Locale.named(given["name"]).name})
def system(context: Context, name: str) -> Plan:
    """Make this the host's LANG, for later logins, and generate it if need be. The other locale settings stay."""
    lang = Locale.named(name).name
    steps = present(context, name), lang_step(context, locale_file(context), lang, {"locale": name})
    return combined("The system's locale", f"set to {lang}", *steps)


def present(context: Context, name: str) -> Plan:
    """Generate a locale, such as en_US.UTF-8, unless the host has it."""
    locale = Locale.named(name)
    if ("locale", locale.key) in context.foreseen or locale.is_available():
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
    steps[0].provides = {("locale", locale.key): True}
    if look(context, _GENERATED):  # Debian's next upgrade of its locales keeps only those in this file
        steps.append(listing_step(context, _GENERATED, locale, f"{full_name} {charmap}"))
    return combined(f"Locale {name}", "generated", *steps)
