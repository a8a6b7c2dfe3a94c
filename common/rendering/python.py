"""The `py` renderer: a Python file whose `run()` gives the data or text."""

import contextlib
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from ..errors import TronaError
from ..functions.context import Context
from ..functions.user_code import UserCode
from ..standins.table import NoStandInError
from .source import Text, describe
from .variables import resolved

_DUNDERS = {"grains": "grains", "pillar": "pillar", "opts": "opts", "env": "saltenv", "sls": "sls"}


def run(context: Context, source: Text, names: Mapping[str, Any]) -> Any:
    with faults_placed({source.name: source}):
        namespace = namespace_of(source, names, UserCode(context))
        exec(compile(source.text, source.name, "exec", dont_inherit=True), namespace)
        if not callable(namespace.get("run")):
            raise TronaError("a py template must define run().")
        return namespace["run"]()


def namespace_of(source: Text, names: Mapping[str, Any], code: UserCode) -> dict[str, Any]:
    """Resolving `pillar` fetches it, so a file gets only the names that it mentions."""
    everything = {**names, **{f"__{dunder}__": names[name] for dunder, name in _DUNDERS.items() if name in names}}
    mentioned = {name: resolved(value) for name, value in everything.items() if str(name) in source.text}
    return code.dunders | mentioned | {"__name__": source.name}


@contextlib.contextmanager
def faults_placed(sources: Mapping[str, Text]) -> Iterator[None]:
    """Turn what the code of `sources` raises into a RenderError. The first is the file that was asked for."""
    try:
        yield
    except (Exception, SystemExit) as error:
        lines = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        fault = error
        if isinstance(error, SyntaxError) and error.filename in sources:
            fault = TronaError(f"{error.msg}.")
            lines.append((str(error.filename), error.lineno or 1))
        elif isinstance(error, NoStandInError) and error.place.rpartition(":")[0] in sources:
            fault = TronaError(error.problem)
        trail = [sources[file].place(line) for file, line in lines if file in sources]
        raise describe(fault, trail, next(iter(sources))) from error
