"""trona-key's actions on join tokens and on the master's own keys."""

import argparse
from collections.abc import Callable
from typing import Any

from ...common.clock import format_time, parse_duration
from ...common.commandline import Parser, warn
from ...common.errors import EXIT_FAILED, EXIT_OK, UsageError
from ...common.local.caller import Caller, NotRunningError
from ...common.output.printer import Printer
from .asking import agreed

_MOST_USES = 1_000_000
_MODIFIERS = {"expires": "token", "uses": "token", "ids": "token", "force": "retire_master_keys"}
_KEY_TITLES = {
    "former": "Former keys, still in use",
    "minions_behind": "Minions that move to the current key when they next connect",
    "minions_to_upgrade": "Minions that need a former key until they are upgraded",
    "tokens_behind": "Join tokens that name a former key",
}


def add_options(parser: Parser, action: Callable[..., object]) -> None:
    action("--token", action="store_true", help="make a join token, with which a new host enrols by itself")
    parser.add_argument("--expires", metavar="TIME", help="how long the token lasts (default: 1h)")
    parser.add_argument("--uses", metavar="N", type=int, help="how many hosts the token enrols (default: 1)")
    parser.add_argument("--ids", metavar="GLOB", help="the ids that the token enrols (default: any)")
    action("--list-tokens", action="store_true", help="list the join tokens")
    action("--revoke-token", metavar="ID", help="revoke a join token")
    action("--master-keys", action="store_true", help="show the master's keys, and who needs a former one")
    action("--rotate-master-key", action="store_true", help="make a new master key, and move the minions to it")
    action("--retire-master-keys", action="store_true", help="delete the master's former keys")
    parser.add_argument("--force", action="store_true", help="retire keys even if that locks minions out")


def chosen_action(options: argparse.Namespace) -> Callable[[argparse.Namespace, Printer], int] | None:
    for modifier, name in _MODIFIERS.items():
        if _is_given(getattr(options, modifier)) and not getattr(options, name):
            raise UsageError(f"--{modifier} goes with --{name.replace('_', '-')}.")
    actions = {
        "token": _make_token,
        "list_tokens": _list_tokens,
        "revoke_token": _revoke_token,
        "master_keys": _show_master_keys,
        "rotate_master_key": _rotate,
        "retire_master_keys": _retire,
    }
    return next((action for name, action in actions.items() if _is_given(getattr(options, name))), None)


def _is_given(value: object) -> bool:
    return value is not None and value is not False


def _ask(options: argparse.Namespace, name: str, **body: Any) -> Any:
    try:
        return Caller("master", options.config_dir).call(name, body)
    except NotRunningError:
        from ..keys import offline

        return offline.trust_call(options.config_dir, name, body)


def _make_token(options: argparse.Namespace, printer: Printer) -> int:
    uses, ids = 1 if options.uses is None else options.uses, "*" if options.ids is None else options.ids
    if not 1 <= uses <= _MOST_USES:
        raise UsageError(f"--uses takes a number from 1 to {_MOST_USES:,}.")
    if not (ids and ids.isprintable()) or set(ids) & set(", "):
        raise UsageError("--ids takes one glob, such as 'web*'.")
    seconds = parse_duration("1h" if options.expires is None else options.expires)
    made = _ask(options, "make_token", seconds=seconds, uses=uses, ids=ids)
    if printer.is_for_people:
        warn(f"Token {made['id']}: {_terms(made)}. It is shown only now. Set it as join_token on the new host.")
        print(made["token"])
    else:
        printer.value(made)
    return EXIT_OK


def _terms(token: dict[str, Any]) -> str:
    until = format_time(token["expires"])
    return f"ids {token['ids']}, {token['used']} of {token['uses']} used, until {until}"


def _list_tokens(options: argparse.Namespace, printer: Printer) -> int:
    tokens = _ask(options, "tokens")
    lines = [f"{token['id']}  {token['state']:7}  {_terms(token)}, made by {token['made_by']}" for token in tokens]
    printer.value("\n".join(lines or ["There are no join tokens."]) if printer.is_for_people else tokens)
    return EXIT_OK


def _revoke_token(options: argparse.Namespace, printer: Printer) -> int:
    _ask(options, "revoke_token", id=options.revoke_token)
    said = f"Token {options.revoke_token} revoked. The keys that it enrolled stay accepted."
    printer.value(said if printer.is_for_people else {"revoked": options.revoke_token})
    return EXIT_OK


def _show_master_keys(options: argparse.Namespace, printer: Printer) -> int:
    _show(_ask(options, "master_keys"), printer)
    return EXIT_OK


def _show(keys: dict[str, Any], printer: Printer) -> None:
    lines = ["Current key:", f"  {keys['current']}"]
    for name, title in _KEY_TITLES.items():
        lines += [f"{title}:", *(f"  {member}" for member in keys[name])] if keys[name] else []
    if keys["former"] and not any(keys[name] for name in _KEY_TITLES if name != "former"):
        lines.append("Nothing needs a former key. Delete them with: trona-key --retire-master-keys")
    if "staged" in keys:
        lines += ["Next key, not yet in effect:", f"  {keys['staged']}"]
        lines.append("Copy pki_dir to every other master, and then run: trona-key --rotate-master-key")
    printer.value("\n".join(lines) if printer.is_for_people else keys)


def _rotate(options: argparse.Namespace, printer: Printer) -> int:
    if not _confirmed(options, "The master will get a new key, and keep the old one until you retire it."):
        return EXIT_FAILED
    _show(keys := _ask(options, "rotate_master_key"), printer)
    if "staged" not in keys:
        warn("Back up pki_dir now: minions that have moved refuse a master that has only the old key.")
    return EXIT_OK


def _retire(options: argparse.Namespace, printer: Printer) -> int:
    harm = " Minions and tokens that need them will be locked out." if options.force else ""
    if not _confirmed(options, f"The master's former keys will be deleted.{harm}"):
        return EXIT_FAILED
    before = _ask(options, "retire_master_keys", force=options.force)
    done = {
        "retired": before["former"],
        "locked_out": sorted(before["minions_behind"] + before["minions_to_upgrade"]),
        "revoked": before["tokens_behind"],
    }
    lines = [
        *(f"Key {finger} retired." for finger in done["retired"]),
        *(f"Minion {minion} cannot connect again until you set its master_finger." for minion in done["locked_out"]),
        *(f"Token {token} revoked." for token in done["revoked"]),
    ]
    printer.value("\n".join(lines or ["There is no former key."]) if printer.is_for_people else done)
    return EXIT_OK


def _confirmed(options: argparse.Namespace, what: str) -> bool:
    if options.yes:
        return True
    warn(what)
    if not (is_agreed := agreed(by_default=False)):
        warn("Nothing was changed.")
    return is_agreed
