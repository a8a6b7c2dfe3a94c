"""Pillar without a master."""

import os
from typing import Any

from ..functions.context import Context
from ..trees.top import TOP_FILE


def compile_locally(context: Context, pillarenv: str | None) -> dict[Any, Any]:
    config = context.config
    roots = [folder for folders in config.pillar_roots.values() for folder in config.folders(folders)]
    if not (pillarenv or config.ext_pillar or any(os.path.lexists(root / TOP_FILE) for root in roots)):
        return {}
    from .compiler import Compiler
    from .context import PillarContext

    compiling = PillarContext(config, config.own_id, context.grains)
    compiling.secrets = context.secrets
    return Compiler(compiling, pillarenv).compile()
