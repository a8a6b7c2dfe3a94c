"""The mine of a minion that has no master: its own entries, in a file. It answers as a master would."""

import time
from typing import Any

from ..common.codec import pack, unpack
from ..common.disk import locked_folder, make_private_folder, write_whole
from ..common.functions.context import Context
from ..common.targeting.population import OneHost
from ..common.targeting.target import Target

_PATIENCE_SECONDS = 30


class LocalMine:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._path = context.config.state_path / "mine" / "entries"

    def answer(self, request: str, body: dict[str, Any]) -> Any:
        if request == "MineGet":
            return self._get(body["tgt"], body["tgt_type"], body["names"])
        make_private_folder(self._context.config.state_path)
        with locked_folder(make_private_folder(self._path.parent), patience=_PATIENCE_SECONDS):
            entries = self._read()
            if request == "MineSend":
                sent = {name: (time.time(), entry["value"]) for name, entry in body["entries"].items()}
                entries = sent if body.get("replace_all") else entries | sent
            else:
                entries = {name: entry for name, entry in entries.items() if name not in (body["names"] or entries)}
            write_whole(self._path, pack(entries))
        return None

    def _get(self, tgt: str | list[str], tgt_type: str, names: list[str]) -> list[tuple[str, str, float, bytes]]:
        context, minion = self._context, self._context.options["id"]
        target = Target(tgt, tgt_type, context.config.nodegroup_expressions)
        found = [(name, minion, time.time() - at, value) for name, (at, value) in self._read().items() if name in names]
        return found if found and target.select(OneHost(minion, context.grains, lambda: context.pillar)) else []

    def _read(self) -> dict[str, tuple[float, bytes]]:
        """Each entry's time and packed value."""
        try:
            return dict(unpack(self._path.read_bytes()))
        except (FileNotFoundError, PermissionError):  # a user who runs with --local may have no state folder
            return {}
