"""What trona-call offers to the shell's completion: the built-in functions, since users' modules run when they load."""

from ...common.completion import Source, calls
from ...common.functions.context import Context
from ...common.functions.registry import Registry
from ..context import MinionContext

SOURCES: dict[str, dict[str, Source]] = {
    "trona-call": {
        "words": lambda options, word: calls(Registry(MinionContext.package, [], Context()), options.words, word)
    }
}
