"""What the master's commands offer to the shell's completion."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterable

from ...common.completion import Source, WantsFilesError, calls, in_list
from ...common.functions.context import Context
from ...common.functions.registry import Registry
from ..client import Client
from ..context import RunnerContext


def _ids(options: argparse.Namespace, word: str) -> Iterable[str]:
    return in_list(Client(options.config_dir).preview("*"), word) if options.tgt_type in ("glob", "list") else ()


def _job(options: argparse.Namespace, word: str) -> Iterable[str]:
    if not options.words:
        return _ids(options, word)
    # Only the minion's side knows the functions. The rest of the line reads the same to trona-call.
    shell, _, *typed = sys.argv[2:]
    program = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "trona-call")
    line = shlex.join(["trona-call", *options.words[1:2], word])
    return os.execv(program, [program, "--complete", shell, line, *typed])


def _copy(options: argparse.Namespace, word: str) -> Iterable[str]:
    if options.words:
        raise WantsFilesError
    return _ids(options, word)


def _runner(options: argparse.Namespace, word: str) -> Iterable[str]:
    return calls(Registry(RunnerContext.package, [], Context()), [] if options.doc else options.words, word)


def _keys(*states: str) -> Source:
    def ids(options: argparse.Namespace, word: str) -> Iterable[str]:
        keys = Client(options.config_dir).master.call("keys")["minions"]
        return in_list((minion for minion, state, *_ in keys if not states or state in states), word)

    return ids


SOURCES: dict[str, dict[str, Source]] = {
    "trona": {"words": _job},
    "trona-cp": {"words": _copy},
    "trona-run": {"words": _runner},
    "trona-key": {
        **dict.fromkeys(("accept", "reject"), _keys("pending")),
        **dict.fromkeys(("delete", "finger", "replace", "approve_grains"), _keys()),
        "list": lambda options, word: ("accepted", "unaccepted", "rejected", "denied", "all"),
    },
}
