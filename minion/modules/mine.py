"""Publish values on the master for other minions to read, and read theirs."""

import logging
from typing import Any

from ...common import limits
from ...common.codec import check_nesting, pack_within, unpack_complete
from ...common.data.nested import listed_arguments
from ...common.data.spelling import as_arguments
from ...common.errors import TronaError
from ...common.functions.context import Context, describe_fault
from ...common.targeting.target import Target
from ..config import MinionConfig
from ..local_mine import LocalMine

log = logging.getLogger(__name__)

_TELL_THEIR_STATUS = ("cmd.retcode", "cmd.run_all")


def get(
    context: Context,
    tgt: str | list[str],
    fun: str | list[str],
    tgt_type: str = "glob",
    exclude_minion: bool = False,
    with_age: bool = False,
    expr_form: str | None = None,
) -> dict[str, Any]:
    """`{minion: value}` of an entry, for the minions that match. For several names, `{name: {minion: value}}`.

    with_age=True gives each value as `{value, age}`, the age in seconds.

    trona web1 mine.get 'role:db' network.ip_addrs tgt_type=grain
    """
    names = fun.split(",") if isinstance(fun, str) else fun
    found: dict[str, dict[str, Any]] = {}
    for name, minion, age, packed in _ask(
        context, "MineGet", {"tgt": tgt, "tgt_type": expr_form or tgt_type, "names": names}
    ):
        try:
            check_nesting(value := unpack_complete(packed), "It")
        except TronaError as fault:
            log.warning("The mine entry '%s' of %s is left out: %s", name, minion, fault)
            continue
        if not (exclude_minion and minion == context.options["id"]):
            found.setdefault(name, {})[minion] = {"value": value, "age": round(age, 3)} if with_age else value
    return found.get(names[0], {}) if isinstance(fun, str) and len(names) == 1 else found


def update(context: Context, clear: bool = False, mine_functions: dict[str, Any] | None = None) -> bool:
    """Run the `mine_functions` of the config and the pillar, and publish their values.

    With clear=True, every other entry of this minion goes. A function that fails keeps its old value.
    """
    if context.state:  # an earlier state may have written the grains files
        context.reload(grains=True, pillar=False)
    if mine_functions is None:
        from_pillar = context.pillar.get("mine_functions") or {}
        if not isinstance(from_pillar, dict):
            raise TronaError("The pillar's mine_functions must be a map of names.")
        mine_functions = from_pillar | context.options.get("mine_functions", {})
    entries, faults = {}, []
    for name, definition in mine_functions.items():
        try:
            entries[str(name)] = _entry(context, str(name), *listed_arguments(definition))
        except Exception as error:  # noqa: BLE001 - the edge of one mine function
            faults.append(f"{name}: {describe_fault(error, name)}")
    _ask(context, "MineSend", {"entries": entries, "replace_all": clear and not faults})
    if faults:
        log.error("Some mine functions failed: %s", context.secrets.mask("; ".join(faults)))
        raise TronaError("These mine functions failed, and the others are published:\n" + "\n".join(faults))
    return True


def send(context: Context, name: str, *args: Any, **kwargs: Any) -> bool:
    """Run one function, and publish its value. It takes mine_function, allow_tgt and allow_tgt_type too.

    trona '*' mine.send addresses mine_function=network.ip_addrs allow_tgt='lb*'
    """
    _ask(context, "MineSend", {"entries": {name: _entry(context, name, list(args), kwargs)}})
    return True


def delete(context: Context, fun: str) -> bool:
    """Remove one of this minion's entries."""
    _ask(context, "MineDelete", {"names": [fun]})
    return True


def flush(context: Context) -> bool:
    """Remove all of this minion's entries."""
    _ask(context, "MineDelete", {"names": None})
    return True


def _ask(context: Context, request: str, body: dict[str, Any]) -> Any:
    if isinstance(context.config, MinionConfig) and context.config.is_masterless:
        return LocalMine(context).answer(request, body)
    return context.ask_master(request, body)


def _entry(context: Context, name: str, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    if kwargs.get("allow_tgt", name) in (None, "", []):
        raise TronaError("allow_tgt is blank. Name the minions that may read the entry, or leave it out for all.")
    function, allowed = kwargs.pop("mine_function", name), kwargs.pop("allow_tgt", None)
    allowed_type = kwargs.pop("allow_tgt_type", "glob")
    if allowed is not None:
        if isinstance(allowed, list) and len(allowed) > 1 and allowed_type != "list":
            raise TronaError("allow_tgt is a list, which needs `allow_tgt_type: list`.")
        allowed = ",".join(map(str, allowed)) if isinstance(allowed, list) else str(allowed)
        if allowed_type != "nodegroup" and "N@" not in allowed:
            Target(allowed, allowed_type, {})
    value, retcode = context.call_for_status(function, *args, **kwargs)
    if retcode and function not in _TELL_THEIR_STATUS:
        raise TronaError(f"{function} failed with status {retcode}: {value!s:.500}")
    packed = pack_within(as_arguments(value), limits.MINE_BYTES, "The value")
    return {"value": packed, "allow_tgt": allowed, "allow_tgt_type": allowed_type}
