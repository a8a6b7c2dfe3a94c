"""A pillar refresh of the whole fleet, and a ping while a render is stuck."""

import itertools
from collections.abc import Iterator
from functools import partial

from tests.fleet import wait_until, write_tree

from ..fleets import Fleet, Timed
from ..table import Figure
from ..trial import Trial

_TARGET = 10
_PING_MS = 50
_SERVICES = [f"service{number}" for number in range(10)]
_SERVICE = """
    {{ sls }}:
      owner: {{ grains['id'] }}
      package: {{ salt['grains.filter_by']({'Debian': 'deb', 'default': 'rpm'}) }}
      ports:
    {%- for number in range(10) %}
        port{{ number }}: {{ 8000 + number }}
    {%- endfor %}
"""


def measure(trial: Trial) -> Iterator[Figure]:
    size = trial.sizes[-1]
    with trial.fleet(size, start=False) as fleet:
        top = f"base: {{'*': [{', '.join(_SERVICES)}, release]}}"
        write_tree(fleet.pillar_root, {"top.sls": top} | {f"{name}.sls": _SERVICE for name in _SERVICES})
        releases = (f"r{number}" for number in itertools.count())
        _write_release(fleet, release := next(releases))
        fleet.start()
        label = f"Pillar refresh of {size} minion{'s' * (size > 1)}"
        yield Figure(f"{label}, unchanged", trial.median_ms(partial(_refresh, fleet, release), True), "ms", _TARGET)
        edited = trial.median_ms(lambda: _refresh(fleet, _write_release(fleet, next(releases))), True)
        yield Figure(f"{label}, after an edit", edited, "ms", _TARGET)
        if trial.product == "trona":
            yield Figure(
                "`test.ping` while every render is stuck", _ping_while_stuck(trial, fleet), "ms", most=_PING_MS
            )


def _write_release(fleet: Fleet, release: str) -> str:
    write_tree(fleet.pillar_root, {"release.sls": f"release: {release}"})
    return release


def _refresh(fleet: Fleet, release: str) -> Timed:
    """The answer, which is not timed, is whether every minion then has the release."""
    refreshed = fleet.cmd("*", "saltutil.refresh_pillar", kwarg={"wait": True}, timeout=120)
    held = fleet.cmd("*", "pillar.get", ["release"], kwarg={"unmask": True}, timeout=120).answer
    return Timed(held == fleet.each(release) or held, refreshed.seconds)


def _ping_while_stuck(trial: Trial, fleet: Fleet) -> float:
    mark = fleet.folder / "stuck"
    _write_release(fleet, f"{{{{ salt['cmd.run']('touch {mark}; sleep 600', python_shell=True) }}}}")
    fleet.cmd("*", "saltutil.refresh_pillar", method="cmd_async")
    wait_until(mark.exists)
    return trial.median_ms(partial(fleet.cmd, "*", "test.ping"), fleet.each(True))
