"""Bring this host to what the SLS tree describes, or show what the tree compiles to.

The functions share their options: test=True for a dry run, pillar='{...}' to add to the pillar, saltenv,
pillarenv, exclude, failhard, and queue=True to wait for a run that is going on.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import Any

from ...common.clock import format_time
from ...common.errors import TronaError, UsageError
from ...common.functions.function import takes_fields_of
from ...common.functions.registry import built_in
from ...common.states.catalog import Catalog
from ...common.states.controls import listed
from ...common.states.loading import Loaded
from ...common.states.model import CatalogError, Origin
from ...common.states.top_files import top_assignments
from ...common.trees.top import sls_matching
from ..context import MinionContext
from ..jobs.holds import SALTS_GRAIN, Hold, HoldFiles, blackouts_in, parse_end
from ..runs.state_runs import (
    RunOptions,
    applying,
    compile_catalog,
    preview_warnings,
    run_states,
    state_functions,
    state_holds,
)
from ..transfers import extensions

_OPTION_NAMES = [field.name for field in dataclasses.fields(RunOptions)]


# Each method that a dataclass gets is compiled again in every job, so these do without two.
@dataclasses.dataclass(eq=False, repr=False)
class _AnySls(RunOptions):
    mods: list[str] | None = None


@dataclasses.dataclass(eq=False, repr=False)
class _Check(_AnySls):
    tree: bool = False


@dataclasses.dataclass(eq=False, repr=False)
class _SomeSls(RunOptions):
    mods: list[str]


@dataclasses.dataclass(eq=False, repr=False)
class _OneId(RunOptions):
    id_: str
    mods: list[str]


@dataclasses.dataclass(eq=False, repr=False)
class _Top(RunOptions):
    topfn: str


@dataclasses.dataclass(eq=False, repr=False)
class _High(RunOptions):
    data: dict[str, Any]


@takes_fields_of(_AnySls)
def apply(context: MinionContext, options: _AnySls) -> Any:
    """Apply the SLS named or, with none, those that the top file gives this minion.

    The whole tree is checked first. If it has faults, they are all returned and nothing has changed.

    trona 'web*' state.apply nginx,users test=True
    """
    job = context.job
    if options.mods is None and job and not job.words and context.called_directly and (job.arg or "mods" in job.kwarg):
        options.mods = []  # a blank from a template, which must not pass for none given
    return run_states(context, options, _loader(context, options, options.mods))


@takes_fields_of(_AnySls)
def test(context: MinionContext, options: _AnySls) -> Any:
    """state.apply with test=True."""
    return run_states(context, dataclasses.replace(options, test=True), _loader(context, options, options.mods))


@takes_fields_of(RunOptions)
def highstate(context: MinionContext, options: RunOptions) -> Any:
    """Apply the SLS that the top file gives this minion."""
    return run_states(context, options, _loader(context, options, None))


@takes_fields_of(_Top)
def top(context: MinionContext, options: _Top) -> Any:
    """Apply the SLS that another top file gives this minion.

    trona '*' state.top first_boot.sls
    """
    return run_states(context, options, _loader(context, options, None, options.topfn.removeprefix("salt://")))


@takes_fields_of(_SomeSls)
def sls(context: MinionContext, options: _SomeSls) -> Any:
    """Apply the SLS named."""
    return run_states(context, options, _loader(context, options, options.mods))


@takes_fields_of(_OneId)
def sls_id(context: MinionContext, options: _OneId) -> Any:
    """Apply one id of the SLS named, with its requisites.

    trona web1 state.sls_id nginx-config nginx
    """
    return run_states(context, options, _loader(context, options, options.mods), only_id=options.id_)


@takes_fields_of(_High)
def high(context: MinionContext, options: _High) -> Any:
    """Apply states that are given as data, in the form of an SLS."""
    origin = Origin("state.high")
    return run_states(context, options, lambda loaded: loaded.add_data(options.data, origin, "", context.saltenv))


def single(context: MinionContext, /, fun: str, name: str, **arguments: Any) -> Any:
    """Apply one state.

    trona '*' state.single pkg.installed vim test=True
    """
    if "." not in fun:
        raise UsageError(f"'{fun}' is not a state function, such as pkg.installed.")
    given = {key: arguments.pop(key) for key in _OPTION_NAMES if key in arguments and key != "exclude"}
    _, options = built_in(context.package, "state")["state.highstate"].bind([], given)
    data, origin = {name: {fun: [{key: value} for key, value in arguments.items()]}}, Origin("state.single")
    return run_states(context, RunOptions(**options), lambda loaded: loaded.add_data(data, origin, "", context.saltenv))


@takes_fields_of(_Check)
def check(context: MinionContext, options: _Check) -> Any:
    """Compile and check the SLS named, or the top file's, and render their file templates. Gives every fault.

    It also reads the other files and Jinja branches, of those SLS's folders or else of the whole tree, for what Trona
    lacks. With tree=True, or with no top file, it does only that, so it needs no pillar and renders nothing.

    trona-call --local --file-root /srv/salt state.check tree=True
    """
    from ...common.states.file_templates import check_templates
    from ..runs.tree_check import TreeCheck

    with applying(context, options, only_looks=True):
        tree = context.files.get(context.saltenv)
        # Told no environment, the sync would render the top file to find them.
        _sync(context, dataclasses.replace(options, saltenv=tree.saltenv) if options.tree else options)
        read = TreeCheck(context, tree, [name.partition(".")[0] for name in options.mods or ()])
        if options.tree or (read.files and not options.mods and not _has_top_file(context)):
            if not read.files:
                raise TronaError(f"There is no SLS to check in '{tree.saltenv}'. Look at file_roots or --file-root.")
            faults, summary = [], {"files": read.files, "unsupported": read.faults, "warnings": read.warnings}
        else:
            catalog = compile_catalog(context, options, _loader(context, options, options.mods))
            with contextlib.suppress(CatalogError):
                catalog.validate(state_functions(context))
            check_templates(context, catalog)
            faults = list(dict.fromkeys(catalog.faults))
            warnings = [*catalog.warnings, *preview_warnings(context), *read.faults]
            summary = {"states": len(catalog.states), "warnings": warnings}
    context.fail(int(bool(faults or summary.get("unsupported"))))
    return faults + read.beyond(faults) if faults else summary


@takes_fields_of(_SomeSls)
def show_sls(context: MinionContext, options: _SomeSls) -> Any:
    """The SLS named, rendered and with their includes, by id."""
    return _shown(context, options, options.mods, Catalog.high_data)


@takes_fields_of(RunOptions)
def show_highstate(context: MinionContext, options: RunOptions) -> Any:
    """The top file's SLS, rendered and with their includes, by id."""
    return _shown(context, options, None, Catalog.high_data)


@takes_fields_of(_SomeSls)
def show_low_sls(context: MinionContext, options: _SomeSls) -> Any:
    """The states of the SLS named, in the order that they would run."""
    return _shown_low(context, options, options.mods)


@takes_fields_of(RunOptions)
def show_lowstate(context: MinionContext, options: RunOptions) -> Any:
    """The states of the top file's SLS, in the order that they would run."""
    return _shown_low(context, options, None)


@takes_fields_of(RunOptions)
def show_top(context: MinionContext, options: RunOptions) -> dict[str, list[str]]:
    """The SLS that the top file gives this minion, by environment."""
    found: dict[str, dict[str, None]] = {}
    with applying(context, options, only_looks=True):
        _sync(context, options)
        for assignment in top_assignments(context, options.saltenv or context.config.saltenv):
            found.setdefault(assignment.saltenv, {})[assignment.sls] = None
    return {saltenv: list(names) for saltenv, names in found.items()}


def sls_exists(context: MinionContext, mods: list[str], saltenv: str | None = None) -> bool:
    """Whether all the SLS named exist."""
    return bool(mods) and all(sls_matching(context.files.get(saltenv or context.saltenv), name) for name in mods)


def disable(context: MinionContext, states: list[str], reason: str = "", until: str = "") -> dict[str, Any]:
    """Hold `highstate`, SLS or state functions, each a name or a glob, until state.enable or the end given.

    `until` is a length such as 2h, or a time on the minion's clock such as 17:00 or 2027-01-31 17:00.

    trona 'db*' state.disable 'highstate,pkg.*' reason='failover drill' until=2h
    """
    now, end, job = time.time(), parse_end(until) if until else None, context.job
    if end is not None and end <= now:
        raise UsageError(f"until={until} is in the past: this minion's clock reads {format_time(now)}.")
    by = (f"{job.sudo_user} (as {job.user})" if job.sudo_user else job.user) if job else ""
    lines = []
    with HoldFiles(context.config.state_path).editing_states() as holds:
        for name in _hold_names(states):
            if name in holds and not (reason or until):
                lines.append(f"Info: {name} state already disabled.")
                continue
            replaced = holds.get(name)
            holds[name] = Hold(
                name, reason=reason or (replaced.reason if replaced else ""), by=by, since=now, until=end
            )
            lines.append(f"Info: {name} state disabled{f' until {format_time(end)}' if end else ''}.")
            lines += [f"This replaces the hold that {replaced.by} set."] if replaced else []
    return {"res": True, "msg": "\n".join(lines)}


def enable(context: MinionContext, states: list[str]) -> dict[str, Any]:
    """Lift holds, each named as it was to state.disable."""
    names, before = _hold_names(states), list_disabled(context)
    with HoldFiles(context.config.state_path).editing_states() as holds:
        for name in names:
            holds.pop(name, None)
    in_grain = listed(context.grains_for_holds.get(SALTS_GRAIN))
    if any(name in in_grain for name in names):
        context.call("grains.setval", SALTS_GRAIN, [name for name in in_grain if name not in names])
    left, lines = state_holds(context), []
    for name in names:
        if other := left.covering(name):
            lines.append(f"Info: {name} is still held by {other.describe()}")
        else:
            lines.append(f"Info: {name} state {'' if name in before else 'already '}enabled.")
    return {"res": True, "msg": "\n".join(lines)}


def list_disabled(context: MinionContext) -> list[str]:
    """The names that are held. state.list_holds says why."""
    return [hold.name for hold in state_holds(context).all]


def list_holds(context: MinionContext) -> list[dict[str, Any]]:
    """Each hold and blackout that is in force, with its reason, who set it and its end."""
    blackouts = [*HoldFiles(context.config.state_path).blackouts(), *blackouts_in(context.grains_for_holds, "grain")]
    return [hold.shown() for hold in (*blackouts, *state_holds(context).all) if hold.is_in_force]


def _has_top_file(context: MinionContext) -> bool:
    files = context.files
    return any(files.get(saltenv).has(files.top_rules().state_top) for saltenv in files.environments())


def _hold_names(states: list[str]) -> list[str]:
    names = [name.strip() for name in states]
    if not names or not all(name and len(name.split()) == 1 and name.isprintable() for name in names):
        raise UsageError("Name highstate, SLS or state functions, with commas between: 'highstate,nginx,pkg.*'.")
    return names


def _loader(
    context: MinionContext, options: RunOptions, mods: list[str] | None, top_file: str | None = None
) -> Callable[[Loaded], None]:
    def load(loaded: Loaded) -> None:
        if not mods:
            loaded.before_top()  # a held highstate syncs nothing
        try:
            _sync(context, options)
        except TronaError as fault:
            loaded.faults.append(str(fault))
        for name in mods or ():
            loaded.add_matching(context.saltenv, name)
        if not mods:
            loaded.add_top(options.saltenv or context.config.saltenv, top_file)

    if mods is not None and not mods:
        raise UsageError("The list of SLS is empty. Leave it out to apply the top file.")
    return load


def _sync(context: MinionContext, options: RunOptions) -> None:
    """Once in a job, so that a run which a state starts does not take modules from the outer one."""
    if not context.has_synced:
        context.has_synced = True
        if extensions.sync(context, extensions.KINDS, options.saltenv)["grains"]:
            context.reload(grains=False, pillar=True)


def _shown(context: MinionContext, options: RunOptions, mods: list[str] | None, show: Callable[[Catalog], Any]) -> Any:
    try:
        with applying(context, options, only_looks=True):
            return show(compile_catalog(context, options, _loader(context, options, mods)))
    except CatalogError as error:
        context.fail()
        return error.faults


def _shown_low(context: MinionContext, options: RunOptions, mods: list[str] | None) -> Any:
    shown = _shown(context, options, mods, _low_data)
    # Whoever runs trona-call on a local tree can read its pillar. What is stored or sent on stays masked.
    is_local = context.called_directly and context.config.file_client == "local" and not context.is_daemons_job
    if is_local and context.secrets and not context.retcode:
        context.reveal(shown)
    return shown


def _low_data(catalog: Catalog) -> list[dict[str, Any]]:
    catalog.raise_faults()
    shown = []
    for state in catalog.steps:
        shown.append(low := state.low())
        for kind in [kind for kind in low if state.in_effect(kind) != kind]:
            low[state.in_effect(kind)] = [*listed(low.get(state.in_effect(kind))), *listed(low.pop(kind))]
    return shown
