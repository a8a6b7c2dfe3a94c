"""trona-key: list, accept, reject, replace and delete minions' keys."""

import argparse
import fnmatch
import re
import sys
from glob import has_magic
from typing import Any, NamedTuple

from ...common.codec import unpack
from ...common.commandline import Parser, command, warn
from ...common.errors import EXIT_FAILED, EXIT_OK, NoMatchError, TronaError, UsageError
from ...common.local.caller import Caller, NotRunningError
from ...common.output.printer import Printer, add_output_options
from ...common.output.text import CYAN, GREEN, RED, YELLOW
from . import key_trust
from .asking import agreed


class _Group(NamedTuple):
    name: str  # Salt's, in JSON
    title: str
    colour: str


_GROUPS = {
    "accepted": _Group("minions", "Accepted Keys", GREEN),
    "denied": _Group("minions_denied", "Denied Keys", YELLOW),
    "pending": _Group("minions_pre", "Unaccepted Keys", RED),
    "rejected": _Group("minions_rejected", "Rejected Keys", CYAN),
}
_OTHER_GROUPS = {
    "local": _Group("local", "Local Keys", CYAN),
    "grains": _Group("minions_grains_pending", "Grains Awaiting Approval", YELLOW),
}
_STATE_WORDS = {
    "acc": "accepted",
    "den": "denied",
    "pre": "pending",
    "un": "pending",
    "pen": "pending",
    "rej": "rejected",
}
_FINGERPRINT = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){31}", re.IGNORECASE)
_DONE = {"accept": "accepted", "reject": "rejected", "delete": "deleted"}


class _Key(NamedTuple):
    minion: str
    state: str
    key: bytes
    fingerprint: str


def _parser() -> Parser:
    parser = Parser("trona-key", "Manage minions' keys. IDS is a glob or a fingerprint, or several with commas.")
    action = parser.add_mutually_exclusive_group().add_argument
    action("-L", "--list-all", action="store_true", help="list all keys (the default)")
    action("-l", "--list", metavar="STATE", help="list the accepted, unaccepted, rejected or denied keys")
    for verb in _DONE:
        action(f"-{verb[0]}", f"--{verb}", metavar="IDS", help=f"{verb} these keys")
        action(f"-{verb[0].upper()}", f"--{verb}-all", dest=verb, action="store_const", const="*", help=f"{verb} all")
    action("--replace", metavar="ID", help="take a rebuilt host's waiting key in place of its old one")
    parser.add_argument("--new-key", metavar="FINGERPRINT", help="the waiting key that --replace must take")
    action("-f", "--finger", metavar="IDS", help="print these keys' fingerprints")
    action("-F", "--finger-all", action="store_true", help="print every fingerprint, and the master's")
    action("--approve-grains", metavar="IDS", help="pin these minions' changed grains at their new values")
    action("--gen-keys", metavar="NAME", help="write a new pair, NAME.pem and NAME.pub, for pre-seeding")
    parser.add_argument("--gen-keys-dir", metavar="DIR", default=".", help="where to write the pair")
    key_trust.add_options(parser, action)
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask")
    for state in ("accepted", "rejected", "denied"):
        parser.add_argument(f"--include-{state}", action="store_true", help=f"let -a or -r act on {state} keys too")
    parser.add_argument("--include-all", action="store_true", help="let -a or -r act on accepted and rejected keys too")
    add_output_options(parser)
    return parser


@command
def main() -> int:
    options = _parser().parse(completed_in=__package__)
    printer = Printer(options)
    if options.new_key is not None and options.replace is None:
        raise UsageError("--new-key goes with --replace.")
    if action := key_trust.chosen_action(options):
        return action(options, printer)
    if options.gen_keys is not None:
        return _generate(options.gen_keys, options.gen_keys_dir)
    if options.approve_grains is not None:
        return _approve_grains(options, printer)
    listing = _ask(options.config_dir, "keys")
    keys = [_Key(*entry) for entry in listing["minions"]]
    if options.replace is not None:
        return _replace([key for key in keys if key.minion == options.replace], options, printer)
    for verb in _DONE:
        if getattr(options, verb) is not None:
            return _change(verb, keys, options, printer)
    if options.finger_all or options.finger is not None:
        return _show_fingerprints(keys, listing["master"], options.finger, printer)
    states = _states_named(options.list or "all")
    groups: dict[str, Any] = {state: [key.minion for key in keys if key.state == state] for state in states}
    if listing.get("grains") and not options.list:
        groups["grains"] = {minion: ", ".join(names) for minion, names in listing["grains"].items()}
    _show(groups, printer)
    return EXIT_OK


def _ask(config_dir: str, name: str, body: Any = None) -> Any:
    """Ask the running master, or else its store."""
    try:
        return Caller("master", config_dir).call(name, body)
    except NotRunningError:
        from ..keys import offline

        return offline.change(config_dir, **body) if body else offline.listing(config_dir)


def _states_named(word: str) -> list[str]:
    states = [state for prefix, state in _STATE_WORDS.items() if word.startswith(prefix)]
    if not states and word != "all":
        raise UsageError(f"-l takes accepted, unaccepted, rejected, denied or all, not '{word}'.")
    return states or list(_GROUPS)


def _matching(keys: list[_Key], patterns: str) -> list[_Key]:
    """A fingerprint picks one of several keys under an id."""
    wanted = list(dict.fromkeys(map(str.strip, patterns.split(","))))
    ids, fingerprints = {key.minion for key in keys}, {key.fingerprint for key in keys}
    # Never by id as well: a minion chooses its id, and could take another's fingerprint for it.
    by_fingerprint = {each: fingerprints & {each.lower()} for each in wanted if _FINGERPRINT.fullmatch(each)}
    by_id = {each: _ids_matching(ids, each) for each in wanted if each not in by_fingerprint}
    ids, fingerprints = set().union(*by_id.values()), set().union(*by_fingerprint.values())
    for pattern in wanted:
        if (ids or fingerprints) and pattern and not (by_id.get(pattern) or by_fingerprint.get(pattern)):
            warn(f"No key matches '{pattern}'.")
    return [key for key in keys if key.minion in ids or key.fingerprint in fingerprints]


def _ids_matching(ids: set[str], pattern: str) -> set[str]:
    """A plain id is looked up, since a list of them may be as long as the fleet."""
    return set(fnmatch.filter(ids, pattern)) if has_magic(pattern) else ids & {pattern}


def _change(verb: str, keys: list[_Key], options: argparse.Namespace, printer: Printer) -> int:
    patterns = getattr(options, verb)
    matching = _matching(keys, patterns)
    chosen = [key for key in matching if verb == "delete" or _is_open_to(verb, key.state, options)]
    if not chosen:
        if patterns != "*" and not any(key.state == _DONE[verb] for key in matching):
            hint = f" See --include-{matching[0].state}." if matching else ""
            raise NoMatchError(f"No {'' if verb == 'delete' else 'unaccepted '}key matches '{patterns}'.{hint}")
        warn(f"There is no key left to {verb}.")
    elif not options.yes and not _confirmed(verb, chosen):
        warn("Nothing was changed.")
        return EXIT_FAILED
    changed = _ask(
        options.config_dir, "change_keys", {"action": verb, "keys": [(key.minion, key.key) for key in chosen]}
    )
    if printer.is_for_people:
        printer.value("\n".join(f"Key for minion {minion} {_DONE[verb]}." for minion in changed))
    else:
        printer.value({_GROUPS[_DONE[verb]].name if verb != "delete" else "deleted": changed})
    if len(changed) < len(chosen):
        raise TronaError("Some keys changed meanwhile, and were left as they are. List them again.")
    return EXIT_OK


def _replace(keys: list[_Key], options: argparse.Namespace, printer: Printer) -> int:
    minion, new = options.replace, _successor(keys, options.replace, options.new_key)
    old = next((key.fingerprint for key in keys if key.state in ("accepted", "rejected")), None)
    warn(f"{minion}\n  old key: {old or 'none'}\n  new key: {new.fingerprint}")
    warn("The old host's queued jobs, grains, pinned grains and mine data go with its key.")
    if not options.yes and not agreed(by_default=False):
        warn("Nothing was changed.")
        return EXIT_FAILED
    if not _ask(options.config_dir, "change_keys", {"action": "accept", "keys": [(minion, new.key)]}):
        raise TronaError("The new key was removed meanwhile, and nothing was changed. List the keys again.")
    done = {"id": minion, "old": old, "new": new.fingerprint}
    printer.value(f"Key for minion {minion} replaced." if printer.is_for_people else done)
    return EXIT_OK


def _successor(keys: list[_Key], minion: str, fingerprint: str | None) -> _Key:
    """Anyone can leave a key under an id, so one of several is never picked by its age."""
    waiting = [key for key in keys if key.state in ("denied", "pending")]
    if not waiting:
        raise NoMatchError(f"No new key is waiting under the id '{minion}'. Start the rebuilt host's minion first.")
    chosen = [key for key in waiting if fingerprint is None or key.fingerprint == fingerprint.lower()]
    if len(chosen) == 1:
        return chosen[0]
    choices = "".join(f"\n  {key.fingerprint}" for key in waiting)
    if not chosen:
        raise NoMatchError(f"No key that is waiting under {minion} has that fingerprint. These are waiting:{choices}")
    raise UsageError(
        f"Several keys are waiting under {minion}. Run `trona-call --local key.finger` on the host, "
        f"and name its key with --new-key:{choices}"
    )


def _approve_grains(options: argparse.Namespace, printer: Printer) -> int:
    master = Caller("master", options.config_dir)
    changes = master.call("grain_changes", {"patterns": options.approve_grains.split(",")})
    for minion, grains in changes.items():
        for name, values in grains.items():
            before, after = (repr(unpack(value))[:200] if value else "not set" for value in values)
            warn(f"{minion}: {name}: {before} -> {after}")
    if not changes:
        warn("No grain has changed.")
    # Naming the minions is the decision, so only a person at a terminal is asked again.
    elif not options.yes and sys.stdin.isatty() and not agreed(by_default=True):
        warn("Nothing was changed.")
        return EXIT_FAILED
    approved = {minion: {name: values[1] for name, values in grains.items()} for minion, grains in changes.items()}
    master.call("approve_grains", {"values": approved})
    lines = "\n".join(f"Grains of minion {minion} approved." for minion in approved)
    printer.value(lines if printer.is_for_people else {minion: sorted(names) for minion, names in approved.items()})
    return EXIT_OK


def _is_open_to(verb: str, state: str, options: argparse.Namespace) -> bool:
    if state == _DONE[verb]:
        return False
    return state == "pending" or getattr(options, f"include_{state}") or (options.include_all and state != "denied")


def _confirmed(verb: str, chosen: list[_Key]) -> bool:
    warn(f"These keys will be {_DONE[verb]}:")
    for key in chosen:
        warn(f"  {key.minion}  ({key.state})  {key.fingerprint}")
    return agreed(by_default=verb != "delete")


def _show_fingerprints(keys: list[_Key], master: str, patterns: str | None, printer: Printer) -> int:
    groups: dict[str, Any] = {}
    if patterns in (None, "master.pub"):
        groups["local"] = {"master.pub": master}
    for key in keys if patterns is None else _matching(keys, patterns):
        group = groups.setdefault(key.state, {})
        group[key.minion] = f"{group[key.minion]}, {key.fingerprint}" if key.minion in group else key.fingerprint
    if not groups:
        raise NoMatchError(f"No key matches '{patterns}'.")
    _show(groups, printer)
    return EXIT_OK


def _show(by_state: dict[str, Any], printer: Printer) -> None:
    groups = {((_GROUPS | _OTHER_GROUPS)[state]): members for state, members in by_state.items()}
    if printer.form != "nested":
        printer.value({group.name: members for group, members in groups.items()})
        return
    for group, members in groups.items():
        lines = [f"{name}:  {members[name]}" if isinstance(members, dict) else name for name in members]
        print(printer.paint(f"{group.title}:", group.colour), *lines, sep="\n")


def _generate(name: str, folder_name: str) -> int:
    from pathlib import Path

    from ...common.channel import keyfiles

    folder = Path(folder_name)
    if not name or "/" in name:
        raise UsageError("--gen-keys takes a name. Give the folder with --gen-keys-dir.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        public = keyfiles.generate(folder, name).public_key().public_bytes_raw()
    except FileExistsError:
        raise TronaError(f"{folder / name}.pem exists already, and was left as it is.") from None
    (folder / f"{name}.pub").chmod(0o644)  # root copies it to a master that runs as another user
    print(f"Wrote {folder / name}.pem and {folder / name}.pub: {keyfiles.fingerprint(public)}")
    return EXIT_OK
