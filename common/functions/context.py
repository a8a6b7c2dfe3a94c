"""What a function is given when it needs more than its arguments."""

import contextlib
import functools
import importlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..codec import pack
from ..data.spelling import as_arguments, with_plain_booleans
from ..errors import ArgumentsDeniedError, NotStartedError, TronaError
from ..secrets import Secrets

if TYPE_CHECKING:
    from ..config.model import DaemonConfig
    from ..jobs.model import Job
    from ..local.caller import Caller
    from ..rendering.renderer import Renderer
    from ..states.binding import Bound
    from ..states.plan import Fact
    from ..trees.tree import Tree, Trees
    from .registry import Registry

# No state changes what these give: they read the grains, the pillar, the config, the tree or only their arguments.
_SETTLED = (
    *("grains.", "pillar.", "config.", "defaults.", "slsutil.", "match.", "log.", "random.", "test."),
    *("cp.list_", "hashutil.base64_", "hashutil.md5_", "hashutil.sha"),
)


class Context:
    """One run of one job. A function receives it by annotating its first parameter with this type."""

    package: str  # holds the built-in modules
    daemon: "Caller"
    saltenv = "base"  # the environment of a salt:// that names none
    acts_here = True  # what it manages is the host that it runs on, and not a proxy's device

    def __init__(self, job: "Job | None" = None) -> None:
        self.job = job
        self.retcode = 0
        self.cache: dict[str, Any] = {}  # lasts for the job
        self.secrets = Secrets()  # masked in the result
        self.revealed = b""
        self.is_repeatable = True  # nothing but files, grains and config has been read, so a pillar may be cached
        self.called: set[str] = set()  # the functions that templates and other functions have called
        self.profile: dict[str, dict[str, float]] = {}  # a state run's seconds, by stage and by file
        self.renderers: dict[Tree, Renderer] = {}
        self.state: Bound | None = None  # the state that is being planned or applied
        self.runas: str | None = None  # whom that state's commands run as
        self.foreseen: dict[Fact, Any] = {}  # what a dry run's earlier plans would provide; None for what they remove
        self.claimed: set[str] = set()  # the entries that a run's states keep; see `claims` in plan.state
        self.actions = 0  # how many plans the state runs of this job have begun to carry out
        self._nested_calls = 0
        self._nested_retcodes: dict[int, int] = {}  # by the depth of the call

    @property
    def module_dirs(self) -> list[Path]:
        raise NotImplementedError

    @property
    def helper_dirs(self) -> list[Path]:
        """Folders that users' code may import from."""
        return []

    @property
    def config(self) -> "DaemonConfig":
        raise NotImplementedError

    @functools.cached_property
    def options(self) -> dict[Any, Any]:
        """The daemon's config, by key."""
        return self.config.options()

    @property
    def grains(self) -> dict[str, Any]:
        return {}

    @property
    def pillar(self) -> dict[Any, Any]:
        """Fetched on first use, so read it only when it is needed."""
        return {}

    @property
    def pillar_override(self) -> dict[Any, Any]:
        """The part of the pillar that came with the job, and not from the pillar's own files."""
        return self.pillar

    @property
    def files(self) -> "Trees":
        """What `salt://` names."""
        raise TronaError("There are no file_roots here.")

    @property
    def registry_type(self) -> "type[Registry]":
        """For functions, states, grains and beacons."""
        from .registry import Registry

        return Registry

    @functools.cached_property
    def functions(self) -> "Registry":
        refusal, ban = self.config.function_refusal, self.config.function_ban
        return self.registry_type(self.package, self.module_dirs, self, refusal, kind="modules", ban=ban)

    @property
    def called_directly(self) -> bool:
        """Whether the running function is the job's own, and not one that another function called."""
        return not self._nested_calls

    @property
    def code_id(self) -> str | None:
        """Names the version of the files that the job has used."""
        return None

    @property
    def has_asked_the_host(self) -> bool:
        """Whether anything that a state can change has been read since `forget_what_was_asked`."""
        return not (self.is_repeatable and all(name.startswith(_SETTLED) for name in self.called))

    def forget_what_was_asked(self) -> None:
        self.called, self.is_repeatable = set(), True

    def ask_master(self, name: str, body: dict[str, Any]) -> Any:
        """Send one of the requests in `messages`, as this minion."""
        raise TronaError("This needs a minion that has a master.")

    def run_command(self, command: Any, on_output: Any) -> dict[str, Any]:
        """Run a ShellCommand on what this daemon manages, which for a proxy is its device."""
        return dict(command.run(on_output))

    def foresee(self, facts: "Mapping[Fact, Any]") -> None:
        """Let the later states of a dry run see what a plan would provide."""
        self.foreseen.update(facts)

    def has_path(self, path: str) -> bool:
        """Whether a path leads anywhere on what this daemon manages, or would by this point of a dry run."""
        return os.path.exists(path) if self.acts_here else bool(self.call("cmd.retcode", ["test", "-e", path]) == 0)

    def as_result(self, data: Any) -> Any:
        """Data that the operator wrote, to return. A job's result has no spellings, so there `1.10` is text."""
        return as_arguments(data) if self.called_directly else data

    def reveal(self, value: Any) -> None:
        """Show this to the waiting operator in place of the job's return value, and keep it nowhere."""
        self.revealed = pack(value)

    def fail(self, retcode: int = 1) -> None:
        """Make the job fail although its function returns. A nested call leaves that to its caller."""
        if self.called_directly:
            self.retcode = retcode
        else:
            self._nested_retcodes[self._nested_calls] = retcode

    def admit(self) -> None:
        """Raises NotStartedError if the job may not run on this host now."""

    def run(self, name: str, args: Sequence[Any], kwargs: Mapping[str, Any], *, words: bool) -> Any:
        """Call the job's own function. With `words`, `args` is a command line."""
        function = self.functions.get(name)
        if self.job and self.job.needs_listed_name and function.name != name:
            raise ArgumentsDeniedError(
                f"Denied: publisher_acl_blacklist goes by the names that modules choose. Call it as {function.name}."
            )
        if words:
            args, named = function.split_words([str(word) for word in args])
            kwargs = {**named, **kwargs}
        if self.job and self.job.argument_rules:
            from .argument_rules import enforce

            enforce(self.job, function, args, kwargs)
        if self.job and self.job.spellings:  # each parameter that is text takes its word first
            args, kwargs = with_plain_booleans(function.bind(args, kwargs))
        value = function.call(self, args, kwargs)
        # Salt's two conventions for a function that fails without raising.
        if isinstance(noted := self.cache.get("retcode"), int):
            self.retcode = self.retcode or int(noted)
        if isinstance(value, dict) and any(value.get(key) is False for key in ("result", "success")):
            self.retcode = self.retcode or 1
        return value

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Call another public function, such as `context.call("cmd.run", "uptime")`."""
        function = self.functions.get(name)
        self.called.add(name)
        with self.calling_others():
            try:
                return function.call(self, args, kwargs)
            except NotStartedError as refusal:  # the caller has started, and may have changed something
                raise TronaError(str(refusal)) from None

    def call_for_status(self, name: str, /, *args: Any, **kwargs: Any) -> tuple[Any, int]:
        """Like `call`, but also give the retcode that the function would have given a job of its own."""
        depth, outer = self._nested_calls + 1, self.cache.pop("retcode", 0)
        self._nested_retcodes.pop(depth, None)
        try:
            value, noted = self.call(name, *args, **kwargs), self.cache.get("retcode")
        finally:
            self.cache["retcode"] = outer
        return value, self._nested_retcodes.pop(depth, 0) or (noted if isinstance(noted, int) else 0)

    @contextlib.contextmanager
    def calling_others(self) -> Iterator[None]:
        """What runs meanwhile is not the job's own function."""
        self._nested_calls += 1
        try:
            yield
        finally:
            self._nested_calls -= 1

    def reload(self, *, grains: bool, pillar: bool) -> None:
        """Forget the loaded modules, since a state may have installed what they need."""
        importlib.invalidate_caches()
        vars(self).pop("functions", None)


def describe_fault(error: BaseException, name: str) -> str:
    """An expected fault is its message. Any other is a bug in the function, whose author needs the place."""
    if isinstance(error, TronaError):
        return str(error)
    import traceback

    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if "/common/functions/" not in frame.filename
    ]
    calls = "".join(f"\n  in {frame.name}, {frame.filename}:{frame.lineno}" for frame in reversed(frames[-10:]))
    return f"{name} raised {type(error).__name__}: {error}{calls}"
