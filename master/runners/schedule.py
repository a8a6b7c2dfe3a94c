"""See and change the master's schedule of runners."""

from ...common.scheduling import functions

__functions_from__ = functions
