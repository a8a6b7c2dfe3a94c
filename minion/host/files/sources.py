"""The argument `source`: salt://, a local path or http(s), or a list of which the first that exists counts."""

import functools
import posixpath
import re
import urllib.parse
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ....common.data.nested import merge
from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.rendering.renderer import renderer_for
from ....common.states.plan import NotYetError
from ....common.trees.tree import SCHEME
from ..foresight import look
from .checksums import find_checksum, parse_checksum
from .content import Checksum, Content
from .logins import split_login
from .paths import absolute

Sources = str | list[str | dict[str, str | None]]  # a map gives a source its own hash
_WEB = ("http://", "https://")


class Source(NamedTuple):
    url: str
    hash: str | None = None  # a hash, or the source of a file that lists it
    hash_name: str | None = None
    skip_verify: bool = False
    saved_as: str = ""  # a list of hashes may know the file by this name

    @property
    def _local_path(self) -> str:
        return absolute(self.url.removeprefix("file://"))

    @property
    def _has_hash_file(self) -> bool:
        return "/" in (self.hash or "")

    def check(self) -> None:
        if self.url.startswith(_WEB):
            if not (self.hash or self.skip_verify):
                raise TronaError("An http(s) source needs source_hash, or skip_verify: True.")
        elif not self.url.startswith((SCHEME, "file:///", "/", "~")):
            raise TronaError(f"The source '{self.url}' is none of salt://, http(s)://, file:// or an absolute path.")
        if self.hash and not self._has_hash_file and not self.skip_verify:
            parse_checksum(self.hash)

    def exists(self, context: Context) -> bool:
        """False only if it is known not to be there. Raises if that cannot be told."""
        if self.url.startswith(SCHEME):
            tree, name = context.files.locate(self.url, context.saltenv)
            return tree.has(name)
        if not self.url.startswith(_WEB):
            return look(context, self._local_path) is not None
        from .download import is_served

        return is_served(context, self.url)

    def content(self, context: Context) -> Content:
        if self.url.startswith(SCHEME):
            return Content.in_tree(*context.files.locate(self.url, context.saltenv))
        checksum = self._checksum(context)
        if self.url.startswith(_WEB):
            fetch = functools.partial(_downloaded, context, self.url)
            return Content(functools.cache(lambda: self._verified(fetch(), checksum)), None, checksum)
        content = Content.at(context, self._local_path)
        self._verified(content.get(), checksum)
        return content

    def rendered(self, context: Context, engine: str | None, variables: Mapping[str, Any]) -> Content:
        if not engine:
            return self.content(context)
        if not self.url.startswith(SCHEME):
            content = self.content(context)
            return Content.of(render(context, self.url, content.read(), engine, variables), content.mode)
        tree, name = context.files.locate(self.url, context.saltenv)
        text = renderer_for(context, tree).text(name, tree.read(tree.require(name)) or b"", variables, engine=engine)
        return Content.of(text.encode(errors="surrogateescape"), tree.entry(name).mode)

    def _checksum(self, context: Context) -> Checksum | None:
        if self.skip_verify or not self.hash:
            return None
        if not self._has_hash_file:
            return parse_checksum(self.hash)
        listing = Source(self.hash).content(context).read().decode("utf-8-sig", errors="surrogateescape")
        path = urllib.parse.unquote(re.split("[?#]", self.url)[0]) if self.url.startswith(_WEB) else self.url
        if not (checksum := find_checksum(listing, self.hash_name, [path, self.saved_as])):
            name = self.hash_name or posixpath.basename(path)
            raise TronaError(
                f"{self.hash} lists no hash for {name}, or several. Give its name there as source_hash_name."
            )
        return checksum

    def _verified(self, data: bytes | Path, checksum: Checksum | None) -> bytes | Path:
        if checksum and (actual := checksum.of(data)) != checksum.value:
            raise TronaError(f"The {checksum.algorithm} of {self.url} is {actual}, not source_hash's {checksum.value}.")
        return data


def candidates(
    sources: Sources,
    source_hash: str | None = None,
    hash_name: str | None = None,
    skip_verify: bool = False,
    saved_as: str = "",
) -> list[Source]:
    members = [sources] if isinstance(sources, str) else sources
    pairs = (pair for member in members for pair in ({member: ""} if isinstance(member, str) else member).items())
    return [Source(url, own_hash or source_hash, hash_name, skip_verify, saved_as) for url, own_hash in pairs]


def check_sources(context: Context, sources: list[Source]) -> None:
    """What can be told before a run: a local file or a server may be put in place by an earlier state."""
    for source in sources:
        split_login(context, source.url)
        source.check()
    if all(source.url.startswith(SCHEME) for source in sources):
        tree, name = context.files.locate(first_of(context, sources).url, context.saltenv)
        tree.require(name)


def first_of(context: Context, sources: list[Source]) -> Source:
    if len(sources) == 1:  # its absence is explained when it is read
        return sources[0]
    if found := next((source for source in sources if source.exists(context)), None):
        return found
    kind = TronaError if all(source.url.startswith(SCHEME) for source in sources) else NotYetError
    raise kind(f"None of these sources exists: {', '.join(source.url for source in sources) or 'the list is empty'}.")


def template_variables(
    context: Context, own: dict[str, Any], defaults: dict[Any, Any] | None, given: dict[Any, Any] | None
) -> dict[str, Any]:
    return (context.state.extra if context.state else {}) | own | merge(defaults or {}, given or {})


def render(context: Context, name: str, text: bytes, engine: str, variables: Mapping[str, Any]) -> bytes:
    """For a template that is not in a tree."""
    renderer = renderer_for(context, context.files.get(context.saltenv))
    return renderer.text(name, text, variables, engine=engine).encode(errors="surrogateescape")


def _downloaded(context: Context, url: str) -> Path:
    """The path is good until the job's next download."""
    from .download import download

    file = context.cache["download"] = download(context, url)
    return Path(f"/proc/self/fd/{file.fileno()}")
