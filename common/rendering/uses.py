"""What a template names, in every branch, read without running it."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import jinja2
from jinja2 import nodes

from . import filters, syntax
from .jinja import GLOBALS, apply_header

FILTERS = {*jinja2.filters.FILTERS, *filters.FILTERS, "load_yaml", "load_json", "load_text"}
TESTS = {*jinja2.tests.TESTS, *filters.TESTS}
_SALTS_GLOBALS = {"ifelse"}
_NAMING_A_TEST = {"select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}  # and the argument that does


class Use(NamedTuple):
    line: int
    kind: Literal["filter", "test", "function", "global"]
    name: str
    keywords: tuple[str, ...] = ()


def uses_in(text: str, options: Mapping[str, Any]) -> list[Use]:
    """Leaves out the functions that the template first looks for with `in salt`. Raises TemplateSyntaxError."""
    text, options = apply_header(text, options)
    template = jinja2.Environment(extensions=syntax.EXTENSIONS, **options).parse(text)
    optional = {
        _text(test.expr)
        for test in template.find_all(nodes.Compare)
        if test.ops[0].op in ("in", "notin") and _path(test.ops[0].expr) in (["salt"], ["salt", "keys"])
    }
    optional |= {_function(test.node) for test in template.find_all(nodes.Test) if test.name.endswith("defined")}
    optional |= {macro.name for macro in template.find_all(nodes.Macro)}
    found = (use for node in template.find_all(nodes.Node) for use in _uses_of(node))
    return [use for use in found if use.name and not (use.kind in ("function", "global") and use.name in optional)]


def _uses_of(node: nodes.Node) -> Iterator[Use]:
    match node:
        case nodes.Filter(name=name, args=args):
            yield Use(node.lineno, "filter", name)
            if name == "map" and args:
                yield Use(node.lineno, "filter", _text(args[0]))
            elif len(args) > _NAMING_A_TEST.get(name, len(args)):
                yield Use(node.lineno, "test", _text(args[_NAMING_A_TEST[name]]))
        case nodes.Test(name=name):
            yield Use(node.lineno, "test", name)
        case nodes.Call(node=nodes.Name(name=name)) if name in _SALTS_GLOBALS - GLOBALS.keys():
            yield Use(node.lineno, "global", name)
        case nodes.Call(node=called, kwargs=keywords):
            yield Use(called.lineno, "function", _function(called), tuple(keyword.key for keyword in keywords))
        case nodes.Getitem(node=nodes.Name(name="salt")):
            yield Use(node.lineno, "function", _function(node))


def _function(node: nodes.Node) -> str:
    """`a.b` for `salt['a.b']`, `salt.a.b` and `salt['a'].b`."""
    root, *steps = _path(node)
    name = ".".join(steps)
    return name if root == "salt" and all(steps) and name.count(".") == 1 else ""


def _path(node: nodes.Node) -> list[str]:
    match node:
        case nodes.Getattr():
            return [*_path(node.node), node.attr]
        case nodes.Getitem():
            return [*_path(node.node), _text(node.arg)]
        case nodes.Call(node=nodes.Getattr(attr="keys")):
            return _path(node.node)
    return [node.name if isinstance(node, nodes.Name) else ""]


def _text(node: nodes.Node) -> str:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else ""
