"""The parts of `salt` that exist, as modules whose members are imported when they are first read."""

import builtins
import functools
import importlib
import sys
from types import ModuleType
from typing import Any

from ..errors import TronaError
from ..functions.context import Context

_EXCEPTIONS = """SaltException CommandExecutionError CommandNotFoundError SaltInvocationError ArgumentValueError
    CheckError InvalidConfigError MinionError SaltClientError SaltConfigurationError SaltRenderError SaltRunnerError
    TimedProcTimeoutError TimeoutError=SaltTimeoutError get_error_message"""
_OTHER_PLATFORMS = "windows darwin freebsd netbsd openbsd sunos smartos aix junos".split()  # noqa: SIM905
_PLATFORM = " ".join(["is_linux", *(f"is_{name}=is_other_platform" for name in _OTHER_PLATFORMS)])
_FILTERS = "..rendering.filters"
_TAKES_CONTEXT = ".calls"

# By Salt's module: the Python modules that hold its members, each `name` or `name=its name there`.
_MEMBERS: dict[str, dict[str, str]] = {
    "salt": {},
    "salt.client": {".calls": "LocalClient Caller get_local_client=LocalClient"},
    "salt.config": {".calls": "minion_config master_config client_config=master_config"},
    "salt.defaults": {".data": "DEFAULT_TARGET_DELIM"},
    "salt.exceptions": {".exceptions": _EXCEPTIONS},
    "salt.ext": {},
    "salt.ext.six": {
        ".six": "PY2 PY3 string_types integer_types iteritems iterkeys itervalues",
        ".data": "ensure_str=to_str ensure_text=to_str ensure_binary=to_bytes",
        "builtins": "text_type=str binary_type=bytes",
    },
    "salt.ext.six.moves": {
        "builtins": "range zip map filter input",
        "functools": "reduce",
        "io": "StringIO",
        "itertools": "zip_longest",
        "shlex": "shlex_quote=quote",
    },
    "salt.ext.six.moves.urllib": {},
    "salt.modules": {},
    "salt.modules.cmdmod": {".calls": "run run_all run_stdout retcode _run_quiet=run _run_all_quiet=run_all"},
    "salt.returners": {".calls": "get_returner_options"},
    # Salt's releases up to 2018 had these directly under utils.
    "salt.utils": {
        "..programs": "which",
        ".host": f"which_bin check_or_die fopen flopen mkstemp {_PLATFORM}",
        ".data": "is_true to_str to_bytes clean_kwargs traverse_dict_and_list",
        ".versions": "version_cmp compare_versions=compare warn_until",
        ".decorators": "memoize",
        f"{_FILTERS}.structures": "compare_dicts compare_lists",
    },
    "salt.utils.args": {".data": "clean_kwargs invalid_kwargs split_input", "shlex": "shlex_split=split"},
    "salt.utils.atomicfile": {".host": "atomic_open"},
    "salt.utils.beacons": {".data": "list_to_dict remove_hidden_options"},
    "salt.utils.data": {
        ".data": "is_true decode encode traverse_dict_and_list traverse_dict=traverse_dict_and_list repack_dictlist",
        f"{_FILTERS}.structures": "compare_dicts compare_lists exactly_n=exactly_n_true exactly_one=exactly_n_true",
    },
    "salt.utils.decorators": {".decorators": "depends memoize"},
    "salt.utils.decorators.path": {".decorators": "which which_bin"},
    "salt.utils.dictupdate": {".data": "update merge"},
    "salt.utils.files": {".host": "fopen flopen mkstemp safe_rm remove rm_rf set_umask"},
    "salt.utils.hashutils": {"..data.hashing": "get_hash=file_digest"},
    "salt.utils.jid": {".calls": "gen_jid"},
    "salt.utils.json": {"json": "load loads dump dumps"},
    "salt.utils.odict": {"collections": "OrderedDict"},
    "salt.utils.path": {
        "..programs": "which",
        ".host": "which_bin check_or_die",
        "os": "os_walk=walk readlink",
        "os.path": "islink",
        f"{_FILTERS}.text": "join=path_join",
    },
    "salt.utils.platform": {".host": _PLATFORM, ".calls": "is_proxy"},
    "salt.utils.stringutils": {
        ".data": "to_str to_unicode=to_str to_bytes",
        f"{_FILTERS}.text": "to_num is_hex human_to_bytes",
    },
    "salt.utils.validate": {},
    "salt.utils.validate.net": {".data": "ipv4_addr ipv6_addr"},
    "salt.utils.versions": {".versions": "LooseVersion Version=LooseVersion version_cmp compare warn_until"},
    "salt.utils.yaml": {".yaml": "safe_load load=safe_load safe_dump dump=safe_dump", "yaml": "YAMLError"},
}
# Those that are Python's own under another name.
_ALIASES = {
    "salt.ext.ipaddress": "ipaddress",
    "salt.ext.six.moves.configparser": "configparser",
    "salt.ext.six.moves.http_client": "http.client",
    **{f"salt.ext.six.moves.urllib.{name}": f"urllib.{name}" for name in ("error", "parse", "request")},
}


class NoStandInError(TronaError):
    """Raised as what Python would raise, so that code which tries one name and then another still works."""

    def __init__(self, name: str) -> None:
        frame = sys._getframe()  # up to the user's code, which has built-ins of its own
        while frame.f_builtins is vars(builtins) and frame.f_back:
            frame = frame.f_back
        self.place = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        self.problem = f"Trona has no stand-in for {name}. docs/extending.md lists those that it has."
        super().__init__(f"{self.place}: {self.problem}")


class _NoModuleError(NoStandInError, ModuleNotFoundError):
    pass


class _NoMemberError(NoStandInError, AttributeError):
    pass


class StandIn(ModuleType):
    def __init__(self, name: str, context: Context) -> None:
        super().__init__(name)
        self.__context = context
        self.__members = {
            entry.partition("=")[0]: (source, entry.rpartition("=")[2])
            for source, entries in _MEMBERS[name].items()
            for entry in entries.split()
        }
        self.__all__ = list(self.__members)

    def __getattr__(self, key: str) -> Any:
        name = f"{self.__name__}.{key}"
        if name in _MEMBERS:
            value: Any = StandIn(name, self.__context)
        elif name in _ALIASES:
            value = importlib.import_module(_ALIASES[name])
        elif key in self.__members:
            source, member = self.__members[key]
            value = getattr(importlib.import_module(source, __package__), member)
            value = functools.partial(value, self.__context) if source == _TAKES_CONTEXT else value
        else:
            raise _NoMemberError(name)
        setattr(self, key, value)
        return value


def import_from(salt: StandIn, name: str, members: tuple[str, ...]) -> ModuleType:
    """What `__import__` gives for `import name`, or with `members` for `from name import members`."""
    if name not in _MEMBERS and name not in _ALIASES:
        raise _NoModuleError(name)
    module: ModuleType = functools.reduce(getattr, name.split(".")[1:], salt)
    for member in members:
        if member != "*" and not hasattr(module, member):
            raise _NoModuleError(f"{name}.{member}")
    return module if members else salt
