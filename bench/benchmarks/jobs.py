"""Jobs, the other commands, idle memory, and recovery from a restart of the master."""

import statistics
from collections.abc import Iterator
from functools import partial

from ..fleets import Fleet
from ..table import Figure
from ..trial import Trial

# The job's words, each minion's return, and the target from Python. Without its `;`, Salt would run `True`.
_JOBS = ((["test.ping"], True, 30), (["cmd.run", "true;"], "", 10))
_COMMAND_LINE_TARGET = 15
_OTHER_COMMANDS_TARGET = 10
_RESTARTS, _RESTART_TARGET = 3, 10


def measure(trial: Trial) -> Iterator[Figure]:
    for size in trial.sizes:
        with trial.fleet(size) as fleet:
            fleet.settle()  # work left over from start-up must not count
            figures = [_jobs(trial, fleet), _memory(fleet)]
            if size == trial.sizes[-1]:
                figures.append(_other_commands(trial, fleet))
            for group in (*figures, _restart(fleet)):
                for figure in group:
                    yield figure._replace(label=f"{figure.label}, {size} minion{'s' * (size > 1)}")


def _jobs(trial: Trial, fleet: Fleet) -> Iterator[Figure]:
    for words, value, python_target in _JOBS:
        name, expected = f"`{' '.join(words).rstrip(';')}`", fleet.each(value)
        from_command_line = trial.median_ms(partial(fleet.job, "*", *words), expected)
        yield Figure(f"{name} from the command line", from_command_line, "ms", _COMMAND_LINE_TARGET)
        from_python = trial.median_ms(partial(fleet.cmd, "*", words[0], words[1:]), expected)
        yield Figure(f"{name} from Python", from_python, "ms", python_target)


def _memory(fleet: Fleet) -> Iterator[Figure]:
    fleet.settle()
    yield Figure("PSS of an idle minion", statistics.median(map(fleet.pss, fleet.minions.values())) / 1e6, "MB", 2)
    yield Figure("PSS of the idle master", fleet.pss(fleet.master) / 1e6, "MB", 3)


def _other_commands(trial: Trial, fleet: Fleet) -> Iterator[Figure]:
    everyone = sorted(fleet.minions)
    jid = next(iter(fleet.runner("jobs.list_jobs").answer))
    os_grain = fleet.cmd("m1", "grains.get", ["os"]).answer["m1"]
    for name, run, words, expected in (
        ("trona-call", fleet.call, "--local test.ping", {"local": True}),
        ("trona-call", fleet.call, "--local grains.get os", {"local": os_grain}),
        ("trona-run", fleet.runner, "jobs.list_jobs", lambda jobs: jid in jobs),
        ("trona-run", fleet.runner, "manage.up", everyone),
        ("trona-key", fleet.key, "-L", lambda keys: sorted(keys["minions"]) == everyone),
    ):
        took = trial.median_ms(partial(run, *words.split()), expected)
        yield Figure(f"`{name} {words}`", took, "ms", _OTHER_COMMANDS_TARGET)


def _restart(fleet: Fleet) -> Iterator[Figure]:
    fleet.wait_until_answering()  # so that the client's own start-up is not counted
    seconds = statistics.median(fleet.restart_master() for _ in range(_RESTARTS))
    yield Figure("All answer after a master restart", seconds, "s", _RESTART_TARGET)
