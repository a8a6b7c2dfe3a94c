"""The `schedule` functions: a module on a minion, and a runner on the master. Changes last through restarts."""

from datetime import datetime
from typing import Any, Literal

from ..errors import UsageError, suggestion
from ..functions.context import Context
from .requests import ask_daemon, checked_definition
from .state import EVERY_ENTRY

_TIME_KEYS = ("seconds", "minutes", "hours", "days", "cron", "when", "once")


Persist = Literal[True]  # Salt's persist=False is refused, since every change lasts


def list_(context: Context, show_disabled: bool = True, return_yaml: bool = False, show_all: bool = True) -> Any:
    """Each entry, with its next run, its last outcome, and how many runs were skipped and why."""
    entries = {
        name: entry["definition"] | entry["status"]
        for name, entry in ask_daemon(context, "schedule")["entries"].items()
        if (show_disabled or entry["status"]["enabled"]) and (show_all or not name.startswith("__"))
    }
    if return_yaml:
        from ..yamlfile import dump

        return dump({"schedule": entries})
    return entries


def add(context: Context, name: str, test: bool = False, persist: Persist = True, **settings: Any) -> dict[str, Any]:
    """Add an entry, with the keys that it would have in the config. With test=True, only check it.

    trona '*' schedule.add tidy function=cmd.run args='[/usr/local/bin/tidy]' hours=6 splay=600
    """
    return _edit(context, "add", name, test, checked_definition(context, name, settings))


def modify(context: Context, name: str, test: bool = False, persist: Persist = True, **settings: Any) -> dict[str, Any]:
    """Change some keys of an entry. A new time replaces the old one, and None removes a key.

    trona '*' schedule.modify tidy cron='30 2 * * *'
    """
    definition = _entry(context, name)["definition"]
    if any(settings.get(key) is not None for key in _TIME_KEYS):
        definition = {key: value for key, value in definition.items() if key not in (*_TIME_KEYS, "once_fmt")}
    return _edit(context, "modify", name, test, checked_definition(context, name, definition | settings))


def delete(context: Context, name: str, test: bool = False, persist: Persist = True) -> dict[str, Any]:
    """Delete an entry. One from the config comes back only when it is edited there."""
    return _edit(context, "delete", name, test)


def enable(context: Context, test: bool = False, persist: Persist = True) -> dict[str, Any]:
    """Undo schedule.disable."""
    return _edit(context, "enable", EVERY_ENTRY, test)


def disable(context: Context, test: bool = False, persist: Persist = True) -> dict[str, Any]:
    """Stop the whole schedule. Jobs that are running carry on."""
    return _edit(context, "disable", EVERY_ENTRY, test)


def enable_job(context: Context, name: str, test: bool = False, persist: Persist = True) -> dict[str, Any]:
    """Switch one entry on."""
    _entry(context, name)
    return _edit(context, "enable", name, test)


def disable_job(context: Context, name: str, test: bool = False, persist: Persist = True) -> dict[str, Any]:
    """Switch one entry off."""
    _entry(context, name)
    return _edit(context, "disable", name, test)


def is_enabled(context: Context, name: str | None = None) -> bool:
    """Whether the schedule, or one entry, is on."""
    return bool((ask_daemon(context, "schedule") if name is None else _entry(context, name)["status"])["enabled"])


def run_job(context: Context, name: str, force: bool = False) -> dict[str, Any]:
    """Start an entry now, within its maxrunning. Its next run stays as it is. force=True runs a disabled one."""
    jid, skip_reason = ask_daemon(context, "run_scheduled", {"name": name, "force": force})
    return {"result": not skip_reason, "comment": skip_reason or f"Started '{name}' as job {jid}.", "jid": jid}


def show_next_fire_time(context: Context, name: str, time_fmt: str | None = None) -> dict[str, Any]:
    """When an entry runs next, in its time zone. None if it is disabled or has no run left."""
    shown = _entry(context, name)["status"]["next_run"]
    if shown and time_fmt:
        shown = datetime.fromisoformat(shown).strftime(time_fmt)
    return {"result": True, "next_fire_time": shown}


def _entry(context: Context, name: str) -> dict[str, Any]:
    entries: dict[str, dict[str, Any]] = ask_daemon(context, "schedule")["entries"]
    if name not in entries:
        raise UsageError(f"There is no schedule entry '{name}'.{suggestion(name, entries)}")
    return entries[name]


def _edit(
    context: Context, action: str, name: str, test: bool, settings: dict[str, Any] | None = None
) -> dict[str, Any]:
    edit = {"action": action, "name": name, "settings": settings or {}, "test": test}
    note = " It has no run ahead of it." if ask_daemon(context, "edit_schedule", edit) and settings else ""
    done = {"add": "added", "modify": "modified"}.get(action, f"{action}d")
    subject = f"The schedule entry '{name}'" if name else "The schedule"
    return {
        "result": True,
        "comment": f"{subject} {'would be' if test else 'is'} {done}.{note}",
        "changes": {name or "schedule": done},
    }
