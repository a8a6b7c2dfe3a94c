"""What the master serves: files, pillar and the mine, with the calls that reach them from either side."""

from collections.abc import Set
from typing import Any

from ..common.channel.noise import sha256
from ..common.codec import pack, unpack
from ..common.database import Database
from ..common.errors import NoMatchError, TronaError
from ..common.jobs.workers import Workers
from ..common.local.server import Calls
from ..common.messages import (
    GetManifest,
    GetPillar,
    ListEnvironments,
    MineDelete,
    MineGet,
    MineSend,
    PushFile,
    ReadBlobs,
)
from ..common.records import Record
from ..common.targeting.target import Target
from ..common.trees.tree import TopRules
from .config import MasterConfig
from .files.receiving import Receiver
from .files.server import FileServer
from .files.uploading import Uploads
from .fleet import Fleet
from .mine import Mine
from .network.peer import Peer
from .pillar.pinning import Pinning
from .pillar.service import Pillars
from .requests import ApproveGrains, DropUploads, GrainChanges, ReadMine, Selection, ShowPillar, Upload
from .store import mine


class Content:
    def __init__(self, config: MasterConfig, store: Database, fleet: Fleet, workers: Workers) -> None:
        self._fleet = fleet
        self.files = FileServer(config)
        receiver, uploads = Receiver(), Uploads(self.files, store if fleet.cluster.is_shared else None)
        self.pinning = Pinning(config, store, fleet, workers)
        self.pillars = Pillars(config, fleet, self.pinning, workers)
        self._mine = Mine(config, store, fleet, self.pinning, self.pillars)
        fleet.on_forget += [self.pinning.forget, self.pillars.forget]
        self.for_minions: dict[Any, Any] = {
            ListEnvironments: lambda peer, message: self._environments(),
            GetManifest: lambda peer, message: self.files.changes(message.saltenv, message.known, message.links),
            ReadBlobs: lambda peer, message: uploads.read(message.parts),
            PushFile: lambda peer, message: receiver.receive(self.files.config, peer.minion, message),
            GetPillar: self._get_pillar,
            MineGet: lambda peer, message: self._mine.get(message, peer.minion),
            MineSend: lambda peer, message: self._mine.send(peer.minion, message),
            MineDelete: lambda peer, message: store.write(mine.delete, peer.minion, message.names),
        }
        self.for_operators = self._operators_calls(uploads)

    def _operators_calls(self, uploads: Uploads) -> Calls:
        return {
            "environments": (Record, lambda request, uid: self._environments()),
            "manifest": (
                GetManifest,
                lambda request, uid: self.files.changes(request.saltenv, request.known, request.links),
            ),
            "read_files": (ReadBlobs, lambda request, uid: uploads.read(request.parts)),
            "update_files": (Record, lambda request, uid: self.files.git.update()),
            "upload": (Upload, lambda piece, uid: uploads.add(piece)),
            "drop_uploads": (DropUploads, lambda request, uid: uploads.drop(request.names)),
            "show_pillar": (ShowPillar, self._show_pillar),
            "last_pillars": (Selection, self._last_pillars),
            "mine": (
                ReadMine,
                lambda request, uid: self._mine.get(request, request.asker, may_render=not request.asker),
            ),
            "grain_changes": (GrainChanges, self._grain_changes),
            "approve_grains": (ApproveGrains, lambda request, uid: self.pinning.approve(request.values)),
        }

    def configure(self, config: MasterConfig) -> None:
        self.pinning.config = self._mine.config = config
        self.files.configure(config)
        self.pillars.configure(config)

    async def _environments(self) -> dict[str, Any]:
        return {
            "environments": await self.files.environments(),
            "nodegroups": self.files.config.nodegroup_expressions,
            "top_rules": TopRules.of(self.files.config)._asdict(),
        }

    async def _get_pillar(self, peer: Peer, message: GetPillar) -> dict[str, Any]:
        render = await self.pillars.for_minion(peer.minion, message.pillarenv, is_default=message.is_default)
        if message.is_default and self._fleet.cluster.is_shared:
            self._fleet.cluster.tell("pillar", peer.minion, sha256(render.data))
        data = render.data if message.takes_spellings else pack(unpack(render.data))
        return {"data": data, "secrets": pack(render.secrets)}

    async def _show_pillar(self, request: ShowPillar, uid: int) -> dict[str, Any]:
        render = await self.pillars.explained(request.minion, request.pillarenv, request.grains)
        if render.fault:
            raise TronaError(render.fault)
        return {"data": render.data, "layers": render.layers}

    async def _last_pillars(self, request: Selection, uid: int) -> dict[str, bytes | None]:
        minions = await self.select(Target(request.tgt, request.tgt_type, self.files.config.nodegroup_expressions))
        return {minion: self._fleet.pillars.grains.packed(minion) for minion in sorted(minions)}

    async def prepare_for(self, target: Target) -> None:
        if target.reads_pillar:
            await self.pillars.render_missing(self._fleet.ids)

    async def select(self, target: Target) -> Set[str]:
        await self.prepare_for(target)
        return target.select(self._fleet)

    async def _grain_changes(self, request: GrainChanges, uid: int) -> dict[str, Any]:
        if not (changes := self.pinning.changes(request.patterns)):
            raise NoMatchError(f"No minion that has connected matches '{','.join(request.patterns)}'.")
        return {minion: grains for minion, grains in changes.items() if grains}
