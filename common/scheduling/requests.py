"""What the `schedule` functions and states share: checking a definition, and asking the daemon."""

from typing import Any

from ..errors import TronaError, UsageError
from ..functions.context import Context
from ..local.caller import NotRunningError
from .entry import for_storage, parse_entry

_SALT_NAMES = {"job_args": "args", "job_kwargs": "kwargs"}


def ask_daemon(context: Context, call: str, body: object = None) -> Any:
    try:
        return context.daemon.call(call, body)
    except NotRunningError as fault:
        raise NotRunningError(f"The schedule can be read or changed only while its daemon runs. {fault}") from None


def checked_definition(context: Context, name: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Of two spellings of a key the later wins, and None leaves a key out."""
    renamed = {_SALT_NAMES.get(key, key): value for key, value in settings.items()}
    definition = for_storage({key: value for key, value in renamed.items() if value is not None})
    try:
        spec = parse_entry(name, definition, {}).spec
        context.functions.get(spec.function).bind(spec.arg_list, spec.kwargs)
    except TronaError as fault:
        raise UsageError(f"The schedule entry '{name}' is refused: {fault}") from None
    return definition
