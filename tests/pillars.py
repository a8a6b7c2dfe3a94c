"""Compiling a pillar in this process."""

from fleet import write_tree
from trona.common.pillar.compiler import Compiler
from trona.common.pillar.context import PillarContext
from trona.master.config import MasterConfig

GRAINS = {"role": "web", "os": "Debian", "ipv4": ["10.0.0.7"]}


def compiled(folder, files, minion="web1", grains=GRAINS, **settings):
    """A name in `files` is in the base environment, unless it starts with `../dev/`."""
    write_tree(folder / "base", files)
    roots = {"dev": [str(folder / "dev")], "base": [str(folder / "base")]}
    config = MasterConfig(config_dir=str(folder), root_dir=str(folder), pillar_roots=roots, **settings)
    return Compiler(PillarContext(config, minion, grains | {"id": minion}), config.pillarenv).compile()
