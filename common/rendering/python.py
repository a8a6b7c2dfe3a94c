"""The `py` renderer: a Python file whose `run()` gives the data or text."""

import traceback
from collections.abc import Mapping
from typing import Any

from ..errors import TronaError
from ..yamlfile import Place
from .source import Text, describe
from .variables import resolved

_DUNDERS = {"salt": "salt", "grains": "grains", "pillar": "pillar", "opts": "opts", "env": "saltenv", "sls": "sls"}


def run(source: Text, names: Mapping[str, Any]) -> Any:
    everything = {**names, **{f"__{dunder}__": names[name] for dunder, name in _DUNDERS.items() if name in names}}
    try:
        # Resolving `pillar` fetches it, so a file gets only the names that it mentions.
        namespace = {name: resolved(value) for name, value in everything.items() if str(name) in source.text}
        namespace["__name__"] = source.name
        exec(compile(source.text, source.name, "exec", dont_inherit=True), namespace)
        if not callable(namespace.get("run")):
            raise TronaError("a py template must define run().")
        return namespace["run"]()
    except (Exception, SystemExit) as error:
        frames = traceback.walk_tb(error.__traceback__)
        trail: list[Place] = [source.place(line) for frame, line in frames if frame.f_code.co_filename == source.name]
        if isinstance(error, SyntaxError) and error.filename == source.name:
            raise describe(TronaError(f"{error.msg}."), [source.place(error.lineno or 1)], source.name) from error
        raise describe(error, trail, source.name) from error
