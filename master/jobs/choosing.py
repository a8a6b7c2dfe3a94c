"""Choosing a job's targets: who is sent it now, for whom it is held, and who cannot be reached."""

import random
import time

from ...common.errors import NoMatchError, UsageError
from ...common.messages import MINION_ID_RULE, is_minion_id
from ...common.targeting.target import Target
from ..fleet import Fleet
from ..requests import Publish
from ..store import targets
from ..store.jobs import Plan
from .batching import Rollout
from .harmless import is_harmless


class UnconfirmedError(Exception):
    """The operator must be asked first."""

    def __init__(self, hosts: int) -> None:
        self.hosts = hosts


def plan_for(request: Publish, target: Target, fleet: Fleet, default_timeout: float) -> Plan:
    timeout, now = request.timeout or default_timeout, time.time()
    plan = Plan([], [], {}, now + (request.queue or timeout), request.output)
    selected = list(target.select(fleet))
    if request.subset:
        random.shuffle(selected)
        selected = sorted(selected, key=lambda minion: not fleet.is_online(minion))[: request.subset]
    for minion in selected:
        if fleet.is_online(minion):
            plan.send.append(minion)
        elif request.queue or request.batches or fleet.is_expected(minion):
            plan.hold.append(minion)
        else:
            contact = fleet.contacts.get(minion)
            plan.unreachable[minion] = targets.offline_reason(contact.last_seen if contact else None)
    for minion in target.named_ids:
        if not is_minion_id(minion):
            raise UsageError(f"'{minion}' is not a minion id, which has {MINION_ID_RULE}.")
        if minion not in fleet.ids:
            plan.unreachable[minion] = "Not sent: the minion is not enrolled (no accepted key has this id)."
    for minion in () if request.subset and len(selected) == request.subset else fleet.undecided_by(target):
        plan.unreachable[minion] = "Not sent: its pillar does not render, so the target may or may not match it."
    if not request.batches:
        return plan
    rollout = Rollout.of(request.batches, len(selected), timeout, now + (request.queue or 0))
    return plan._replace(send=[], hold=selected, rollout=rollout)


def check_is_confirmed(request: Publish, plan: Plan, confirm_over: int) -> None:
    if request.confirmed is not None:
        hosts = len(plan.send) + len(plan.hold)
        at_once = min(hosts, max(plan.rollout.sizes)) if plan.rollout else hosts
        if at_once > max(request.confirmed, confirm_over) and not is_harmless(request):
            raise UnconfirmedError(at_once)


def no_match(request: Publish) -> NoMatchError:
    return NoMatchError(f"No accepted minion matches the {request.tgt_type} target '{request.tgt}'.")
