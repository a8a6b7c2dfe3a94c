"""A command as Salt's `cmd` functions describe one."""

import dataclasses
import os
import shlex
import subprocess
from typing import Any

from ...common.errors import TronaError, UsageError
from . import commands
from .commands import Account

_LOCALE_VARIABLES = (
    *("LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES", "LC_PAPER", "LC_NAME"),
    *("LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION", "LANGUAGE"),
)


@dataclasses.dataclass
class ShellCommand:
    cmd: str | list[str]
    cwd: str | None = None
    _: dataclasses.KW_ONLY
    stdin: str | None = None
    runas: str | None = None
    group: str | None = None
    shell: str | None = None
    python_shell: bool | None = None
    env: dict[str, str] | list[dict[str, str]] | None = None
    clean_env: bool = False
    prepend_path: str | None = None
    umask: str | None = None
    timeout: float | None = None
    rstrip: bool = True
    bg: bool = False
    hide_output: bool = False
    redirect_stderr: bool | None = None
    ignore_retcode: bool = False
    success_retcodes: list[int] | None = None
    success_stdout: list[str] | None = None
    success_stderr: list[str] | None = None
    reset_system_locale: bool = True
    stdin_raw_newlines: bool = False
    output_loglevel: str | None = None  # Trona never logs a command's output

    def run(self, on_output: commands.OnOutput = None) -> dict[str, Any]:
        """`pid`, `retcode`, `stdout` and `stderr`; after a timeout, `timed_out` too."""
        self.check_timeout()
        account = Account.named(self.runas, self.group) if self.runas or self.group else None
        argv = self.argv(os.environ.get("SHELL") or "/bin/sh")
        env, cwd, umask = self._environment(account), self._folder(account), self.umask_bits()
        if self.bg:
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            pid = commands.start(argv, env=env, cwd=cwd, account=account, umask=umask, **quiet).pid
            return {"pid": pid, "retcode": None, "stdout": "", "stderr": ""}
        merge = bool(self.redirect_stderr)
        return self.report(
            commands.run(
                argv,
                env=env,
                cwd=cwd,
                account=account,
                umask=umask,
                stdin=self.input_text(),
                merge_stderr=merge,
                timeout=self.timeout,
                on_output=None if self.hide_output else on_output,
            )
        )

    def check_timeout(self) -> None:
        if self.timeout is not None and self.timeout < 0:
            raise UsageError(f"timeout must be a number of seconds, not {self.timeout:g}.")

    def input_text(self) -> str | None:
        return self.stdin if self.stdin_raw_newlines else self.stdin and self.stdin.replace("\\n", "\n")

    def report(self, finished: commands.Finished) -> dict[str, Any]:
        stdout, stderr = ("", "") if self.hide_output else (finished.stdout, finished.stderr)
        if self.rstrip:
            stdout, stderr = stdout.rstrip(), stderr.rstrip()
        retcode = 0 if self._counts_as_success(finished) else finished.retcode
        report = {"pid": finished.pid, "retcode": retcode, "stdout": stdout, "stderr": stderr}
        if finished.cut_short:
            report |= {"retcode": 1, "stdout": f"{stdout}\n{finished.cut_short}".lstrip("\n"), "timed_out": True}
        return report

    def _counts_as_success(self, finished: commands.Finished) -> bool:
        return (
            finished.retcode in (self.success_retcodes or ())
            or any(text and text in finished.stdout for text in self.success_stdout or ())
            or any(text and text in finished.stderr for text in self.success_stderr or ())
        )

    def argv(self, default_shell: str) -> list[str]:
        if isinstance(self.cmd, str) and self.python_shell:
            return [self.shell or default_shell, "-c", self.cmd]
        try:
            argv = shlex.split(self.cmd) if isinstance(self.cmd, str) else self.cmd
        except ValueError as error:
            raise UsageError(f"The command cannot be split into words: {error}.") from None
        if not argv:
            raise UsageError("The command is empty.")
        return argv

    def added_variables(self) -> dict[str, str]:
        env = dict.fromkeys(_LOCALE_VARIABLES, "C") if self.reset_system_locale and not self.clean_env else {}
        for given in self.env if isinstance(self.env, list) else [self.env or {}]:
            env |= given
        return env

    def _environment(self, account: Account | None) -> dict[str, str]:
        env = {} if self.clean_env else account.login_environment() if account and self.runas else dict(os.environ)
        env |= self.added_variables()
        if self.prepend_path:
            env["PATH"] = f"{self.prepend_path}:{env.get('PATH', os.defpath)}"
        return env

    def _folder(self, account: Account | None) -> str:
        if not self.cwd:
            home = account.user.pw_dir if account else os.path.expanduser("~")
            return home if os.path.isdir(home) and os.access(home, os.X_OK) else "/"
        if not os.path.isabs(self.cwd) or not os.path.isdir(self.cwd):
            hint = " Quote a command that has spaces." if not os.path.isabs(self.cwd) else ""
            raise TronaError(f"cwd must be the absolute path of a folder that exists, and '{self.cwd}' is not.{hint}")
        return self.cwd

    def umask_bits(self) -> int:
        try:
            return int(self.umask, 8) & 0o777 if self.umask else -1
        except ValueError:
            raise UsageError(f"umask must be octal, such as 022, not '{self.umask}'.") from None
