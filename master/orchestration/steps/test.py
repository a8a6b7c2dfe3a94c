"""Steps that do nothing: for notes, checks of the pillar, and places to hang requisites on."""

from ....common.states import trials

__functions_from__ = trials
