"""State runs of templated files and of a folder, and the cost of a state in a large run."""

import os
import shutil
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from tests.fleet import write_tree

from .. import BenchError
from ..fleets import Fleet, Timed
from ..table import Figure
from ..trial import Trial

COUNTS = {
    "--files": (300, "templated files in a run"),
    "--tree-files": (1000, "files in the folder that file.recurse copies"),
    "--states": (10_000, "states in the large run; the chain has half as many, and the small run a tenth"),
}

_NO_CHANGE_TARGET, _FIRST_RUN_TARGET, _LOCAL_TARGET, _RECURSE_TARGET = 20, 10, 6, 20
_FILES_IN_A_FOLDER = 50
_MOST_ROUNDS = 3  # one of Salt's takes a minute with 20 minions
_PATIENCE_SECONDS = "900"
_TEMPLATE = """
    # {{ grains['id'] }}, site {{ number }}
    {% for key, value in pillar['settings'] | dictsort %}
    {{ key }} = {{ value }}
    {% endfor %}
    """
_FILES = """
    {% for number in range(pillar['files']) %}
    {{ pillar['out'] }}/{{ grains['id'] }}/{{ number }}.conf:
      file.managed:
        - source: salt://site.conf.jinja
        - template: jinja
        - makedirs: true
        - mode: '0644'
        - context:
            number: {{ number }}
    {% endfor %}
    """
_MANY = """
    {% for number in range(pillar['count']) %}
    state{{ number }}:
      test.succeed_without_changes:
        - comment: fine
        {% if pillar['chained'] and not loop.last %}
        - require:
          - test: state{{ number + 1 }}
        {% endif %}
    {% endfor %}
    """


def measure(trial: Trial) -> Iterator[Figure]:
    for size in trial.sizes:
        with trial.fleet(size) as fleet:
            _write_trees(fleet, trial.options.files)
            fleet.settle()
            apply = partial(fleet.job, "-t", _PATIENCE_SECONDS, "*", "state.apply", "files")
            where = f"{size} minion{'s' * (size > 1)}"
            yield from _files(trial, fleet, apply, size, where, (_FIRST_RUN_TARGET, _NO_CHANGE_TARGET))
    with trial.fleet(1) as fleet:
        fleet.settle()
        yield from _recurse(trial, fleet)
    with trial.fleet(1, start=False) as fleet:
        _write_trees(fleet, trial.options.files)
        fleet.minions["m1"].configure(**{key: fleet.master.settings[key] for key in ("file_roots", "pillar_roots")})
        apply = partial(fleet.call, "--local", "state.apply", "files")
        yield from _files(trial, fleet, apply, 1, "`trona-call --local`", (None, _LOCAL_TARGET))
        if trial.product == "trona":
            yield from _cost_per_state(trial, fleet)


def _write_trees(fleet: Fleet, files: int) -> None:
    write_tree(fleet.file_root, {"files.sls": _FILES, "site.conf.jinja": _TEMPLATE, "many.sls": _MANY})
    pillar = {"files": files, "out": str(fleet.folder / "out"), "settings": {f"key{n}": n for n in range(10)}}
    write_tree(fleet.pillar_root, {"top.sls": "base: {'*': [site]}", "site.sls": str(pillar)})


def _files(
    trial: Trial, fleet: Fleet, apply: Callable[[], Timed], size: int, where: str, targets: tuple[int | None, int]
) -> Iterator[Figure]:
    count, first, again = trial.options.files, [], []
    for _ in range(min(trial.rounds, _MOST_ROUNDS)):
        shutil.rmtree(fleet.folder / "out", ignore_errors=True)
        first.append(_checked_seconds(apply(), count * size, has_changes=True))
        again.append(_checked_seconds(apply(), count * size, has_changes=False))
    for name, times, target in zip(("First", "No-change"), (first, again), targets, strict=True):
        yield Figure(f"{name} run of {count:,} templated files, {where}", statistics.median(times) * 1000, "ms", target)


def _recurse(trial: Trial, fleet: Fleet) -> Iterator[Figure]:
    """Every round has new content and a new place, so no cache helps a first run."""
    count, first, again = trial.options.tree_files, [], []
    apply = partial(fleet.job, "-t", _PATIENCE_SECONDS, "*", "state.apply", "tree")
    for turn in range(min(trial.rounds, _MOST_ROUNDS)):
        files = {f"{number // _FILES_IN_A_FOLDER}/{number}": os.urandom(500).hex() for number in range(count)}
        source, copy = fleet.file_root / "tree", fleet.folder / f"copy{turn}"
        write_tree(source, files)
        write_tree(fleet.file_root, {"tree.sls": f"{copy}:\n  file.recurse:\n    - source: salt://tree"})
        if fleet.product == "salt":  # it would go on using its old list of files for 20 s
            fleet.runner("fileserver.clear_file_list_cache")
        first.append(_checked_seconds(apply(), 1, has_changes=True))
        if any((copy / name).read_bytes() != (source / name).read_bytes() for name in files):
            raise BenchError(f"{fleet.product} did not copy {source}.")
        again.append(_checked_seconds(apply(), 1, has_changes=False))
    for name, times in (("First", first), ("Second", again)):
        label = f"{name} `file.recurse` of {count:,} files of 1 kB"
        yield Figure(label, statistics.median(times) * 1000, "ms", _RECURSE_TARGET)


def _cost_per_state(trial: Trial, fleet: Fleet) -> Iterator[Figure]:
    """Without the time that a run of one state takes, which would flatter the larger runs."""

    def seconds(count: int, *, chained: bool = False) -> float:
        words = ("--local", "state.apply", "many", f"pillar={{count: {count}, chained: {chained}}}")
        return min(_checked_seconds(fleet.call(*words), count, has_changes=False) for _ in range(trial.rounds))

    most, start_up = trial.options.states, seconds(1)
    for count, chained in ((most // 10, False), (most, False), (most // 10, True), (most // 2, True)):
        label = f"One state in a requisite chain of {count:,}" if chained else f"One state of {count:,}"
        yield Figure(label, (seconds(max(count, 1), chained=chained) - start_up) / max(count, 1) * 1e6, "µs")


def _checked_seconds(run: Timed, count: int, *, has_changes: bool) -> float:
    returns: list[Any] = list(run.answer.values())
    reports = [report for returned in returns if isinstance(returned, dict) for report in returned.values()]
    if sum(report["result"] is True and bool(report["changes"]) == has_changes for report in reports) != count:
        raise BenchError(f"A state run gave a wrong answer: {run.answer!r:.2000}")
    return run.seconds
