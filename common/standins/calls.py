"""Stand-ins that work through the job. The table gives each its first argument."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ..data.nested import lookup
from ..errors import TronaError, UsageError
from ..functions.context import Context
from .exceptions import CommandExecutionError, SaltClientError, SaltInvocationError


def call(context: Context, name: str, /, *args: Any, **kwargs: Any) -> Any:
    """A public function, whose faults are those that Salt's would raise."""
    try:
        return context.call(name, *args, **{key: value for key, value in kwargs.items() if key[:6] != "__pub_"})
    except TronaError as fault:
        salts = {TronaError: CommandExecutionError, UsageError: SaltInvocationError}.get(type(fault))
        if salts is None:
            raise
        raise salts(fault) from None


def _command(name: str) -> Any:
    return lambda context, *args, **kwargs: call(context, name, *args, **kwargs)


run, run_all, run_stdout, retcode = map(_command, ("cmd.run", "cmd.run_all", "cmd.run_stdout", "cmd.retcode"))


def is_proxy(context: Context) -> bool:
    return not context.acts_here


def _config_of(role: str) -> Any:
    def read(context: Context, *path: Any, **options: Any) -> dict[Any, Any]:
        """The config in force. The path that a module gives is Salt's, which may be long gone."""
        if context.options.get("__role") != role:
            raise TronaError(f"salt.config.{role}_config works only on a {role}.")
        return dict(context.options)

    return read


minion_config, master_config = map(_config_of, ("minion", "master"))


def gen_jid(context: Context, opts: Any = None) -> str:
    import datetime

    return f"{datetime.datetime.now(datetime.UTC):%Y%m%d%H%M%S%f}"


def get_returner_options(
    context: Context,
    virtualname: str = "",
    ret: Mapping[str, Any] | None = None,
    attrs: Mapping[str, str] | None = None,
    defaults: Mapping[str, Any] | None = None,
    profile_attr: str = "",
    profile_attrs: Mapping[str, str] | None = None,
    **dunders: Any,
) -> dict[str, Any]:
    """`attrs` gives the key in the config of each option."""
    from ..returners.settings import option_at

    options, alternative = dict(defaults or {}), (ret or {}).get("ret_config")
    for prefix in [virtualname] + [f"{alternative}.{virtualname}"] * bool(alternative):
        found = {name: option_at(context.options, f"{prefix}.{key}") for name, key in (attrs or {}).items()}
        options |= {name: value for name, value in found.items() if value not in (None, "")}
    if profile := lookup(context.options, options.get(profile_attr) or "", None):
        options |= {name: profile.get(f"{virtualname}.{key}") for name, key in (profile_attrs or {}).items()}
    return options | ((ret or {}).get("ret_kwargs") or {})


class Caller:
    def __init__(self, context: Context, *config: Any, **options: Any) -> None:
        self.cmd = self.function = functools.partial(call, context)


class LocalClient:
    """Jobs that it starts carry the identity of the runner's caller."""

    def __init__(self, context: Context, *config: Any, **options: Any) -> None:
        self._client: Any = getattr(context, "client", None)
        if self._client is None:
            raise SaltClientError("salt.client.LocalClient works only in a runner.")

    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Sequence[Any] = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        *,
        kwarg: dict[str, Any] | None = None,
        expr_form: str | None = None,
    ) -> Any:
        return self._client.cmd(tgt, fun, arg, kwarg, tgt_type=expr_form or tgt_type, timeout=timeout)
