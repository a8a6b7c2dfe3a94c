"""Pillar from a command that prints JSON."""

from typing import Any

from ._command import data_from


def ext_pillar(minion_id: str, pillar: Any, command: str) -> object:
    """`%s` in the command is the minion's id."""
    return data_from(command, minion_id, "json")
