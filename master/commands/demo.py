"""trona-demo: a throw-away fleet on loopback."""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ...common.channel import keyfiles
from ...common.commandline import Parser, command
from ...common.disk import make_private_folder
from ...common.errors import EXIT_OK, TronaError
from ...common.local.caller import DaemonAwayError
from ..client import Client

_ROLES = {"web1": "web", "web2": "web", "db1": "db"}
_SHOWN = (
    "trona-key -L",
    "trona '*' test.ping",
    "trona -G role:web cmd.run 'echo \"hello from $(uname -s)\"'",
    "trona -C 'G@role:db or web1' grains.item os role --out=json",
    "trona db1 state.apply test=True",
    "trona '*' state.apply --state-output=terse",
    "trona-run manage.status",
)
_EXAMPLES = Path(__file__).parents[2] / "examples"
_START_SECONDS = 60


@command
def main() -> int:
    Parser("trona-demo", "Start a master and three minions on loopback, and show a few jobs. Nothing is kept.").parse()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="trona-demo-") as folder, contextlib.ExitStack() as daemons:
        root = Path(folder)
        commands = Path(sys.argv[0]).resolve().parent
        env = os.environ | {"TRONA_CONFIG_DIR": folder, "PATH": f"{commands}:{os.environ.get('PATH', os.defpath)}"}
        print(f"Starting a master and {len(_ROLES)} minions in {folder}", flush=True)
        started = {path: daemons.enter_context(_daemon(path, env)) for path in _write_configs(root)}
        _wait_for_fleet(Client(root), started)
        for line in _SHOWN:
            print(f"\n$ {line}", flush=True)
            if subprocess.run(shlex.split(line), env=env).returncode:
                raise TronaError(f"`{line}` failed.")
        if sys.stdin.isatty() and sys.stdout.isatty():
            print("\nThe fleet is yours: try `trona web1 sys.doc cmd.run`. Commands really run, on this host.")
            print(f"Edit the files in {folder}/states, and apply them with `trona '*' state.apply`.")
            print("`trona-run state.orchestrate shop.deploy` starts a database, two applications and a load balancer.")
            print("Type `exit` to stop it.", flush=True)
            subprocess.run([env.get("SHELL", "/bin/sh")], env=env | {"PS1": "trona-demo$ "})
    return EXIT_OK


def _write_configs(root: Path) -> list[Path]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for tree in ("states", "pillar"):
        shutil.copytree(_EXAMPLES / tree, root / tree)
    trees = "file_roots: {base: [states]}\npillar_roots: {base: [pillar]}\n"
    configs = {root / "master": f"interface: 127.0.0.1\nret_port: {port}\n{trees}"}
    seeds = make_private_folder(root / "etc/trona/pki/master/minions")
    for name, role in _ROLES.items():
        configs[root / name / "minion"] = f"id: {name}\nmaster: 127.0.0.1\nmaster_port: {port}\n"
        # Pre-seeded, since auto_accept would let any other user of this host join.
        key = keyfiles.own_key(root / name / "etc/trona/pki/minion", "minion")
        keyfiles.write_public(seeds / name, key.public_key().public_bytes_raw())
        (root / name / "grains").write_text(f"role: {role}\n")
    for path, text in configs.items():
        path.write_text(f"root_dir: .\n{text}")
    return list(configs)


@contextlib.contextmanager
def _daemon(config_file: Path, env: dict[str, str]) -> Iterator["subprocess.Popen[bytes]"]:
    with config_file.with_suffix(".log").open("wb") as log:
        arguments = [f"trona-{config_file.name}", "-c", str(config_file.parent)]
        process = subprocess.Popen(
            arguments, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    with process:
        try:
            yield process
        finally:
            process.terminate()


def _wait_for_fleet(client: Client, daemons: dict[Path, "subprocess.Popen[bytes]"]) -> None:
    give_up = time.monotonic() + _START_SECONDS
    while time.monotonic() < give_up:
        for config_file, process in daemons.items():
            if process.poll() is not None:
                raise TronaError(f"trona-{config_file.name} stopped:\n{config_file.with_suffix('.log').read_text()}")
        with contextlib.suppress(DaemonAwayError):
            if sum(known["online"] for known in client.master.call("minions").values()) == len(_ROLES):
                return
        time.sleep(0.05)
    raise TronaError(f"The minions did not connect within {_START_SECONDS} seconds.")
