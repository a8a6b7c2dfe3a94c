"""The parts that only a master on a shared store has."""

from collections.abc import Coroutine
from typing import Any

from ...common.jobs.supervisor import Supervisor
from ..events.shipping import EventShipping
from ..files.server import FileServer
from ..keys.enrolment import Enrolment
from .comparing import Comparer
from .following import Follower
from .membership import Membership
from .schedule import SharedScheduler
from .shared_key import SharedKey


class Sharing:
    def __init__(
        self,
        membership: Membership,
        follower: Follower,
        enrolment: Enrolment,
        supervisor: Supervisor,
        shipping: EventShipping,
        files: FileServer,
    ) -> None:
        self.scheduler = SharedScheduler(supervisor, membership)
        self.key = SharedKey(membership, follower.notes, enrolment)
        self.comparer = Comparer(follower.notes, files, shipping.failing)
        self._membership = membership
        self._follower = follower
        self._shipping = shipping

    def services(self) -> list[Coroutine[Any, Any, None]]:
        lead = self._membership.lead
        return [*self._follower.services(), self.key.follow(), lead(self.scheduler.lead), lead(self._shipping.lead)]
