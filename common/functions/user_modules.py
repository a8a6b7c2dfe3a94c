"""Loading a user's module, and asking it under which name it wants to be known."""

import importlib.util
import inspect
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import TronaError
from ..standins.table import NoStandInError
from .context import Context
from .function import public_members
from .user_code import UserCode


class DeclinedError(TronaError):
    """The module is sound, but is not meant for this host."""


class UserModule(NamedTuple):
    name: str
    functions: dict[str, Callable[..., Any]]


def load_user_module(own_name: str, source: Path | str, code: UserCode, context: Context) -> UserModule:
    """`source` is a file, or the name of an installed module."""
    home = str(source)
    try:
        source, package = (source, "") if isinstance(source, Path) else _installed(source)
        module = code.load(source, package=package)
        if inspect.isfunction(start := vars(module).get("__init__")):
            start(context.options)
        verdict = getattr(module, "__virtual__", lambda: own_name)()
        functions = public_members(module, (module.__name__, home))
    except NoStandInError as error:
        raise TronaError(f"{error.place}: the module does not load: {error.problem}") from None
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a user's code
        place = _place(error, str(source))
        raise TronaError(f"{place}: the module does not load: {type(error).__name__}: {error}") from None
    answer, *reasons = verdict if isinstance(verdict, tuple) and verdict else (verdict,)
    if not answer:
        reason = reasons[0] if reasons else f"its __virtual__ returned {answer}"
        raise DeclinedError(f"{source}: the module is not available: {reason}")
    name = answer if answer == own_name else getattr(module, "__virtualname__", answer)
    return UserModule(name if isinstance(name, str) else own_name, functions)


def _installed(name: str) -> tuple[Path, str]:
    """Its file, and the package that holds it unless it is one itself."""
    spec = importlib.util.find_spec(name)
    if not (spec and spec.origin):
        raise ModuleNotFoundError("an entry point names it, but it is not installed")
    return Path(spec.origin), "" if spec.submodule_search_locations else spec.parent or ""


def _place(error: BaseException, source: str) -> str:
    """The last line of the user's that ran, which may be in another file than the module's."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"{error.filename}:{error.lineno}"
    frames = traceback.walk_tb(error.__traceback__)
    places = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames if "__salt__" in frame.f_globals]
    return places[-1] if places else source
