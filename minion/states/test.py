"""States that do nothing to the host, for trying out trees and for notes to the operator."""

from ...common.states import trials

__functions_from__ = trials
