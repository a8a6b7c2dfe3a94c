"""Read, generate and choose locales."""

from ...common.functions.context import Context
from ..host.localisation import Locale, available_locales, current_locale
from ..states import locale as states


def list_avail() -> list[str]:
    """The locales that the host has."""
    return available_locales()


def avail(locale: str) -> bool:
    """Whether the host has this locale."""
    return Locale.named(locale).is_available()


def get_locale(context: Context) -> str:
    """The host's LANG, or empty text."""
    return current_locale(context)


def set_locale(context: Context, locale: str) -> bool:
    """Set the host's LANG."""
    states.system(context, locale).carry_out()
    return True


def gen_locale(context: Context, locale: str) -> bool:
    """Generate a locale, unless the host has it."""
    states.present(context, locale).carry_out()
    return True
