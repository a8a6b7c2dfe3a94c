"""Choosing a job's returners on a command line."""

import argparse
from typing import Any

from ..errors import UsageError
from .names import in_order


def add_returner_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--return", dest="ret", action="append", metavar="NAMES", help="returners to give the result to, in order")
    add("--return_config", "--return-config", default="", metavar="NAME", help="use the settings under NAME.<returner>")
    add("--return_kwargs", "--return-kwargs", metavar="MAP", help="settings that win over the configured ones")


def returner_choice(options: argparse.Namespace) -> dict[str, Any]:
    """A job's `ret`, `ret_config` and `ret_kwargs`."""
    overrides = {}
    if options.return_kwargs:
        from ..functions.conversion import Word, untyped

        overrides = untyped(Word(options.return_kwargs))
        if not (isinstance(overrides, dict) and all(isinstance(key, str) for key in overrides)):
            raise UsageError("--return_kwargs takes a map, such as '{filename: /tmp/results}'.")
    return {"ret": in_order(options.ret), "ret_config": options.return_config, "ret_kwargs": overrides}
