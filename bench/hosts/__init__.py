"""Formulas applied in containers, and how the hosts that result are compared."""

import sys

from ..installations import CHECKOUT

sys.path.append(str(CHECKOUT / "tests"))  # the tests' containers serve here too, and import their neighbours by name
