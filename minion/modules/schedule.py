"""See and change this minion's schedule."""

from ...common.scheduling import functions

__functions_from__ = functions
