"""Read and give the answers to the questions of Debian's packages."""

from ...common.functions.context import Context
from ...common.functions.function import takes_free_text
from ..host import tools
from ..states import debconf as states


def get_selections(fetchempty: bool = True) -> dict[str, list[list[str]]]:
    """Each package's answers, as question, type and value. This needs the package debconf-utils."""
    selections: dict[str, list[list[str]]] = {}
    for line in tools.output_of("debconf-get-selections").split("\n"):
        if not line.startswith("#") and len(row := line.split("\t", 3)) == 4 and (fetchempty or row[3]):
            selections.setdefault(row[0], []).append(row[1:])
    return selections


def show(name: str) -> list[list[str]] | None:
    """One package's part of debconf.get_selections."""
    return get_selections().get(name)


@takes_free_text
def set_(package: str, question: str, type_: str, value: str, *extra: str) -> bool:
    """Answer one question. Further words are part of the value."""
    states.set_(package, {question: {"type": type_, "value": " ".join([value, *extra])}}).carry_out()
    return True


def set_file(context: Context, path: str) -> bool:
    """Give the answers in a file, whose lines are PACKAGE QUESTION TYPE VALUE."""
    states.set_file(context, path, path).carry_out()
    return True
