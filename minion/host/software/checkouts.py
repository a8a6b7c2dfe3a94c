"""The plans that clone a repository, and bring a clone to a revision."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any, Literal

from ....common.errors import TronaError
from ....common.functions.context import Context
from ....common.states.plan import Done, Plan
from ..files import operations
from ..files.paths import ancestors, is_within, names_on_disk, walk
from ..foresight import follow
from ..tools import flags
from .git import COMMIT, Remote, Repository, Revision, resolve
from .programs import own_folder


def emptying(repository: Repository, force: bool, option: str) -> Callable[[], None] | None:
    """What makes room for a new repository, if its folder holds anything. The folder keeps its owner and mode."""
    path, found = follow(repository.context, repository.path)
    if found and found.kind != "directory":
        raise TronaError(f"{path} is not a folder.")
    if not found or not next(walk(repository.context, path), None):
        return None
    if not force:
        raise TronaError(f"{path} is not empty, and is no git repository. Set {option} to remove what it holds.")
    own_folder(path)

    def empty() -> None:
        for name in names_on_disk(path):
            with operations.confined(os.path.join(path, name), os.path.realpath(path)) as member:
                operations.remove(member)

    return empty


@dataclasses.dataclass
class Latest(Remote):
    rev: str = "HEAD"
    branch: str | None = None
    update_head: bool = True
    force_checkout: bool = False
    force_clone: bool = False
    force_fetch: bool = False
    force_reset: bool | Literal["remote-changes"] = False
    submodules: bool = False
    bare: bool = False
    mirror: bool = False
    remote: str = "origin"
    fetch_tags: bool = True
    sync_tags: bool = False
    depth: int | None = None


class Checkout:
    """Planning notes the `changes` and the steps that make them. A detached checkout has no branch to protect."""

    def __init__(
        self, context: Context, wanted: Latest, *, is_detached: bool = False, asks_remote: bool = True
    ) -> None:
        self._wanted, self._is_detached, self._url = wanted, is_detached, wanted.url(context)
        self._git = git = Repository(context, wanted.target, wanted.user)
        self._changes: dict[str, Any] = {}
        self._steps: list[Callable[[], object]] = []
        self._key, self._unknown = "HEAD" if is_detached else "revision", ""
        self._old = git.commit("HEAD") if git.exists else None
        self._refs: dict[str, str] = {}
        if git.exists and (known := self._known_commit(asks_remote)):
            self._revision = Revision(known)
        else:
            self._refs = wanted.refs(git)
            self._revision = resolve(self._refs, wanted.rev)
            self._require_content()

    def _known_commit(self, asks_remote: bool) -> str | None:
        """The commit to go to, if there is no need to ask the remote. A branch's name, too, may be all hex digits."""
        git, rev = self._git, self._wanted.rev
        if not asks_remote:
            return git.commit(f"{self._wanted.remote}/{rev}") or git.commit(rev)
        commit = self._is_detached and COMMIT.fullmatch(rev) and git.commit(rev)
        return commit if commit and commit.startswith(rev) else None

    def _require_content(self) -> None:
        if not self._remote_refs("refs/"):
            if self._git.exists and self._git.refs():
                raise TronaError(f"The remote repository is empty, and {self._git.path} is not. It was left as it is.")
        elif not self._revision.commit and not (self._wanted.bare or self._wanted.mirror):
            raise TronaError("The remote repository's HEAD names a branch that does not exist. Give a rev.")

    def plan(self) -> Plan:
        path, comment = self._git.path, ""
        if not self._git.exists:
            self._plan_clone()
        elif self._wanted.bare or self._wanted.mirror:
            self._plan_remote()
            self._plan_bare()
        else:
            self._plan_remote()
            self._plan_tags()
            comment = self._plan_head()
            self._plan_pruning()
        if not self._steps:
            return Plan(f"Repository {path} is up-to-date{comment}")
        done = f"Repository {path} was updated from {self._url}"
        return Plan(
            done.replace(" was ", " would be ", 1), self._changes, self._act, done, opaque=True, unknown=self._unknown
        )

    def _act(self) -> Done:
        for step in self._steps:
            step()
        if self._key in self._changes:
            self._changes[self._key]["new"] = self._git.commit("HEAD")
        return Done(changes=self._changes)

    def _plan_clone(self) -> None:
        wanted, git, revision = self._wanted, self._git, self._revision
        if empty := emptying(git, wanted.force_clone, "force_clone"):
            source = self._url.removeprefix("file://")
            if os.path.isabs(source) and is_within(os.path.realpath(source), os.path.realpath(git.path)):
                raise TronaError(f"{git.path} holds the repository to be cloned, so it cannot be emptied.")
            self._changes["forced clone"] = True
            self._steps.append(empty)
        self._changes["new"] = f"{self._url} => {git.path}"
        is_bare = wanted.bare or wanted.mirror
        options = flags({"--mirror": wanted.mirror, "--bare": wanted.bare, "--origin": not is_bare and wanted.remote})
        if wanted.depth and revision.ref:
            options += [f"--depth={wanted.depth}", f"--branch={revision.ref.split('/', 2)[2]}"]
        options += flags({"--no-tags": not wanted.fetch_tags and not revision.ref.startswith("refs/tags/")})
        self._steps.append(lambda: wanted.reach(git, "clone", *options, "--", self._url, git.path, cwd="/"))
        if revision.commit and not is_bare:
            self._changes[self._key] = {"old": None, "new": revision.commit}
            self._steps.append(self._move_new)

    def _move_new(self) -> None:
        """A clone that was left at another revision would later be guarded as if it held local work."""
        try:
            self._move(is_new=True)
        except TronaError:
            if empty := emptying(self._git, True, "force_clone"):
                empty()
            raise

    def _plan_remote(self) -> None:
        git, remote = self._git, self._wanted.remote
        if (urls := git.values("--local", f"remote.{remote}.url"))[:1] != [self._url]:  # any more are for pushing
            self._changes["new"] = f"{self._url} => {remote}"
            self._steps.append(lambda: git.run("remote", "set-url" if urls else "add", "--", remote, self._url))

    def _plan_bare(self) -> None:
        """A mirror loses what its remote has lost. Another bare repository may have branches of its own."""
        wanted, git = self._wanted, self._git
        if git.run("rev-parse", "--is-bare-repository") != "true":
            raise TronaError(f"{git.path} has a checkout, so it cannot be kept as a bare repository or a mirror.")
        prefixes = ("refs/",) if wanted.mirror else ("refs/heads/", "refs/tags/")
        local, force = git.refs(), "+" * wanted.mirror
        stale = [ref for ref in self._remote_refs(*prefixes) if local.get(ref) != self._refs[ref]]
        gone = [ref for ref in local if ref.startswith(prefixes) and ref not in self._refs]
        if not wanted.mirror:
            blocking = _in_the_way(gone, stale) if wanted.force_fetch else set()
            gone = [ref for ref in gone if ref in blocking or (wanted.sync_tags and ref.startswith("refs/tags/"))]
        if gone:
            self._steps.append(lambda: git.delete_refs(gone))
        if stale:
            self._steps.append(lambda: self._fetch(*(f"{force}{prefix}*:{prefix}*" for prefix in prefixes)))
        if changed := {ref: {"old": local.get(ref), "new": self._refs.get(ref)} for ref in (*gone, *stale)}:
            self._changes["updated refs"] = changed

    def _plan_tags(self) -> None:
        if not self._refs or self._is_detached:
            return
        local = {ref for ref in self._git.refs() if ref.startswith("refs/tags/")}
        if self._wanted.sync_tags and (gone := sorted(local - self._refs.keys())):
            self._changes["deleted_tags"] = [ref.removeprefix("refs/tags/") for ref in gone]
            self._steps.append(lambda: self._git.delete_refs(gone))
        if (
            self._wanted.fetch_tags
            and not self._wanted.depth
            and (new := sorted({*self._remote_refs("refs/tags/")} - local))
        ):
            self._changes["new_tags"] = [ref.removeprefix("refs/tags/") for ref in new]
            self._steps.append(lambda: self._fetch("+refs/tags/*:refs/tags/*"))

    def _plan_pruning(self) -> None:
        """Forget the branches that the remote has deleted: `fix` would be in the way of a new `fix/a`.

        This waits for another change, or each deleted branch would restart the services that watch the checkout.
        """
        if not self._steps or not self._refs:
            return
        git, prefix = self._git, f"refs/remotes/{self._wanted.remote}/"
        tracking = {ref: ref.replace(prefix, "refs/heads/", 1) for ref in git.refs() if ref.startswith(prefix)}
        gone = [ref for ref, branch in tracking.items() if branch not in self._refs and ref != f"{prefix}HEAD"]
        if gone and not git.branch() and self._key not in self._changes:  # one of them may be all that holds HEAD
            holding = git.run("for-each-ref", "--contains=HEAD", "--format=%(refname)", prefix).split("\n")
            gone = [ref for ref in gone if ref not in holding]
        self._steps.insert(0, lambda: git.delete_refs(gone))

    def _plan_head(self) -> str:
        """Gives a remark for a checkout that is left as it is."""
        wanted, git = self._wanted, self._git
        if not self._revision.commit:
            return ""
        commit, branch, is_edited = git.commit(self._revision.commit), git.branch(), git.is_edited()
        if not wanted.update_head:
            if not commit:
                self._changes["fetched"] = self._revision.commit
                self._steps.append(self._fetched_commit)
            return ""
        moves, switches = not commit or commit != self._old, wanted.branch not in (None, branch)
        if moves or switches:
            self._foresee_move(commit, is_edited, switches)
        elif is_edited and wanted.force_reset is True:
            self._changes["forced update"] = True
        elif wanted.submodules and git.has_stale_submodules():
            self._changes["submodules"] = "updated"
        elif upstream := self._missing_upstream():
            self._changes["upstream"] = upstream
        else:
            return ", but has uncommitted changes" * is_edited
        self._steps.append(self._move)
        return ""

    def _foresee_move(self, commit: str | None, is_edited: bool, switches: bool) -> None:
        wanted, git = self._wanted, self._git
        if not commit or commit != self._old:
            self._changes[self._key] = {"old": self._old, "new": commit or self._revision.commit}
        if switches:
            self._changes["local branch"] = {"old": git.branch(), "new": wanted.branch}
        if is_edited:
            if not (wanted.force_reset or (wanted.force_checkout and (switches or self._is_detached))):
                option = "hard_reset" if self._is_detached else "force_checkout" if switches else "force_reset"
                raise TronaError(f"{git.path} has uncommitted changes. Set {option} to discard them.")
            self._changes["forced update"] = True
        if (switches or self._is_detached) and not (wanted.force_checkout or "forced update" in self._changes):
            git.require_held_head()  # now, since a fetch may move the branch that holds it
        if commit:
            self._needs_reset(commit)
        elif not self._is_detached:
            self._unknown = "whether the update is a fast-forward."

    def _needs_reset(self, commit: str) -> bool:
        wanted, git = self._wanted, self._git
        start = wanted.branch and git.commit(f"refs/heads/{wanted.branch}")
        if self._is_detached or not (start := start if wanted.branch else git.commit("HEAD")):
            return False
        if git.find("merge-base", "--is-ancestor", start, commit) is not None:
            return False
        if not wanted.force_reset:
            raise TronaError(
                f"{git.path} would go from {start:.7} to {commit:.7}, which is not a fast-forward. "
                "Set force_reset to do it."
            )
        self._changes["forced update"] = True
        return True

    def _move(self, *, is_new: bool = False) -> None:
        wanted, git, commit = self._wanted, self._git, self._fetched_commit()
        is_forced = not is_new and "forced update" in self._changes
        resets = is_new or self._needs_reset(commit) or is_forced
        force = resets or wanted.force_checkout
        if self._is_detached:
            git.check_out("--detach", commit, force=force)
        elif wanted.branch and wanted.branch != git.branch():
            git.check_out("-B", wanted.branch, commit, force=force)
        elif resets:
            git.run("reset", "--hard", commit, "--")
        else:
            git.run("merge", "--ff-only", "--no-overwrite-ignore", commit)
        if upstream := self._missing_upstream():
            if not git.commit(f"refs/remotes/{upstream}"):
                self._fetch(self._refspec())
            git.run("config", f"branch.{git.branch()}.remote", wanted.remote)
            git.run("config", f"branch.{git.branch()}.merge", self._revision.ref)
        if wanted.submodules:
            wanted.reach(git, "submodule", "update", "--init", "--recursive")

    def _missing_upstream(self) -> str | None:
        if not self._revision.branch or self._is_detached or not (branch := self._git.branch()):
            return None
        is_set = self._git.values("--local", f"branch.{branch}.merge") == [self._revision.ref]
        return None if is_set else f"{self._wanted.remote}/{self._revision.branch}"

    def _fetched_commit(self) -> str:
        git, commit = self._git, str(self._revision.commit)
        if self._revision.ref or not git.commit(commit):
            self._fetch(self._refspec())
        if not (found := git.commit(commit)):
            raise TronaError(f"The remote repository has no branch or tag that holds '{commit}'.")
        return found

    def _refspec(self) -> str:
        ref, branch = self._revision.ref, self._revision.branch or "*"
        if ref and not self._revision.branch:
            return f"+{ref}:{ref}"
        return f"refs/heads/{branch}:refs/remotes/{self._wanted.remote}/{branch}"

    def _fetch(self, *refspecs: str) -> None:
        # Without --refmap, git would also update the remote's branches as the config says: by force.
        options = flags({"--refmap": "", "--force": self._wanted.force_fetch, "--no-tags": not self._wanted.fetch_tags})
        # And by the config's fetch.prune, it would delete local tags.
        self._wanted.reach(self._git, "fetch", "--no-prune", *options, "--", self._wanted.remote, *refspecs)

    def _remote_refs(self, *prefixes: str) -> list[str]:
        return [ref for ref in self._refs if ref.startswith(prefixes) and not ref.endswith("^{}")]


def _in_the_way(old: list[str], new: list[str]) -> set[str]:
    """The old refs that cannot exist beside the new ones: a ref's name cannot also be a folder of refs."""
    names, folders = set(new), {folder for ref in new for folder in ancestors(ref)}
    return {ref for ref in old if ref in folders or not names.isdisjoint(ancestors(ref))}
