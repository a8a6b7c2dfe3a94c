"""python -m bench [NAME] [options]"""

import argparse
import contextlib
import importlib
import os
import pkgutil
import platform
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil
from trona.common.errors import EXIT_INTERRUPTED

from . import BenchError, benchmarks, table
from .fleets import FLEETS
from .installations import SALT_RELEASE, install_salt, install_trona
from .trial import Trial


def _find_benchmarks() -> dict[str, ModuleType]:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    return {name: importlib.import_module(f"{benchmarks.__name__}.{name}") for name in names}


def _count(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"'{word}' is not a whole number of 1 or more")
    return int(word)


def _parse(known: Mapping[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "run.py bench",
        description=f"Run the same work on Trona and on Salt {SALT_RELEASE}, on loopback, and print the ratios.",
        epilog="benchmarks:\n" + "\n".join(f"  {name:12}{known[name].__doc__.splitlines()[0]}" for name in known),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("name", nargs="?", default="jobs", choices=known, metavar="NAME", help="the benchmark (jobs)")
    add("--minions", nargs="+", type=_count, default=[1, 20], metavar="N", help="the sizes of fleet (1 20)")
    add("--rounds", type=_count, default=15, metavar="N", help="timed rounds behind each median (15)")
    add("--only", choices=FLEETS, help="measure one product")
    add(
        "--salt-env",
        type=Path,
        default=os.environ.get("TRONA_BENCH_SALT_ENV") or None,
        metavar="DIR",
        help="a virtual environment that has Salt ($TRONA_BENCH_SALT_ENV, else one is installed)",
    )
    for name, benchmark in known.items():
        group = parser.add_argument_group(name)
        for table_name, kind, metavar in (("COUNTS", _count, "N"), ("PATHS", Path, "PATH")):
            for flag, (default, about) in getattr(benchmark, table_name, {}).items():
                group.add_argument(flag, type=kind, default=default, metavar=metavar, help=f"{about} ({default})")
    return parser.parse_args()


def _measure(benchmark: ModuleType, options: argparse.Namespace) -> dict[str, list[table.Figure]]:
    products = [name for name in getattr(benchmark, "PRODUCTS", FLEETS) if options.only in (None, name)]
    if not products:
        raise BenchError(f"The benchmark {options.name} does not run on {options.only}. Leave out --only.")
    environments = {name: install_salt(options.salt_env) if name == "salt" else install_trona() for name in products}
    figures: dict[str, list[table.Figure]] = {name: [] for name in products}
    answers: dict[str, list[Any]] = {}
    for name, environment in environments.items():
        trial = Trial(name, environment, sorted(set(options.minions)), options.rounds, options, answers)
        with contextlib.closing(benchmark.measure(trial)) as measured:  # Ctrl-C between two figures ends the fleet too
            for figure in measured:
                print(f"{name}: {figure.label}: {figure}", file=sys.stderr)
                figures[name].append(figure)
    return figures


def _describe_host() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores ({platform.machine()}), {memory:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}; load {os.getloadavg()[0]:.1f} before the run."
    )


def main() -> int | str:
    known = _find_benchmarks()
    options, host = _parse(known), _describe_host()
    for number in (signal.SIGTERM, signal.SIGHUP):  # these clean up as Ctrl-C does
        signal.signal(number, signal.default_int_handler)
    try:
        figures = _measure(known[options.name], options)
    except BenchError as error:
        return str(error)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    print(table.render(figures), host, sep="\n\n")
    broken = [f"{figure.label}: {figure}" for figure in figures.get("trona", ()) if figure.is_over]
    return "\n".join(["Trona broke a promise.", *broken]) if broken else 0


if __name__ == "__main__":
    sys.exit(main())
