"""What users' code counts on at an interpreter's exit, which a forked job skips."""

import atexit
import sys
from types import ModuleType

# Listed apart, since a search of sys.modules would make each job copy a page for every module.
users_modules: dict[str, ModuleType] = {}


def finish_up() -> None:
    atexit._run_exitfuncs()
    for module in list(users_modules.values()):
        vars(module).clear()  # closes the files that it holds open
    sys.stdout.flush()
    sys.stderr.flush()
