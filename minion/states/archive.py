"""Keep an archive extracted."""

import contextlib
import fnmatch
import functools
import os
import re
import shlex
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...common.data.hashing import digest
from ...common.disk import make_private_folder
from ...common.errors import TronaError
from ...common.functions.context import Context
from ...common.functions.function import takes_fields_of
from ...common.rendering.blanks import refuse_short_path
from ...common.states.plan import Plan, state
from ..host.files.archives import Archive, Format, Member, placed
from ..host.files.content import Checksum
from ..host.files.logins import split_login
from ..host.files.paths import absolute, is_within, removable, walk
from ..host.files.permissions import Permissions
from ..host.files.sources import Source, Sources, candidates, check_sources, first_of
from ..host.files.steps import Steps
from ..host.foresight import PathInfo, find_group, find_user, follow
from ..host.writing import new_file_info, replace_file

_LACKS = "list_options use_etag signature source_hash_sig signed_by_any signed_by_all keyring gnupghome sig_backend"
_LETTERS = re.compile(r"-?[xzjJavfpqo]+")
_NEEDLESS_OPTION = re.compile(r"--(extract|gzip|gunzip|bzip2|xz|lzma|zstd|verbose|overwrite|same-owner)")
_UNFINISHED = "unfinished"
_TRIMMED_LINES = 100


class Extracted(NamedTuple):
    name: str
    source: Sources
    source_hash: str | None = None
    source_hash_name: str | None = None
    source_hash_update: bool = False
    skip_files_list_verify: bool = False
    skip_verify: bool = False
    password: str | None = None
    options: str = ""
    force: bool = False
    overwrite: bool = False
    clean: bool = False
    clean_parent: bool = False
    user: str | None = None
    group: str | None = None
    if_missing: str | None = None
    trim_output: bool | int = False
    extract_perms: bool = True
    enforce_toplevel: bool = True
    enforce_ownership_on: str | None = None
    archive_format: Format | None = None
    # These choose how Salt does the work, and leave no mark on the folder.
    use_cmd_unzip: bool | None = None
    keep_source: bool = True
    keep: bool = True

    def sources(self) -> list[Source]:
        return candidates(self.source, self.source_hash, self.source_hash_name, self.skip_verify)


class _Options(NamedTuple):
    strip: int = 0
    excluded: tuple[str, ...] = ()
    keeps_owners: bool = True
    letters: str = ""  # most choose only how tar or unzip does the work

    @classmethod
    def parse(cls, text: str) -> "_Options":
        options = cls()
        try:
            words = iter(shlex.split(text))
            for word in words:
                key, equals, value = word.partition("=")
                if key.startswith("--strip") and "--strip-components".startswith(key):
                    options = options._replace(strip=abs(int(value if equals else next(words, ""))))
                elif key == "--exclude":
                    options = options._replace(excluded=(*options.excluded, value if equals else next(words, "")))
                elif word == "--no-same-owner":
                    options = options._replace(keeps_owners=False)
                elif _LETTERS.fullmatch(word):
                    options = options._replace(letters=options.letters + word)
                elif not _NEEDLESS_OPTION.fullmatch(word):
                    raise ValueError(word)
        except ValueError:
            known = "--strip-components=N, --exclude=GLOB and --no-same-owner"
            raise TronaError(f"The options '{text}' are not supported. Of tar's, these are: {known}.") from None
        # To unzip, -o means to overwrite. A zip file has no owners, so tar's meaning does no harm there.
        return options._replace(keeps_owners=options.keeps_owners and "o" not in options.letters)

    def flattens(self, members: list[Member]) -> bool:
        """To unzip, -j means to drop the folders. To tar, whose members all have owners, it means bzip2."""
        return "j" in self.letters and not any(member.owners for member in members)

    def excludes(self, member: Member) -> bool:
        name = f"/{member.name.rstrip('/')}/"
        return any(fnmatch.fnmatchcase(name, f"*/{glob.rstrip('/')}/*") for glob in self.excluded)


def _check(context: Context, given: dict[str, Any]) -> None:
    wanted = Extracted(**given)
    root = removable(wanted.name) if wanted.clean_parent else absolute(wanted.name)
    check_sources(context, wanted.sources())
    _Options.parse(wanted.options)
    if wanted.clean and wanted.clean_parent:
        raise TronaError("clean and clean_parent exclude each other. Give only one.")
    if wanted.enforce_ownership_on and not is_within(absolute(wanted.enforce_ownership_on), root):
        raise TronaError(f"enforce_ownership_on must be within {root}.")


@state(lacks=_LACKS, check=_check)
@takes_fields_of(Extracted)
def extracted(context: Context, wanted: Extracted) -> Plan:
    """Extract a tar or zip archive into the folder `name`, if any of its members is missing there."""
    if wanted.clean or wanted.clean_parent:
        refuse_short_path(context, wanted.name)
    if wanted.enforce_ownership_on:
        refuse_short_path(context, wanted.enforce_ownership_on)
    return _Extraction(context, wanted).plan()


class _Extraction:
    def __init__(self, context: Context, wanted: Extracted) -> None:
        self._context, self._wanted, self._steps = context, wanted, Steps(context)
        self._options, self._owners = _Options.parse(wanted.options), Permissions.of(context, wanted.user, wanted.group)
        self._root = follow(context, absolute(wanted.name))[0]
        self._steps.confine_to(self._root)
        # What was last extracted here, or _UNFINISHED from before the first write until after the last.
        urls = [split_login(context, source.url)[0] for source in wanted.sources()]
        self._receipt = self._receipt_for(urls)
        # A state that goes back to an earlier URL would find that one's receipt, though the files are another's.
        self._own_receipt = self._receipt_for(context.state.state.id) if context.state else self._receipt

    def _receipt_for(self, key: object) -> Path:
        return self._context.config.state_path / "archives" / digest("sha256", repr([self._root, key]).encode())

    def _note(self, version: str) -> None:
        for receipt in {self._receipt, self._own_receipt}:
            _keep(receipt, version)

    def plan(self) -> Plan:
        wanted, steps = self._wanted, self._steps
        last = next((each.read_text() for each in (self._own_receipt, self._receipt) if each.exists()), None)
        if last != _UNFINISHED and wanted.if_missing and follow(self._context, absolute(wanted.if_missing))[1]:
            return self._owned({}, f"{wanted.if_missing} exists")
        self._source = first_of(self._context, wanted.sources())
        self._content = self._source.content(self._context)
        self._label = split_login(self._context, self._source.url)[0]
        places, is_same = self._places(), last == self._version
        is_due = wanted.overwrite or last == _UNFINISHED or (wanted.source_hash_update and not is_same)
        is_trusted = wanted.skip_files_list_verify and is_same
        if not is_due and (is_trusted or all(self._is_there(path, member) for path, member in places.items())):
            return self._owned(places, "All files in archive are already present")
        places = self._chosen(self._archive.members)  # a web source without a hash may have left its kept list behind
        self._archive.verify(places.values())  # before `clean` removes the only good copy
        changes: dict[str, Any] = {} if steps.look(self._root) else {"directories_created": [f"{self._root}/"]}
        steps.prepare("note the extraction in", str(self._receipt), lambda _: self._note(_UNFINISHED))
        if removed := self._clean(places):
            changes["removed"] = removed
        self._make_root()
        for path, member in places.items():
            self._place(path, member)
        steps.prepare("note the extraction in", str(self._receipt), lambda _: self._note(self._version))
        most = _TRIMMED_LINES if wanted.trim_output is True else wanted.trim_output or None
        changes["extracted_files"] = [member.name for member in places.values() if member.mtime or member.owners][:most]
        return steps.plan(self._label, changes, f"extracted to {self._root}/")

    @functools.cached_property
    def _version(self) -> str:
        """Without a hash, a web source is taken to stay the same, unless source_hash_update asks to look."""
        if checksum := self._content.checksum:
            return checksum.value
        if self._content.size is None and not (self._wanted.source_hash_update or self._wanted.overwrite):
            return digest("sha256", self._label.encode())
        return Checksum("sha256", "").of(self._content.get())

    @functools.cached_property
    def _archive(self) -> Archive:
        return Archive(self._label, self._content.get(), self._wanted.archive_format, self._wanted.password)

    def _places(self) -> dict[str, Member]:
        """A kept list of the members spares the download, but only when it shows that nothing is missing."""
        kept = self._context.config.cache_path / "archive_members" / self._version
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            places = self._chosen(msgspec.json.decode(kept.read_bytes(), type=list[Member]))
            if all(self._is_there(path, member) for path, member in places.items()):
                return places
        members = self._archive.members
        with contextlib.suppress(UnicodeEncodeError):  # JSON cannot hold a name that is not UTF-8
            _keep(kept, msgspec.json.encode(members).decode())
        return self._chosen(members)

    def _chosen(self, members: list[Member]) -> dict[str, Member]:
        tops = {"".join(member.listed.partition("/")[:2]) for member in members if member.kind != "link"}
        if self._wanted.enforce_toplevel and (len(tops) > 1 or not all(top.endswith("/") for top in tops)):
            raise TronaError(
                f"{self._label} has no single folder at its top. To allow it, set enforce_toplevel: False."
            )
        places = placed([each for each in members if not self._options.excludes(each)], self._options.strip)
        if self._options.flattens(members):
            places = {os.path.basename(path): each for path, each in places.items() if each.kind != "directory"}
        if not places:
            raise TronaError(f"{self._label} holds nothing to extract.")
        return {os.path.join(self._root, path): member for path, member in places.items()}

    def _is_there(self, path: str, member: Member) -> bool:
        found = self._steps.look(path)
        if found and found.kind == "link" and member.kind == "directory":  # such as /usr/local/man
            return os.path.isdir(path) and is_within(os.path.realpath(path), os.path.realpath(self._root))
        return found is not None and found.kind == member.kind

    def _clean(self, places: dict[str, Member]) -> list[str]:
        tops = [path for path in places if os.path.dirname(path) == self._root]
        unwanted = [self._root] if self._wanted.clean_parent else tops if self._wanted.clean else []
        for path in (removed := [path for path in unwanted if self._steps.look(path)]):
            self._steps.remove(path)
        return removed

    def _make_root(self) -> None:
        """A new folder takes the mode of the member `./`, which may be all that keeps the files private."""
        steps, root = self._steps, self._root
        own = next((each for each in self._archive.members if each.listed == "./" and not self._options.strip), None)
        if own and not steps.look(root):
            steps.need_parent(root, True, self._owners)
            steps.make_folder(root, self._owners.with_mode(self._permissions(own).mode))
        steps.need_parent(os.path.join(root, "member"), True, self._owners)

    def _place(self, path: str, member: Member) -> None:
        steps, is_there = self._steps, self._is_there(path, member)
        if not is_there and (found := steps.look(path)):
            if not self._wanted.force:
                raise TronaError(
                    f"{path} is a {found.kind}, where the archive has a {member.kind}. Set force to replace it."
                )
            steps.remove(path)
        permissions = self._permissions(member)
        if member.kind == "link":
            steps.make_link(path, member.target, permissions)
        elif member.kind == "file":
            info = permissions.applied_to(steps.default("file", path))
            steps.add("extract", path, functools.partial(self._write, member, info), info)
        elif is_there and (found := steps.look(path)):
            steps.adjust(path, found, self._owners)
        else:
            steps.make_folder(path, permissions)

    def _permissions(self, member: Member) -> Permissions:
        permissions, mode = self._owners, member.mode if member.owners or self._wanted.extract_perms else None
        if os.geteuid() != 0:  # only root can fill a read-only folder, or give a file away
            return permissions.with_mode(mode and mode & 0o777 | 0o700 * (member.kind == "directory"))
        if member.owners and self._options.keeps_owners:
            user, group = find_user(self._context, member.owners[0]), find_group(self._context, member.owners[1])
            uid, gid = user.pw_uid if user else member.owners[2], group.gr_gid if group else member.owners[3]
            if permissions.uid in (None, uid) and permissions.gid in (None, gid):
                return Permissions(uid=uid, gid=gid, mode=mode)
            permissions = Permissions(
                uid=permissions.uid if permissions.user else uid, gid=permissions.gid if permissions.group else gid
            )
        return permissions.with_mode(mode and mode & ~0o6000)  # a program must not gain another owner's rights

    def _write(self, member: Member, info: PathInfo, path: str) -> None:
        with self._archive.reading():
            replace_file(path, self._archive.open(member.name), info)
        with contextlib.suppress(OverflowError):
            os.utime(path, (member.mtime, member.mtime), follow_symlinks=False)

    def _owned(self, places: dict[str, Member], comment: str) -> Plan:
        paths = list(places)
        if self._wanted.enforce_ownership_on:
            top = absolute(self._wanted.enforce_ownership_on)
            paths = [top, *(path for path, _ in walk(self._context, top))]
        changed = [self._steps.adjust(path, found, self._owners) for path in paths if (found := self._steps.look(path))]
        if not any(changed):
            return Plan(comment)
        return self._steps.plan(f"The ownership in {self._root}", {"updated ownership": True})


def _keep(path: Path, text: str) -> None:
    make_private_folder(path.parent)
    replace_file(str(path), text.encode(), new_file_info(mode=0o600))
