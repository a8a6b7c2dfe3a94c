"""Pillar without a master."""

from typing import Any

from ..disk import is_absent
from ..errors import TronaError
from ..functions.context import Context
from ..trees.top import TOP_FILE


def compile_locally(context: Context, pillarenv: str | None) -> dict[Any, Any]:
    config = context.config
    roots = [folder for folders in config.pillar_roots.values() for folder in config.folders(folders)]
    try:
        if not (pillarenv or config.ext_pillar) and all(is_absent(root / TOP_FILE) for root in roots):
            return {}
    except OSError as error:
        raise TronaError(f"Cannot read the pillar in {error.filename}: {error.strerror}.") from None
    from .compiler import Compiler
    from .context import PillarContext

    compiling = PillarContext(config, config.own_id, context.grains)
    compiling.secrets = context.secrets
    return Compiler(compiling, pillarenv).compile()
