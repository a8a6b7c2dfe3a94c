"""Keep the links of the alternatives system, such as /usr/bin/editor."""

import os
from typing import Any

from ...common.functions.context import Context
from ...common.states.plan import NotYetError, Plan, state
from ..host.alternatives import Choice, LinkGroup, change_plan, find, target_of
from ..host.foresight import follow, look


def _claim(given: dict[str, Any], parts: dict[str, object]) -> dict[str, object]:
    return {f"the alternative {given['name']}": parts}


@state(claims=lambda given: _claim(given, {"link": _place(given["link"]), given["path"]: given["priority"]}))
def install(context: Context, name: str, link: str, path: str, priority: int) -> Plan:
    """Register `path` as a choice for `link`, with this priority. One that is registered keeps its slave links."""
    group, found = find(context, name), look(context, link)
    if not follow(context, path)[1]:
        raise NotYetError(f"{path} does not exist, so it cannot be a choice for {name}.")
    if found and found.kind != "link":  # update-alternatives would only warn
        raise NotYetError(f"{link} is not a symbolic link, so the alternative would have no effect. Remove it first.")
    old, is_same_link = group.choices.get(path), _place(link) == _place(group.link)
    if old and old.priority == priority and is_same_link and (found or ("alternative", name) in context.foreseen):
        return Plan(f"Alternative {path} for {name} is already registered")
    choice = Choice(priority, old.options if old else ())
    new = LinkGroup(group.link if is_same_link else link, group.choices | {path: choice}, group.chosen)
    changes = {"name": name, "link": link, "path": path, "priority": priority}
    arguments = "--install", new.link, name, path, str(priority), *choice.options
    return change_plan(name, f"given the choice {path}", changes, new, *arguments)


@state(claims=lambda given: _claim(given, {given["path"]: None}))
def remove(context: Context, name: str, path: str) -> Plan:
    """Take `path` from the choices."""
    group = find(context, name)
    if path not in group.choices:
        return Plan(f"{path} is not a choice for {name}")
    others = {other: choice for other, choice in group.choices.items() if other != path}
    new = LinkGroup(group.link, others, None if group.chosen == path else group.chosen)
    return change_plan(name, f"rid of the choice {path}", {"path": new.current(context)}, new, "--remove", name, path)


@state(claims=lambda given: _claim(given, {"chosen": None}))
def auto(context: Context, name: str) -> Plan:
    """Let the choice with the highest priority win."""
    group = find(context, name)
    if not group.choices:
        raise NotYetError(f"There is no alternative '{name}'. alternatives.install makes one.")
    if group.chosen is None:
        return Plan(f"{name} is already in automatic mode")
    new = group._replace(chosen=None)
    return change_plan(name, "put in automatic mode", {"result": new.current(context)}, new, "--auto", name)


@state(claims=lambda given: _claim(given, {"chosen": given["path"]}))
def set_(context: Context, name: str, path: str) -> Plan:
    """Point the link at `path`, which is one of its choices."""
    group = find(context, name)
    if path in group.choices and not follow(context, path)[1]:
        raise NotYetError(f"{path} does not exist, so {name} cannot lead to it.")
    # Between equal priorities, only the link on the host tells which has won.
    if path == (group.current(context) if ("alternative", name) in context.foreseen else target_of(name)):
        return Plan(f"Alternative {name} is already set to {path}")
    if path not in group.choices:
        raise NotYetError(f"{path} is not a choice for {name}. alternatives.install adds one.")
    return change_plan(name, f"set to {path}", {"path": path}, group._replace(chosen=path), "--set", name, path)


def _place(link: str) -> str:
    """/bin/editor and /usr/bin/editor are one link where /bin leads to /usr/bin."""
    return os.path.join(os.path.realpath(os.path.dirname(link)), os.path.basename(link))
