"""One environment's files, wherever they are kept."""

import contextlib
import fnmatch
import functools
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import TronaError, suggestion
from .walking import Listing, Unserved, hidden_by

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
    """A name is a path below the root, such as `nginx/files/site.conf`.

    A method whose answer depends on something that is there and is not served raises TronaError.
    """

    links: Mapping[str, str] | None = None  # targets by name; None from a master of 0.1.0, which lists none
    unserved: Unserved = {}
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
        if name in self.names:
            return True
        self.require_served(name)
        return False

    def has_folder(self, folder: str) -> bool:
        if not folder or folder in self.folders:
            return True
        self.require_served(f"{folder}/")
        return False

    def require_served(self, name: str) -> None:
        """Raise if this name, or a folder above it, is one that is not served."""
        if key := hidden_by(self.unserved, name):
            shown = key if self.holds_secrets else SCHEME + key
            raise TronaError(f"{shown} in the environment '{self.saltenv}' is not served, since {self.unserved[key]}.")

    def require_whole(self, folder: str) -> None:
        """Raise unless all that is below this folder is served."""
        prefix = f"{folder}/" if folder else ""
        for name in (prefix, *(key for key in self.unserved if key.startswith(prefix))):
            self.require_served(name)

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        with _reading(name):
            return self.local_path(name).read_bytes() if self.has(name) else None

    def require(self, name: str) -> str:
        if not self.has(name):
            raise self.no_such_file(name)
        return name

    def no_such_file(self, name: str) -> TronaError:
        hint = suggestion(name, (other for other in self.names if other.startswith(posixpath.dirname(name))))
        return TronaError(f"There is no file {SCHEME}{name} in the environment '{self.saltenv}'.{hint}")

    def under(self, folder: str) -> list[str]:
        """The names at any depth below a folder, sorted. For the top, "", these are all the names that are served."""
        if folder:
            self.require_whole(folder)
        prefix = f"{folder}/" if folder else ""
        return sorted(name for name in self.names if name.startswith(prefix))

    def glob(self, pattern: str) -> list[str]:
        """The sorted names that match a glob, with those of files that are not served, which fail when read."""
        self._require_reach(pattern, "/")
        return sorted(fnmatch.filter((name for name in (*self.names, *self.unserved) if name[-1] != "/"), pattern))

    def sls_file(self, sls: str) -> str | None:
        """`a.b` is `a/b.sls`, or else `a/b/init.sls`."""
        stem = sls.replace(".", "/")
        return next((name for name in (f"{stem}.sls", f"{stem}/init.sls") if self.has(name)), None)

    def sls_names(self) -> list[str]:
        """Those of files that are not served too, so that a glob which matches one fails when it is read."""
        names = (name for name in (*self.under(""), *self.unserved) if name.endswith(".sls"))
        stems = (name.removesuffix(".sls").removesuffix("/init") for name in names)
        return sorted({stem.replace("/", ".") for stem in stems if "." not in stem})

    def sls_glob(self, pattern: str) -> list[str]:
        self._require_reach(pattern, ".")
        return fnmatch.filter(self.sls_names(), pattern)

    def _require_reach(self, pattern: str, separator: str) -> None:
        """Raise if a folder that is not served could hold a match. No SLS is in a folder with a dot in its name."""
        fixed, wild = re.split(r"(?=[*?\[])|$", pattern, maxsplit=1)
        for folder in (key for key in self.unserved if key.endswith("/") and (separator == "/" or "." not in key)):
            start = folder.replace("/", separator)
            reaches_in = fixed.startswith(start) or (start.startswith(fixed) and "*" in wild)
            if reaches_in or fnmatch.fnmatchcase(start[:-1], pattern):
                self.require_served(folder)


class LocalTree(Tree):
    def __init__(self, saltenv: str, listing: Listing) -> None:
        super().__init__(saltenv, listing.files, listing.folders)
        self.files, self.links, self.unserved = listing.files, listing.links, listing.unserved
        self._digest = functools.cache(digest_of)

    def entry(self, name: str) -> Entry:
        path, status, _ = self.files[self.require(name)]
        with _reading(name):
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

    def locate_folder(self, url: str, saltenv: str) -> tuple[Tree, str]:
        """As `locate`, for a folder to copy. The top must be spelt `salt://.`, which no blank variable gives."""
        tree, folder = self.locate(url, saltenv)
        if not folder and url.removeprefix(SCHEME).partition("?")[0].rstrip("/") != ".":
            raise TronaError(f"The source '{url}' names no folder. To copy the whole environment, write '{SCHEME}.'.")
        return tree, folder


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TronaError(f"Cannot read {name}: {error.strerror}.") from None


def unknown_environment(saltenv: str, known: Collection[str]) -> TronaError:
    return TronaError(f"There is no environment '{saltenv}'.{suggestion(saltenv, known)}")


def digest_of(path: str | Path) -> str:
    import hashlib

    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
