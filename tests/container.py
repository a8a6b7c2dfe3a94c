"""A real systemd in a throw-away container, for tests that change users, packages or services.

The base system is made once, from the host's own apt mirror, and kept in the user's cache folder. Each boot
writes to an overlay in memory, and has no network but its own loopback. A first run needs minutes, so give
tests that use `booted` a `pytest.mark.timeout(FIRST_RUN_SECONDS)`.

The container runs the host's release of Debian, or the one that TRONA_TEST_SUITE names, such as `trixie`.
"""

import contextlib
import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from fleet import Ran, wait_until

FIRST_RUN_SECONDS = 900
HOST_SUITE = platform.freedesktop_os_release().get("VERSION_CODENAME")
SUITE = os.environ.get("TRONA_TEST_SUITE") or HOST_SUITE
_PACKAGES = "systemd,systemd-sysv,dbus,python3,python3-venv,cron,passwd,gpg,gpg-agent,locales"
_PACKAGES += ",dnf,dnf-plugins-core,rpm,createrepo-c"
_TOOLS = ("apt-get", "debootstrap", "ip", "nsenter", "systemd-nspawn")
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}
# Run in new mount and network namespaces. At a reboot nspawn exits with 133, and its own overlay would be lost.
_REBOOTING = """
base=$1 disk=$2; shift 2
ip link set lo up
mount -t tmpfs tmpfs "$disk"
mkdir -m 755 "$disk/upper" "$disk/work" "$disk/root"
mount -t overlay overlay -o "lowerdir=$base,upperdir=$disk/upper,workdir=$disk/work" "$disk/root"
until "$@" --directory "$disk/root"; do [ $? = 133 ]; done
"""


def cached(name, recipe, build):
    """A folder that `build(folder)` fills once for each `recipe`, however many test processes ask for it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "trona-tests")
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = cache / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            # A new name each time: a build that was killed may have left /proc or /dev mounted in its folder.
            unfinished = Path(tempfile.mkdtemp(prefix="unfinished-", dir=cache))
            unfinished.chmod(0o755)
            build(unfinished)
            unfinished.rename(folder)
    return folder


def output_of(*argv, **options):
    """Run a command on the host. It must succeed."""
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{argv} failed:\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


class Container:
    def __init__(self, keeper, console):
        self._keeper, self._console, self._init = keeper, console, None
        # A prefix for a command of the host's that is to share the loopback of a container that `reboots`.
        self.beside = ["nsenter", f"--net=/proc/{keeper.pid}/ns/net"]

    def wait_booted(self):
        is_up = "systemctl is-system-running | grep -E 'running|degraded'"
        wait_until(lambda: self.succeeds(is_up), 60, "the container to boot")

    def _init_pid(self):
        """Each boot has its own."""
        if not (self._init and self._init.is_running()):
            assert self._keeper.poll() is None, self._console.read()
            self._init = _init_under(self._keeper)
        return self._init and self._init.pid

    def run(self, script, *, check=0, input="", user="root", env=None):
        """Run a shell script, which stops at its first failure. `check` is the exit code that it must have."""
        init = wait_until(self._init_pid, 60, "the container's init")
        enter = [shutil.which("nsenter"), "--target", str(init), "--all", "--root", "--wd"]
        argv = [*enter, "runuser", "--user", user, "--", "sh", "-ec", script]
        done = subprocess.run(argv, input=input, capture_output=True, text=True, env=_ENVIRONMENT | (env or {}))
        assert check in (None, done.returncode), f"{script}\nexit {done.returncode}:\n{done.stdout}\n{done.stderr}"
        return Ran(done.args, done.returncode, done.stdout, done.stderr)

    def succeeds(self, script):
        return self.run(script, check=None).returncode == 0

    def write(self, path, text):
        self.run('mkdir -p "${FILE%/*}"; cat > "$FILE"', input=text, env={"FILE": path})

    def unit_property(self, unit, name):
        return self.run(f"systemctl show --value --property {name} {unit}").stdout.strip()

    def journal(self, unit):
        return self.run(f"journalctl --output cat --unit {unit}").stdout


@contextlib.contextmanager
def booted(shared_folders=None, *, reboots=False):
    """A running container. `shared_folders` maps paths in it to the host's folders, which it can only read.

    One that `reboots` comes back from a reboot with its files.
    """
    base = base_system()
    with tempfile.NamedTemporaryFile("r", prefix="trona-test-") as console, tempfile.TemporaryDirectory() as disk:
        name = Path(console.name).name.replace("_", "0")
        if reboots:
            argv = ["unshare", "--mount", "--net", "sh", "-ec", _REBOOTING, "sh", base, disk, "systemd-nspawn"]
        else:
            argv = ["systemd-nspawn", "--directory", base, "--volatile=overlay", "--private-network"]
        argv += [
            "--machine",
            name,
            "--boot",
            "--register=no",
            "--keep-unit",
            "--link-journal=no",
            "--console=read-only",
        ]
        argv += [f"--bind-ro={outside}:{inside}" for inside, outside in (shared_folders or {}).items()]
        env = os.environ | {"SYSTEMD_NSPAWN_LOCK": "0"}  # the base is only read, so boots may share it
        with _own_cgroups(name) as enter_cgroups, open(console.name, "w") as log:
            keeper = subprocess.Popen(
                [*enter_cgroups, *argv], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=env
            )
            try:
                container = Container(keeper, console)
                container.wait_booted()
                yield container
            finally:
                wait_until(lambda: _has_ended(keeper), what="the container to end")


def base_system():
    if os.geteuid() != 0:
        pytest.skip("a container needs root")
    if missing := [tool for tool in _TOOLS if not shutil.which(tool)]:
        pytest.skip(f"a container needs {', '.join(missing)}")

    def build(folder):
        query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
        # The mirror of the host's release has the other releases too.
        mirrors = output_of(*query, f"Release: {HOST_SUITE}", "Component: main").split()
        if not mirrors:
            pytest.skip(f"apt has no mirror for {HOST_SUITE}")
        # debootstrap does not read apt's settings.
        proxies = output_of("apt-config", "shell", "http_proxy", "Acquire::http::Proxy")
        options = ["--variant=minbase", f"--include={_PACKAGES}", SUITE, folder, mirrors[0]]
        output_of("sh", "-c", f'set -a\n{proxies}\nexec debootstrap "$@"', "sh", *options)

    return cached("base", (SUITE, _PACKAGES), build)


def _init_under(keeper):
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in psutil.Process(keeper.pid).children(recursive=True):
            if process.name() == "systemd" and process.parent().name() == "systemd-nspawn":
                return process
    return None


def _has_ended(keeper):
    """Nothing is kept, so there is no orderly shutdown: the kernel ends every process along with their init."""
    if keeper.poll() is None and (init := _init_under(keeper)):
        with contextlib.suppress(psutil.NoSuchProcess):
            init.kill()
    return keeper.poll() is not None


@contextlib.contextmanager
def _own_cgroups(name):
    """Gives a command prefix. Two containers in one cgroup would take each other's services for their own."""
    ours = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    folders = [
        Path(mount.mountpoint + ours["" if mount.fstype == "cgroup2" else "name=systemd"], name)
        for mount in psutil.disk_partitions(all=True)
        if mount.mountpoint.startswith("/sys/fs/cgroup") and (mount.fstype == "cgroup2" or "name=systemd" in mount.opts)
    ]
    prefix = []
    for folder in folders:
        folder.mkdir()
        prefix += ["sh", "-ec", 'echo $$ > "$0/cgroup.procs"; exec "$@"', folder]
    try:
        yield prefix
    finally:
        for folder in folders:
            for path, _, _ in os.walk(folder, topdown=False):
                os.rmdir(path)
