"""Writes reference.md from the docstrings of the built-in functions. `python3 run.py reference` runs it."""

import importlib
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path

from trona.common.functions.context import Context
from trona.common.functions.function import Function
from trona.common.functions.registry import Registry

PAGE = Path(__file__).with_name("reference.md")
KINDS = {
    "Execution functions": "trona.minion.modules",
    "States": "trona.minion.states",
    "Runners": "trona.master.runners",
    "Orchestration steps": "trona.master.orchestration.steps",
}
HEAD = """\
# Reference

Every built-in [execution function](#execution-functions), [state](#states), [runner](#runners) and
[orchestration step](#orchestration-steps). A word in capitals
is a required argument, and `[name=value]` is an optional one with its default. `python3 run.py reference` writes this
page from the docstrings, so change those and not the page."""


def paragraphs() -> Iterator[str]:
    yield HEAD
    for title, package in KINDS.items():
        registry = Registry(package, [], Context())
        yield f"## {title}"
        for name in sorted(registry.module_names()):
            yield f"### {name}"
            about = inspect.getdoc(importlib.import_module(f"{package}.{name}")) or ""
            entries = [entry(function) for _, function in sorted(registry.module(name).items())]
            yield "```text\n{}\n```".format("\n\n".join(filter(None, [about, *entries])))


def entry(function: Function) -> str:
    usage = textwrap.fill(
        function.usage, 120, subsequent_indent=" " * 8, break_long_words=False, break_on_hyphens=False
    )
    return f"{usage}\n{textwrap.indent(inspect.getdoc(function.implementation) or '', '    ')}".rstrip()


def page() -> str:
    return "\n\n".join(paragraphs()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
