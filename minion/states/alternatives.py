"""Keep the links of the alternatives system, such as /usr/bin/editor."""

from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan
from ..host.alternatives import LinkGroup, change_plan, find, target_of
from ..host.foresight import follow


def install(context: Context, name: str, link: str, path: str, priority: int) -> Plan:
    """Register `path` as a choice for `link`. One that is registered keeps its priority."""
    group = find(context, name)
    if path in group.priorities:
        return Plan(f"Alternative {path} for {name} is already registered")
    if not follow(context, path)[1]:
        raise NotYetError(f"{path} does not exist, so it cannot be a choice for {name}.")
    new = LinkGroup(link, group.priorities | {path: priority}, group.chosen)
    changes = {"name": name, "link": link, "path": path, "priority": priority}
    return change_plan(name, f"given the choice {path}", changes, new, "--install", link, name, path, str(priority))


def remove(context: Context, name: str, path: str) -> Plan:
    """Take `path` from the choices."""
    group = find(context, name)
    if path not in group.priorities:
        return Plan(f"{path} is not a choice for {name}")
    others = {other: priority for other, priority in group.priorities.items() if other != path}
    new = LinkGroup(group.link, others, None if group.chosen == path else group.chosen)
    return change_plan(name, f"rid of the choice {path}", {"path": new.current}, new, "--remove", name, path)


def auto(context: Context, name: str) -> Plan:
    """Let the choice with the highest priority win."""
    group = find(context, name)
    if not group.priorities:
        raise NotYetError(f"There is no alternative '{name}'. alternatives.install makes one.")
    if group.chosen is None:
        return Plan(f"{name} is already in automatic mode")
    new = group._replace(chosen=None)
    return change_plan(name, "put in automatic mode", {"result": new.current}, new, "--auto", name)


def set_(context: Context, name: str, path: str) -> Plan:
    """Point the link at `path`, which is one of its choices."""
    group = find(context, name)
    # Between equal priorities, only the link on the host tells which has won.
    if path == (group.current if ("alternative", name) in context.foreseen else target_of(name)):
        return Plan(f"Alternative {name} is already set to {path}")
    if path not in group.priorities:
        raise NotYetError(f"{path} is not a choice for {name}. alternatives.install adds one.")
    return change_plan(name, f"set to {path}", {"path": path}, group._replace(chosen=path), "--set", name, path)
