"""Real daemons and real commands, on loopback, under one temporary folder."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import yaml
from trona.common.errors import UsageError
from trona.common.local.caller import Caller, DaemonAwayError
from trona.master.client import Client

BIN = Path(sys.executable).parent
STORE_VARIABLE = "TRONA_TEST_STORE"  # `postgres` puts there each master whose test names no store
_reserved_ports = []


def wait_until(condition, seconds=30, what=None):
    """The condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"timed out waiting for {what or condition}"
        time.sleep(0.02)
    return value


def free_port():
    """A port that stays ours: a bound socket that does not listen keeps the kernel from handing it out."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved_ports.append(holder)
    return holder.getsockname()[1]


def write_tree(root, files):
    """Write files by name, without the indentation that they have in the test."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")


class Ran(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def lines(self):
        """The results of --out=jsonl, by minion."""
        return {result["id"]: result for result in map(json.loads, self.stdout.splitlines())}


def run(command, *arguments, check=None, **options):
    """Run one of Trona's commands. `check` is the exit code that it must have."""
    argv = [BIN / command, *map(str, arguments)]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(argv, capture_output=True, encoding="utf-8", errors="surrogateescape", **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert check is None or done.returncode == check, f"exit {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return Ran(done.args, done.returncode, done.stdout, done.stderr)


class Daemon:
    def __init__(self, role, folder, settings, env, product=BIN / "trona"):
        self.role, self.folder, self.env, self.product = role, folder, env, product
        self.state = folder / "var/lib/trona" / role
        self.pki = folder / "etc/trona/pki" / role
        self.proc = folder / "var/cache/trona" / role / "proc"
        self.settings = {"root_dir": str(folder)}
        self.process = None
        folder.mkdir(parents=True, exist_ok=True)
        self.configure(**settings)

    def configure(self, **settings):
        self.settings |= settings
        (self.folder / self.role).write_text(yaml.safe_dump(self.settings, sort_keys=False))

    @property
    def log(self):
        with contextlib.suppress(FileNotFoundError):
            return (self.folder / "log").read_text(errors="replace")
        return ""

    def wait_for_log(self, text, count=1, seconds=30):
        wait_until(lambda: self.log.count(text) >= count, seconds, f"{text!r} in the log of {self.folder.name}")

    def start(self, *arguments, prefix=(), wait=True):
        with (self.folder / "log").open("ab") as log:
            argv = [*prefix, f"{self.product}-{self.role}", "-c", self.folder, *arguments]
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env)
        if wait:
            wait_until(self._is_serving, what=f"{self.folder.name} to start")
        return self

    def _is_serving(self):
        assert self.process.poll() is None, self.log
        try:
            Caller(self.role, os.path.realpath(self.folder)).call("no such call")
        except DaemonAwayError:
            return False
        except UsageError:
            return True

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(30)

    def kill(self):
        self.stop(signal.SIGKILL)

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    def reload(self, **settings):
        reloads = self.log.lower().count("reloaded")
        self.configure(**settings)
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log.lower().count("reloaded") > reloads, what="a reload")

    def call(self, *arguments, **options):
        """trona-call, on a minion."""
        return run("trona-call", "-c", self.folder, *arguments, env=self.env, **options)


class Fleet:
    """A master, not yet started, and any minions added to it. `close` ends all that they started.

    The daemons' programs are `product`-master and `product`-minion. Benchmarks name other installations.
    """

    def __init__(self, folder, product=BIN / "trona", **master_settings):
        self.folder, self.product = Path(folder), product
        self.port = free_port()
        self.env = os.environ | {"TRONA_TEST_FLEET": str(folder), "SHELL": "/bin/sh"}
        self.env.pop("SUDO_USER", None)
        settings = {"interface": "127.0.0.1", "ret_port": self.port, "auto_accept": True}
        self.files, self.pillar = self.folder / "files", self.folder / "pillar"
        settings |= {"file_roots": {"base": [str(self.files)]}, "pillar_roots": {"base": [str(self.pillar)]}}
        if os.environ.get(STORE_VARIABLE) == "postgres" and "store" not in master_settings:
            from servers import shared_postgres

            settings["store"] = shared_postgres().url(shared_postgres().new_database())
        settings |= master_settings
        self.master = Daemon("master", self.folder / "master", settings, self.env, product)
        self.minions = {}
        self.client = Client(self.master.folder)

    def add_minion(self, name, **settings):
        """A minion that is configured and not yet started."""
        settings = {"id": name, "master": "127.0.0.1", "master_port": self.port} | settings
        self.minions[name] = Daemon("minion", self.folder / name, settings, self.env, self.product)
        return self.minions[name]

    def start(self, *names, **settings):
        """Start the master unless it is running, and these minions; wait until they are online."""
        for name in names:
            (self.minions.get(name) or self.add_minion(name, **settings)).start(wait=False)
        if not self.master.process or self.master.process.poll() is not None:
            self.master.start()
        self.wait_online(*names)
        return self

    @contextlib.contextmanager
    def store(self):
        """A transaction on the master's store, of either kind."""
        from trona.common.database import Sqlite
        from trona.master.store import schema

        url, path = self.master.settings.get("store"), self.master.state / schema.FILE_NAME
        if url:
            from trona.master.store.postgres import Postgres
        engine = Postgres(url, "test", schema.MIGRATIONS) if url else Sqlite(path, schema.MIGRATIONS)
        with contextlib.closing(engine), engine.writing() as db:
            yield db

    def sql(self, statement, parameters=()):
        with self.store() as db:
            cursor = db.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else []

    def online(self):
        return {name for name, known in self.client.master.call("minions").items() if known["online"]}

    def wait_online(self, *names):
        wait_until(lambda: self.online() >= set(names), what=f"{names} to connect")

    def wait_offline(self, *names):
        wait_until(lambda: not self.online() & set(names), 45, what=f"{names} to disconnect")

    def wait_for_result(self, jid, minion, seconds=30):
        """The minion's final result of a job."""
        wait_until(lambda: self.client.lookup(jid).states[minion] == "done", seconds, f"{minion} to finish {jid}")
        return self.client.lookup(jid).results[minion]

    def command(self, name, *arguments, **options):
        return run(name, "-c", self.master.folder, *arguments, **{"env": self.env} | options)

    def trona(self, *arguments, **options):
        return self.command("trona", *arguments, **options)

    def key(self, *arguments, **options):
        return self.command("trona-key", *arguments, **options)

    def runner(self, *arguments):
        """A runner's value, which must not fail."""
        return self.command("trona-run", "--out=json", *arguments, check=0).json

    def spawn(self, name, *arguments, **options):
        """Start a command without waiting for it."""
        argv = [BIN / name, "-c", self.master.folder, *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(argv, env=self.env, **pipes | options)

    def processes(self):
        """Every live process that this fleet started, found by the mark in its environment."""
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("TRONA_TEST_FLEET") == str(self.folder)
        ]

    def kill(self):
        """Kill every process of the fleet, and give those that there were."""
        processes = self.processes()
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        return processes

    def close(self):
        daemons = [daemon for daemon in (*self.minions.values(), self.master) if daemon.process]
        try:
            codes = {daemon.folder.name: daemon.stop() for daemon in daemons if daemon.process.poll() is None}
        finally:
            self.kill()
        for daemon in daemons:
            print(f"--- log of {daemon.folder.name}\n{daemon.log[-5000:]}")
        assert not any(codes.values()), f"unclean stops: {codes}"
        assert not [daemon.folder.name for daemon in daemons if "Traceback" in daemon.log]
