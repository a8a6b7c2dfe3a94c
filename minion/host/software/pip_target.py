"""A folder of packages outside any environment, which pip cannot update.

Given `--target`, pip keeps the old code and adds the new version's metadata. With `--upgrade` as well, it keeps the old
metadata, and replaces whole folders that other packages share, such as `bin`. So pip installs into an empty folder, and
each package is exchanged from there by its own list of files. The files are changed as the state's user.
"""

import csv
import dataclasses
import os
from collections import Counter
from collections.abc import Callable, Iterable
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name

from ..files.paths import names_on_disk
from ..tools import checked
from .programs import Programs


@dataclasses.dataclass
class Package:
    name: str
    version: str
    requires: list[str]
    metadata: Path  # its .dist-info or .egg-info

    @property
    def key(self) -> str:
        return canonicalize_name(self.name)

    @property
    def is_from_url(self) -> bool:
        return (self.metadata / "direct_url.json").exists()

    def files(self) -> list[str]:
        """Relative to the folder. pip lists a script as ../../bin/NAME, and then moves it to bin/NAME."""
        record = self.metadata / "RECORD"
        rows = csv.reader(os.fsdecode(record.read_bytes()).split("\n")) if record.exists() else iter(())
        paths = (Path(row[0]) for row in rows if row and not os.path.isabs(row[0]))
        return ["/".join(part for part in Path(os.path.normpath(path)).parts if part != "..") for path in paths]


def packages_in(folder: str) -> list[Package]:
    paths = (Path(folder, name) for name in names_on_disk(folder) if name.endswith((".dist-info", ".egg-info")))
    found = ((path, PathDistribution(path)) for path in paths)
    return [
        Package(about.name, about.version, about.requires or [], path)
        for path, about in found
        if about.read_text("METADATA") or about.read_text("PKG-INFO")
    ]


def versions_in(folder: str) -> dict[str, str]:
    """A package with the metadata of two versions is left out, since either may be the one whose code is there."""
    packages = packages_in(folder)
    counts = Counter(package.key for package in packages)
    return {package.name: package.version for package in packages if counts[package.key] == 1}


def exchange(programs: Programs, staged: str, target: str, is_needed: Callable[[Package], bool]) -> None:
    """Move the needed packages of `staged` into `target`. Metadata goes first and comes last, so a break shows."""
    offered = packages_in(staged)
    keys = {package.key for package in offered if is_needed(package)}
    (needed, spare), (old, others) = _partition(offered, keys), _partition(packages_in(target), keys)
    _remove(programs, staged, spare, needed)
    programs.output("mkdir", "-p", "--", target)
    _remove(programs, target, old, others)
    metadata = [package.metadata.name for package in needed]
    code = [name for name in names_on_disk(staged) if name not in metadata]
    copy = "cp", "--recursive", "--preserve=timestamps", "--remove-destination", f"--target-directory={target}"
    _for_each(programs, copy, (f"{staged}/{name}" for name in (*code, *metadata)))


def _partition(packages: list[Package], keys: set[str]) -> tuple[list[Package], list[Package]]:
    return [one for one in packages if one.key in keys], [one for one in packages if one.key not in keys]


def _remove(programs: Programs, folder: str, packages: list[Package], others: list[Package]) -> None:
    """A file that one of the `others` lists too, such as a namespace's __init__.py, stays."""
    if not packages:
        return
    listed = {name for one in packages for name in one.files()} - {name for one in others for name in one.files()}
    real_folder = os.path.realpath(folder)
    paths = [path for name in listed if (path := Path(real_folder, name)).parent == path.parent.resolve()]
    files = [path for path in paths if not path.is_dir()]
    files += _bytecode_of({path for path in files if path.suffix == ".py"})
    _for_each(programs, ("rm", "--recursive", "--force"), (package.metadata for package in packages))
    _for_each(programs, ("rm", "--force"), files)
    # An empty folder could still be imported.
    parents = {parent for path in files for parent in path.parents if Path(real_folder) in parent.parents}
    deepest_first = sorted((parent for parent in parents if parent.is_dir()), reverse=True)
    _for_each(programs, ("rmdir", "--ignore-fail-on-non-empty"), deepest_first)


def _bytecode_of(sources: set[Path]) -> list[Path]:
    caches = {source.parent / "__pycache__" for source in sources}
    cached = (cache / name for cache in caches if not cache.is_symlink() for name in names_on_disk(str(cache)))
    return [path for path in cached if path.parent.parent / f"{path.name.partition('.')[0]}.py" in sources]


def _for_each(programs: Programs, command: tuple[str, ...], paths: Iterable[str | Path]) -> None:
    if listing := "".join(f"{path}\0" for path in paths):
        checked(command[0], programs.ask("xargs", "--null", *command, "--", stdin=listing))
