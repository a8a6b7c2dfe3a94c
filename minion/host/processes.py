"""The process table."""

import os
import re
from typing import NamedTuple

import psutil

from ...common.errors import TronaError


class Process(NamedTuple):
    handle: psutil.Process  # knows its start time, so a signal never reaches a new owner of the pid
    name: str
    user: str
    arguments: list[str]

    @property
    def command(self) -> str:
        """The command line as ps shows it: a kernel thread has only a name, in brackets."""
        return " ".join(self.arguments) or f"[{self.name}]"


def read_processes() -> list[Process]:
    return [
        Process(handle, handle.info["name"] or "", handle.info["username"] or "", handle.info["cmdline"] or [])
        for handle in psutil.process_iter(["name", "username", "cmdline"])
    ]


def other_processes() -> list[Process]:
    """Every process but this one, whose own command line may hold the pattern that is searched for."""
    return [process for process in read_processes() if process.handle.pid != os.getpid()]


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise TronaError(
            f"'{pattern}' is not a regular expression: {error}. Put a backslash before special characters."
        ) from None
