"""The functions that this minion has."""

from ..context import MinionContext


def doc(context: MinionContext, *names: str) -> dict[str, str]:
    """The manual of each function named: a function, a module or a glob. With none, all.

    trona web1 sys.doc cmd.run
    """
    return {name: function.manual for name, function in context.functions.matching(names).items()}


def list_functions(context: MinionContext, *names: str) -> list[str]:
    """The names of all functions, or of those in the modules or globs given."""
    return sorted(context.functions.matching(names))


def list_modules(context: MinionContext) -> list[str]:
    """The names of the modules."""
    return sorted({name.partition(".")[0] for name in context.functions.all()})
