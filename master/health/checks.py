"""What needs attention. A check is a function from the facts to findings, listed in CHECKS."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import msgspec

from ...common import VERSION
from ...common.clock import format_time
from ...common.limits import MIB
from ...common.messages import Condition
from ..store.health import MOST_COUNTED
from .facts import Facts
from .findings import Finding, counted

T = TypeVar("T", str, tuple[str, str])

_LOW_SHARE = 0.05
_LOW_BYTES, _AMPLE_BYTES = 256 * MIB, 10 * 1024 * MIB
_LOW_INODES = 1000
_LAG_SECONDS = 60
_SKEW_SECONDS = 2
_TREES_STEP = "Copy the right tree to the others. For git, run trona-run fileserver.update on each."
# By trouble: what the entry does, and the next step. `{run}` starts a command that reaches its daemon.
_SCHEDULE_TROUBLES = {
    "failed": ("failed on its last run", "trona-run jobs.list_jobs schedule={name} outcome=failed limit=5"),
    "stuck": (
        "is skipping runs behind one that began over an hour ago",
        "{run} schedule.list shows the run's jid. End it if it hangs.",
    ),
    "invalid": ("is invalid, and never runs", "Correct the entry. The daemon's log says what is wrong with it."),
}
_BEACON_TROUBLES = {
    "failed": "is failing",
    "stuck": "hangs",
    "invalid": "has a bad config",
    "flooded": "makes more events than can be delivered",
}
_REACTOR_STEPS = {
    "render": "Try the file with trona-run reactor.test event=NUMBER, and correct it. An edit takes effect at once.",
    "hang": "Find what the template waits for, and move slow work into a job or a runner.",
    "action": "Try the file with trona-run reactor.test event=NUMBER, and check the action's target and function.",
    "loop": "Narrow the tag's glob, or add an {% if %}, so that the reaction does not set itself off.",
    "storm": "Find what sends the events. If they are all wanted, raise the setting.",
    "runner": "See what it did with trona-run jobs.list_jobs user=Reactor, and run it by hand if it is still needed.",
    "gap": "Raise keep_jobs_bytes. Apply by hand what the lost events would have caused.",
}


def disk(facts: Facts) -> Iterator[Finding]:
    for each in {each.device: each for each in reversed(facts.disks) if each.size}.values():
        step = "Free some room there, or lower keep_jobs_bytes. On a full disk the master takes no jobs or results."
        if each.free < min(max(_LOW_SHARE * each.size, _LOW_BYTES), _AMPLE_BYTES):
            room = f"{each.free // MIB:,} of {each.size // MIB:,} MiB"
            yield Finding(problem=f"The master's disk has {room} free, at {each.path}.", next_step=step)
        elif each.free_inodes is not None and each.free_inodes < _LOW_INODES:
            left = counted(each.free_inodes, "inode")
            yield Finding(problem=f"The master's disk has {left} free, at {each.path}.", next_step=step)
    yield from _about(
        {minion: "" for minion, condition in sorted(facts.conditions.items()) if condition.disk_full},
        "Jobs are refused for a full disk on {}.",
        "Log in there, and free room on the disks that hold /var/lib/trona and cachedir. No restart is needed.",
    )


def masters(facts: Facts) -> Iterator[Finding]:
    for master in facts.masters:
        if not master.is_up:
            yield Finding(
                problem=f"The master {master.label} has been silent for {master.silent_seconds:,.0f} s.",
                next_step="Start it, or see its log. One that is gone for good is forgotten after a day.",
            )
        elif abs(master.clock_lead) > _SKEW_SECONDS:
            skew = f"{abs(master.clock_lead):,.0f} s {'ahead of' if master.clock_lead > 0 else 'behind'}"
            yield Finding(
                problem=f"The clock of the master {master.label} is {skew} the database's.",
                next_step="Run NTP on both hosts. Deadlines and schedules follow the masters' clocks.",
            )
    if sides := _sides({master.label: master.version for master in facts.masters if master.is_up}):
        yield Finding(problem=f"The masters run different versions: {sides}.", next_step="Upgrade the older ones.")


def drift(facts: Facts) -> Iterator[Finding]:
    answers = {one.label: facts.digests[one.name] for one in facts.masters if one.is_up and one.name in facts.digests}
    for label in (label for label, answer in answers.items() if not answer):
        yield Finding(problem=f"The master {label} did not describe its trees in time.", next_step="See its log.")
    digests = {label: answer.of for label, answer in answers.items() if answer}
    for part in sorted({part for each in digests.values() for part in each}):
        if sides := _sides({label: each.get(part, "") for label, each in digests.items()}):
            step = "Make it equal on all, and reload them." if part.startswith("setting") else _TREES_STEP
            yield Finding(problem=f"The {part} differs between masters: {sides}.", next_step=step)


def offline(facts: Facts) -> Iterator[Finding]:
    away = sorted((member for member in facts.members if not member.online), key=lambda one: -(one.last_seen or 0))
    yield from _about(
        {one.minion: f"last seen {format_time(one.last_seen)}" if one.last_seen else "never seen" for one in away},
        "No connection from {}.",
        "On the host, run trona-minion --diagnose. If the host is gone for good, run trona-key -d ID here.",
    )


def clones(facts: Facts) -> Iterator[Finding]:
    yield from _about(
        {minion: f"connected from {held}, refused from {other}" for minion, held, other in sorted(facts.clones)},
        "A second host is using the id and key of {}.",
        "On the copy, set another id, delete minion.pem and minion.pub from pki_dir, and restart it.",
    )


def keys(facts: Facts) -> Iterator[Finding]:
    yield from _about(
        {minion: "" for minion, state in facts.unaccepted_keys if state == "pending"},
        "A key is waiting for {}.",
        "Check its fingerprint with trona-key -f ID. Then accept it with -a ID, or reject it with -r ID.",
    )
    yield from _about(
        {minion: "" for minion, state in facts.unaccepted_keys if state == "denied"},
        "A second key was offered, and denied, for {}.",
        "Compare fingerprints with trona-key -f ID. If the host was rebuilt, run trona-key --replace ID.",
    )


def grains(facts: Facts) -> Iterator[Finding]:
    yield from _about(
        {minion: ", ".join(names) for minion, names in facts.waiting_grains.items()},
        "Pillar is withheld from {}, where a pinned grain has changed.",
        "Review the change with trona-key --approve-grains ID.",
    )


def versions(facts: Facts) -> Iterator[Finding]:
    yield from _about(
        {one.minion: one.version or "" for one in facts.members if one.online and one.version != VERSION},
        f"The master runs {VERSION}, and another version runs on {{}}.",
        "Upgrade whichever is older, and restart it. trona-run manage.versions groups them.",
    )


def schedules(facts: Facts) -> Iterator[Finding]:
    for (name, trouble), minions in _shared(facts, lambda condition: condition.schedules.items()):
        does, step = _SCHEDULE_TROUBLES[trouble]
        yield Finding(
            problem=f"On {_place(minions)}, the entry '{name}' {does}.",
            next_step=step.format(name=shlex.quote(name), run="trona ID" if minions else "trona-run"),
            minions=minions,
        )


def returners(facts: Facts) -> Iterator[Finding]:
    for name, minions in _shared(facts, lambda condition: condition.returners):
        yield Finding(
            problem=f"On {_place(minions)}, the returner '{name}' is failing.",
            next_step="Check its destination and settings. The daemon's log has the fault, as do the jobs' results.",
            minions=minions,
        )


def beacons(facts: Facts) -> Iterator[Finding]:
    for (name, trouble), minions in _shared(facts, lambda condition: condition.beacons.items()):
        yield Finding(
            problem=f"On {_place(minions)}, the beacon '{name}' {_BEACON_TROUBLES[trouble]}.",
            next_step="Run beacons.status there. The minion's log has the fault too.",
            minions=minions,
        )


def event_return(facts: Facts) -> Iterator[Finding]:
    config = facts.config
    for name, is_failing, lag in facts.shipping:
        is_gathering = lag.events < config.event_return_queue and not config.event_return_queue_max_seconds
        if is_failing or (lag.seconds > _LAG_SECONDS + config.event_return_queue_max_seconds and not is_gathering):
            behind = ("at least " if lag.events == MOST_COUNTED else "") + counted(lag.events, "event")
            yield Finding(
                problem=f"The returner '{name}' is {'failing' if is_failing else 'slow'}: "
                f"it is {behind} and {lag.seconds:,.0f} s behind.",
                next_step="Check its destination, and the master's log. Events wait for it until retention drops them.",
            )


def reactor(facts: Facts) -> Iterator[Finding]:
    for trouble in facts.reactor_troubles:
        when = f"{counted(trouble.times, 'time')}, the last at {format_time(trouble.seen)}"
        yield Finding(problem=f"{trouble.message} ({when})", next_step=_REACTOR_STEPS[trouble.kind])
    if (lag := facts.reactor_lag).seconds > _LAG_SECONDS:
        yield Finding(
            problem=f"The reactor is {lag.seconds:,.0f} s behind the event log.",
            next_step="Look for a reactor file that is slow to render, or a glob that matches too many events.",
        )


# The most urgent first. A function's name is its check's name, in the report and in the metrics.
CHECKS = (
    disk,
    masters,
    drift,
    offline,
    clones,
    keys,
    grains,
    versions,
    schedules,
    returners,
    beacons,
    event_return,
    reactor,
)


def findings(facts: Facts) -> list[Finding]:
    return [msgspec.structs.replace(finding, check=check.__name__) for check in CHECKS for finding in check(facts)]


def _about(minions: dict[str, str], problem: str, next_step: str) -> Iterator[Finding]:
    """One finding, unless there are no minions. `problem` has a place for how many."""
    if minions:
        yield Finding(problem=problem.format(_place(minions)), next_step=next_step, minions=minions)


def _sides(values: dict[str, str]) -> str:
    """The masters, grouped by value. Empty if all agree."""
    groups = defaultdict(list)
    for label, value in values.items():
        groups[value].append(label)
    return " against ".join(", ".join(labels) for labels in groups.values()) if len(groups) > 1 else ""


def _place(minions: dict[str, str]) -> str:
    return counted(len(minions), "minion") if minions else "the master"


def _shared(facts: Facts, troubles_in: Callable[[Condition], Iterable[T]]) -> list[tuple[T, dict[str, str]]]:
    """Each trouble once, with the minions that have it: the master's first, and then the most widespread."""
    having: dict[T, dict[str, str]] = defaultdict(dict)
    for minion, condition in sorted(facts.conditions.items()):
        for trouble in troubles_in(condition):
            having[trouble][minion] = ""
    own: list[tuple[T, dict[str, str]]] = [(trouble, {}) for trouble in troubles_in(facts.own)]
    return own + sorted(having.items(), key=lambda pair: -len(pair[1]))
