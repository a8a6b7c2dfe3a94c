"""Pillar from a command that prints YAML."""

from typing import Any

from ._command import data_from


def ext_pillar(minion_id: str, pillar: Any, command: str) -> object:
    """`%s` in the command is the minion's id."""
    return data_from(command, minion_id, "yaml")
