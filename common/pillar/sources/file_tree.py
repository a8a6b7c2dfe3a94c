"""Pillar from folders: each file's name is a key, and its content the value."""

import dataclasses
import fnmatch
from pathlib import Path
from typing import Any

from ...data.hashing import text_if_possible
from ...data.nested import merge
from ...disk import is_absent
from ...errors import TronaError
from ...rendering.renderer import Renderer
from ...targeting.target import Target
from ...trees.walking import Listing
from ..context import PillarContext, WatchedTree


def ext_pillar(
    context: PillarContext,
    minion_id: str,
    pillar: Any,
    root_dir: str,
    follow_dir_links: bool = False,
    debug: bool = False,
    keep_newline: bool | list[str] = False,
    render_default: str | None = None,
    template: bool = False,
) -> dict[str, Any]:
    """`hosts/<id>` under `root_dir`, merged over `nodegroups/<name>` for each of the minion's nodegroups."""
    renderer = Renderer(context, WatchedTree("base", Listing({}, set(), {}))) if template else None
    kept = keep_newline if isinstance(keep_newline, list) else ["*"] * keep_newline
    reader, data = _Reader(follow_dir_links, kept, renderer, render_default), dict[str, Any]()
    try:
        for root in _roots(context, root_dir):
            for folder in (*_nodegroup_folders(context, root), root / "hosts" / minion_id):
                if not is_absent(folder):
                    data = merge(data, reader.folder(folder, ""))
    except OSError as error:
        raise TronaError(f"file_tree cannot read {error.filename}: {error.strerror}.") from None
    return data


def _roots(context: PillarContext, root_dir: str) -> list[Path]:
    """A relative one is looked for in each pillar root."""
    config = context.config
    starts = config.folders(config.pillar_roots.get(context.options["pillarenv"] or "base", []))
    candidates = [Path(root_dir)] if root_dir.startswith("/") else [start / root_dir for start in starts]
    if not (roots := [root for root in candidates if not is_absent(root) and root.is_dir()]):
        raise TronaError(f"The root_dir of file_tree, {root_dir}, is not a folder.")
    return roots


def _nodegroup_folders(context: PillarContext, root: Path) -> list[Path]:
    groups = context.config.nodegroup_expressions
    names = set() if is_absent(above := root / "nodegroups") else {path.name for path in above.iterdir()}
    with context.matching() as host:
        return [above / name for name in sorted(names & set(groups)) if Target(name, "nodegroup", groups).select(host)]


@dataclasses.dataclass
class _Reader:
    follow_dir_links: bool
    keep_newline: list[str]
    renderer: Renderer | None
    pipeline: str | None

    def folder(self, folder: Path, prefix: str) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for path in sorted(folder.iterdir()):
            if path.is_dir():
                is_followed = self.follow_dir_links or not path.is_symlink()
                data[path.name] = self.folder(path, f"{prefix}{path.name}/") if is_followed else {}
            elif path.is_file():
                data[path.name] = self._value(path, prefix + path.name)
            else:
                raise TronaError(f"file_tree cannot read {path}, which is neither a file nor a folder.")
        return data

    def _value(self, path: Path, name: str) -> Any:
        content = path.read_bytes()
        if not any(fnmatch.fnmatchcase(name, glob) for glob in self.keep_newline):
            content = content.removesuffix(b"\n")
        if self.renderer:
            return self.renderer.data(str(path), content, default=self.pipeline)
        return text_if_possible(content)
