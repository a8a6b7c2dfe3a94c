"""Rendering the templates of a catalog's states without running them, for state.check."""

import re
from collections.abc import Iterator

import jinja2

from ..errors import TronaError
from ..functions.context import Context
from .binding import Bound
from .catalog import Catalog
from .controls import listed
from .plan import Renders

_MISSPELT = re.compile(r"'\w+' is undefined|No (filter|test) named .*")


def check_templates(context: Context, catalog: Catalog) -> None:
    """Add a fault for each template that does not render, or a warning if a real run may yet render it."""
    changes_data = reloads_modules = False
    for state in catalog.states:
        if not (bound := catalog.bound.get(state)):
            continue
        for fault, has_read_the_host in _failures(context, bound):
            finding = state.fault(state.reason(fault), "template")
            may_be_cured = has_read_the_host or changes_data or (reloads_modules and "not available" in str(fault))
            if may_be_cured and not _is_in_the_text(fault):
                catalog.warnings.append(f"{finding}\n  It may render once the states before it have run.")
            else:
                catalog.faults.append(finding)
        controls = bound.controls
        changes_data |= state.module == "grains" or controls.reload_grains or controls.reload_pillar
        reloads_modules |= controls.reload_modules


def _failures(context: Context, bound: Bound) -> Iterator[tuple[TronaError, bool]]:
    """Each fault, with whether the template had asked for something that a state can change."""
    renders: Renders | None = getattr(bound.function.implementation, "renders", None)
    if not renders or bound.faults or bound.unfilled or _is_switched_off(bound):  # a slot has no value yet
        return
    outer = context.saltenv, context.state
    context.saltenv, context.state = bound.controls.saltenv or bound.state.saltenv, bound
    try:
        for render in renders(context, bound.arguments):
            context.forget_what_was_asked()
            try:
                render()
            except TronaError as fault:
                yield fault, context.has_asked_the_host
    except (TronaError, OSError) as fault:  # the host is in the way of listing them
        yield TronaError(str(fault)), True
    finally:
        context.saltenv, context.state = outer


def _is_switched_off(bound: Bound) -> bool:
    """Formulas write `onlyif: {{ wanted }}`, and such a state never comes to its template."""
    onlyif, unless = ([str(each).lower() for each in listed(bound.state.args.get(key))] for key in ("onlyif", "unless"))
    return "false" in onlyif or set(unless) == {"true"}


def _is_in_the_text(fault: BaseException) -> bool:
    """Whether the template is wrong whatever the host is like."""
    while fault.__cause__:
        fault = fault.__cause__
    if isinstance(fault, jinja2.TemplateRuntimeError):
        return bool(_MISSPELT.fullmatch(str(fault)))
    return isinstance(fault, jinja2.TemplateSyntaxError | jinja2.TemplateNotFound | SyntaxError | NameError)
