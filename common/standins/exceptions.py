"""`salt.exceptions`. Each is an expected fault, and so is shown as its message."""

from typing import Any

from ..errors import TronaError, UsageError


class SaltException(TronaError):
    def __init__(self, message: Any = "") -> None:
        super().__init__(str(message))
        self.message = self.strerror = str(message)


class CommandExecutionError(SaltException):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        super().__init__(f"{message}\n{info}" if info else message)
        self.error, self.info = str(message), info
        self.strerror_without_changes = self.strerror


class SaltInvocationError(SaltException, UsageError, TypeError): ...


class ArgumentValueError(CommandExecutionError): ...


class CheckError(CommandExecutionError): ...


class InvalidConfigError(CommandExecutionError): ...


class CommandNotFoundError(SaltException): ...


class MinionError(SaltException): ...


class SaltClientError(SaltException): ...


class SaltConfigurationError(SaltException): ...


class SaltRenderError(SaltException): ...


class SaltRunnerError(SaltException): ...


class SaltTimeoutError(SaltException): ...


class TimedProcTimeoutError(SaltException): ...


def get_error_message(error: BaseException) -> Any:
    return error.args[0] if error.args else ""
