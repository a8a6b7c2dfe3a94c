"""One environment's files, wherever they are kept."""

import functools
import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import TronaError, suggestion
from .walking import Listing

SCHEME = "salt://"


class Entry(NamedTuple):
    digest: str  # SHA-256, in hex
    size: int
    mode: int


class TopRules(NamedTuple):
    """The settings for state top files, which belong to whoever holds the trees."""

    state_top: str = "top.sls"
    state_top_saltenv: str | None = None
    top_file_merging_strategy: str = "merge"
    env_order: Sequence[str] = ()
    default_top: str = "base"

    @classmethod
    def of(cls, config: object) -> "TopRules":
        return cls(*(getattr(config, name) for name in cls._fields))


class Tree:
    """A name is a path below the root, such as `nginx/files/site.conf`."""

    links: Mapping[str, str] | None = None  # targets by name; None from a master of 0.1.0, which lists none
    holds_secrets = False  # so nothing that is made from its files may be cached on disk

    def __init__(self, saltenv: str, names: Collection[str], folders: Collection[str]) -> None:
        self.saltenv = saltenv
        self.names = names
        self.folders = folders

    def entry(self, name: str) -> Entry:
        raise NotImplementedError

    def local_path(self, name: str) -> Path:
        """A whole copy on this host, to read and not to change."""
        raise NotImplementedError

    def size(self, name: str) -> int:
        return self.entry(name).size

    def prefetch(self, names: Iterable[str], largest: float = float("inf")) -> None:
        """A hint that these will be needed, so that they come together."""

    def has(self, name: str) -> bool:
        return name in self.names

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        try:
            return self.local_path(name).read_bytes() if self.has(name) else None
        except OSError as error:
            raise TronaError(f"Cannot read {name}: {error.strerror}.") from None

    def require(self, name: str) -> str:
        if not self.has(name):
            raise self.no_such_file(name)
        return name

    def no_such_file(self, name: str) -> TronaError:
        hint = suggestion(name, self.under(posixpath.dirname(name)))
        return TronaError(f"There is no file {SCHEME}{name} in the environment '{self.saltenv}'.{hint}")

    def under(self, folder: str) -> list[str]:
        """The names at any depth below a folder, sorted."""
        prefix = f"{folder}/" if folder else ""
        return sorted(name for name in self.names if name.startswith(prefix))

    def sls_file(self, sls: str) -> str | None:
        """`a.b` is `a/b.sls`, or else `a/b/init.sls`."""
        stem = sls.replace(".", "/")
        return next((name for name in (f"{stem}.sls", f"{stem}/init.sls") if self.has(name)), None)

    def sls_names(self) -> list[str]:
        stems = (name.removesuffix(".sls").removesuffix("/init") for name in self.under("") if name.endswith(".sls"))
        return sorted({stem.replace("/", ".") for stem in stems if "." not in stem})


class LocalTree(Tree):
    def __init__(self, saltenv: str, listing: Listing) -> None:
        super().__init__(saltenv, listing.files, listing.folders)
        self.files, self.links = listing.files, listing.links
        self._digest = functools.cache(digest_of)

    def entry(self, name: str) -> Entry:
        path, status, _ = self.files[self.require(name)]
        return Entry(self._digest(path), status.st_size, status.st_mode & 0o777)

    def size(self, name: str) -> int:
        return self.files[self.require(name)].status.st_size

    def local_path(self, name: str) -> Path:
        return Path(self.files[self.require(name)].path)


class Trees:
    """Every environment. A job sees each as it was when the job first asked for it."""

    code_id: str | None = None  # names the version of all that the job has seen

    def environments(self) -> list[str]:
        raise NotImplementedError

    def nodegroups(self) -> dict[str, str]:
        """For top files."""
        return {}

    def top_rules(self) -> TopRules:
        return TopRules()

    def get(self, saltenv: str) -> Tree:
        raise NotImplementedError

    def locate(self, url: str, saltenv: str) -> tuple[Tree, str]:
        """The tree and name of `salt://name` or `salt://name?saltenv=other`."""
        name, _, chosen = url.removeprefix(SCHEME).partition("?saltenv=")
        name = posixpath.normpath(name.removeprefix("|").lstrip("/") or ".")
        return self.get(chosen or saltenv), "" if name == "." else name


def unknown_environment(saltenv: str, known: Collection[str]) -> TronaError:
    return TronaError(f"There is no environment '{saltenv}'.{suggestion(saltenv, known)}")


def digest_of(path: str | Path) -> str:
    import hashlib

    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
