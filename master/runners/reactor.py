"""What the reactor would do."""

from typing import Any

from ...common.errors import TronaError, UsageError
from ...common.records import to_plain
from ..context import RunnerContext
from ..files.cached import CachedTrees
from ..reactor.actions import Action
from ..reactor.rendering import ReactorFiles
from ..reactor.service import files_for


def list_(context: RunnerContext) -> list[dict[str, list[str]]]:
    """The running master's globs on tags, each with its files."""
    return list(context.daemon.call("reactor"))


def test(
    context: RunnerContext,
    tag: str | None = None,
    data: dict[str, Any] | None = None,
    *,
    event: int | None = None,
    file: str | None = None,
) -> dict[str, Any]:
    """Render the reactions to an event, and show each file's actions and the minions that they match. None is run.

    Give a tag and its data, or the number of an event in the log. file: try this one, and not those in the config.

    trona-run reactor.test myco/deploy '{id: web1, data: {version: "1.4"}}' file=/srv/reactor/deploy.sls
    """
    if (tag is None) == (event is None):
        raise UsageError("Give either a tag and its data, or event=NUMBER.")
    found: dict[str, Any] = {"tag": tag, "data": data or {}} if event is None else _stored(context, event)
    if not (names := [file] if file else files_for(context.config, found["tag"])):
        raise TronaError(f"No glob in `reactor` matches the tag '{found['tag']}'.")
    files = ReactorFiles(context.config, CachedTrees(context.daemon, context.config.cache_path))
    shown: dict[str, Any] = {}
    for name in names:
        try:
            shown[name] = [_describe(context, action) for action in files.actions(name, found)]
        except TronaError as fault:
            shown[name] = str(fault)
            context.fail()
    return shown


def _stored(context: RunnerContext, number: int) -> dict[str, Any]:
    found = next(context.client.events(after=max(number - 1, 0), follow=False), None)
    if not found or found["number"] != number:
        raise TronaError(f"There is no event {number} in the log.")
    return found


def _describe(context: RunnerContext, action: Action) -> dict[str, Any]:
    request = action.request
    shown = {"id": action.id, "type": "runner" if action.on_master else "local", **to_plain(request)}
    del shown["token"]
    if not action.on_master:
        shown["minions"] = context.client.preview(request.tgt, request.tgt_type, request.delimiter)
    return shown
