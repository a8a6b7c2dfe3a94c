"""Read and edit the mail aliases: /etc/aliases, or what the setting `aliases.file` names."""

from ...common.functions.context import Context
from ..host.mail_aliases import joined, targets
from ..states import alias as states


def list_aliases(context: Context) -> dict[str, str]:
    """The target of each alias."""
    return targets(context)


def get_target(context: Context, alias: str) -> str:
    """An alias's target, or empty text."""
    return next((target for name, target in targets(context).items() if name.lower() == alias.lower()), "")


def has_target(context: Context, alias: str, target: list[str]) -> bool:
    """Whether an alias has exactly this target."""
    return get_target(context, alias) == joined(alias, target)


def set_target(context: Context, alias: str, target: list[str]) -> bool:
    """Add an alias, or replace its target."""
    states.present(context, alias, target).carry_out()
    return True


def rm_alias(context: Context, alias: str) -> bool:
    """Remove an alias."""
    states.absent(context, alias).carry_out()
    return True
