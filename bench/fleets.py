"""A fleet of either product, on loopback, behind one interface."""

import contextlib
import json
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests import fleet as testing

from . import BenchError

Settings = Mapping[str, Any]

_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.02
_SETTLE_SECONDS = 2


class Timed(NamedTuple):
    answer: Any
    seconds: float


class Fleet:
    """A master and its minions, configured and not yet started. `master` and `minions` are tests/fleet.py's daemons."""

    product: str
    _impatient: Settings = {}  # what makes `cmd` give up soon on a silent minion

    def __init__(self, environment: Path, folder: Path, size: int, master: Settings, minion: Settings) -> None:
        self.folder, self.file_root, self.pillar_root = folder, folder / "files", folder / "pillar"
        self.file_root.mkdir()
        self.pillar_root.mkdir()
        self._bin = environment / "bin"
        self._daemons = testing.Fleet(folder, self._bin / self.product)
        # Both products look up the host's name. This keeps glibc from asking a name server, whose delay would count.
        self._daemons.env["RES_OPTIONS"] = "attempts:0"
        self._pythons: dict[testing.Daemon, subprocess.Popen[str]] = {}  # by master
        self.master = self._daemons.master
        self.masters = {"master": self.master}
        self.minions = {f"m{number}": self._daemons.add_minion(f"m{number}") for number in range(1, size + 1)}
        self._adapt()
        roots = {"file_roots": {"base": [str(self.file_root)]}, "pillar_roots": {"base": [str(self.pillar_root)]}}
        self.master.configure(**roots | dict(master))
        for daemon in self.minions.values():
            daemon.configure(**minion)

    def _adapt(self) -> None:
        """Set what this product alone needs."""

    def add_master(self, name: str) -> None:
        """With the first one's settings and keys, and a port of its own."""
        folder, first = self.folder / name, self.master
        settings = first.settings | {"root_dir": str(folder), "ret_port": testing.free_port()}
        self.masters[name] = testing.Daemon("master", folder, settings, first.env, first.product)
        shutil.copytree(first.pki, self.masters[name].pki)

    def start(self) -> None:
        for master in self.masters.values():
            master.start(wait=False)
            self._wait_for_port(master)
        for daemon in self.minions.values():
            daemon.start(wait=False)
        self.wait_until_answering()

    def close(self) -> None:
        """Nothing of a fleet is kept, so it is killed outright. A second Ctrl-C waits until that is done."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
        try:
            self._close_python()
            testing.wait_until(lambda: not self._daemons.kill(), what=f"{self.product}'s processes to end")
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def each(self, value: Any) -> dict[str, Any]:
        """The answer of a job in which every minion returns `value`."""
        return dict.fromkeys(self.minions, value)

    def job(self, *words: str) -> Timed:
        """`trona` or `salt`."""
        return self.command("", "--static", *words)

    def runner(self, *words: str) -> Timed:
        return self.command("-run", *words)

    def key(self, *words: str) -> Timed:
        return self.command("-key", *words)

    def call(self, *words: str, minion: str = "m1") -> Timed:
        return self.command("-call", *words, daemon=self.minions[minion])

    def command(self, suffix: str, *words: str, daemon: testing.Daemon | None = None) -> Timed:
        """Run a command, which must succeed, from its start to its exit. The answer is its JSON output."""
        name = self.product + suffix
        argv = [self._bin / name, "-c", (daemon or self.master).folder, "--out=json", *words]
        began = time.perf_counter()
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=self._daemons.env)
        seconds = time.perf_counter() - began
        if done.returncode:
            raise BenchError(f"{name} {' '.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        return Timed(json.loads(done.stdout), seconds)

    def cmd(
        self,
        tgt: str | Sequence[str],
        fun: str,
        arg: Sequence[Any] = (),
        via: testing.Daemon | None = None,
        **options: Any,
    ) -> Timed:
        """`cmd` of the product's Python client, timed in the long-lived process that holds it. A fault gives text."""
        master = via or self.master
        python = self._pythons[master] = self._pythons.get(master) or self._start_python(master)
        print(json.dumps({"tgt": tgt, "fun": fun, "arg": arg, **options}), file=python.stdin, flush=True)
        if not (line := python.stdout.readline()):
            raise BenchError(f"{self.product}'s Python client ended:\n{(self.folder / 'client.log').read_text()}")
        return Timed(*json.loads(line))

    def wait_until_answering(self) -> None:
        """Ping one silent minion until it answers, and only then the others: repeated pings of all can swamp Salt."""
        silent, give_up = list(self.minions), time.monotonic() + _PATIENCE_SECONDS
        while silent:
            if self._answering(silent[:1]):
                others = silent[1:]
                silent = sorted(set(others) - self._answering(others)) if others else []
            else:
                self._pause(give_up, f"{self.product}'s minions {', '.join(silent)} to answer")

    def restart_master(self) -> float:
        """Stop the master cleanly. Gives the seconds from its new start until every minion has answered."""
        self.master.stop()
        began = time.perf_counter()
        self.master.start(wait=False)
        self._wait_for_port(self.master)
        self.wait_until_answering()
        return time.perf_counter() - began

    def settle(self) -> None:
        """End the Python client, which shares memory with the daemons, and wait until no process comes or goes."""
        self._close_python()
        before, give_up = None, time.monotonic() + _PATIENCE_SECONDS
        while before != (before := set(self._daemons.processes())):
            self._pause(give_up, f"{self.product}'s fleet to be idle", _SETTLE_SECONDS)

    def pss(self, daemon: testing.Daemon) -> int:
        """The proportional set size, in bytes, of a daemon and all its descendants."""
        first, total = psutil.Process(daemon.process.pid), 0
        for process in (first, *first.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total

    def _answering(self, names: list[str]) -> set[str]:
        answer = self.cmd(names, "test.ping", tgt_type="list", timeout=1, **self._impatient).answer
        return {name for name in names if isinstance(answer, dict) and answer.get(name) is True}

    def _wait_for_port(self, master: testing.Daemon) -> None:
        address = ("127.0.0.1", master.settings["ret_port"])
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while True:
            with contextlib.suppress(ConnectionError), socket.create_connection(address):
                return
            self._pause(give_up, f"{self.product}'s master to listen")

    def _pause(self, give_up: float, awaited: str, seconds: float = _POLL_SECONDS) -> None:
        for daemon in (*self.masters.values(), *self.minions.values()):
            if daemon.process and daemon.process.poll() is not None:
                raise BenchError(f"{self.product}'s {daemon.folder.name} has ended:\n{daemon.log[-2000:]}")
        if time.monotonic() > give_up:
            raise BenchError(f"Gave up waiting for {awaited}.")
        time.sleep(seconds)

    def _start_python(self, master: testing.Daemon) -> subprocess.Popen[str]:
        argv = [self._bin / "python", "-P", Path(__file__).with_name("python_client.py"), self.product]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (self.folder / "client.log").open("ab") as log:
            return subprocess.Popen([*argv, master.folder], stderr=log, env=self._daemons.env, **pipes)

    def _close_python(self) -> None:
        while self._pythons:
            _, python = self._pythons.popitem()
            python.kill()
            python.communicate()


class TronaFleet(Fleet):
    product = "trona"


class SaltFleet(Fleet):
    product = "salt"
    _impatient = {"gather_job_timeout": 1}

    def _adapt(self) -> None:
        # Salt's process titles would overwrite the environment, which holds the mark that `close` looks for.
        self._daemons.env["SPT_NOENV"] = "1"
        self.master.configure(publish_port=testing.free_port())


FLEETS = {kind.product: kind for kind in (TronaFleet, SaltFleet)}
