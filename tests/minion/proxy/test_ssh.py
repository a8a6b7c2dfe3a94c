"""A proxy that drives a real sshd. The device is this host, and SSH_CONNECTION tells which side ran a command."""

import contextlib
import io
import os
import stat

import psutil
import pytest
from fleet import Fleet, free_port, wait_until, write_tree
from proxies import Proxy, ssh_settings
from trona.common.errors import TronaError
from trona.minion.grains.core import collect
from trona.minion.proxy.ssh import files
from trona.minion.proxy.ssh.host import SshHost

WHERE = 'echo "${SSH_CONNECTION:+device}"'
AWKWARD = 'it\'s "$(echo x)" `id` \\n \\ ;&|*\n  -second line é '


@pytest.fixture(scope="module")
def running(tmp_path_factory, sshd):
    with contextlib.closing(Fleet(tmp_path_factory.mktemp("ssh"), file_recv=True)) as fleet:
        fleet.env.pop("SSH_CONNECTION", None)
        proxy = Proxy(fleet, "box", ssh_settings(sshd))
        fleet.start("box")
        yield proxy.wait_for_device()


@pytest.fixture
def box(running, sshd):
    running.set_pillar(ssh_settings(sshd))
    return running


def has_ended(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def pid_in(path):
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


def test_commands_run_on_the_device_over_one_connection(box):
    assert box.fleet.trona("box", "cmd.run", WHERE, "--out=json", check=0).json == {"box": "device"}
    assert box.call("--proxyid", "box", "cmd.shell", WHERE, "--out=json", check=0).json == {"local": "device"}
    assert box.ok("cmd.run", "echo $SSH_CONNECTION") == box.ok("cmd.run", "echo $SSH_CONNECTION")
    both = "echo out; echo err >&2"
    assert [box.ok(f"cmd.{name}", both) for name in ("run", "run_stdout", "run_stderr")] == ["out\nerr", "out", "err"]
    assert box.ok("cmd.retcode", "exit 3", ignore_retcode=True) == 3
    assert box.ok("cmd.which", "sh").endswith("/sh")
    assert box.ok("cmd.has_exec", "no-such-program") is False


def test_arguments_stay_text(box, tmp_path):
    (folder := tmp_path / AWKWARD).mkdir()
    assert box.ok("cmd.run", ["printf", "%s", AWKWARD], rstrip=False) == AWKWARD
    given = {"env": {"V": AWKWARD}, "stdin": AWKWARD, "stdin_raw_newlines": True, "cwd": str(folder), "umask": "027"}
    shown = box.ok("cmd.run", 'printf %s "$V"; cat; pwd; umask', **given)
    assert shown == f"{AWKWARD}{AWKWARD}{folder}\n0027"
    assert box.ok("cmd.run", ["env"], clean_env=True, env={"A": "b c"}) == "A=b c"
    assert box.ok("cmd.run", "cat; echo no input") == "no input"
    assert "cannot be the name of a variable" in box.fails("cmd.run", "true", env={"A;id": "x"})
    assert "folder that exists" in box.fails("cmd.run", "true", cwd=f"{tmp_path}/missing")
    assert "only as its own user" in box.fails("cmd.run", "true", runas="nobody")


def test_a_commands_255_is_not_a_failure_of_ssh(box, sshd):
    result = box.result("cmd.run_all", "echo mine >&2; exit 255")
    assert (result["retcode"], result["return"]["retcode"], result["return"]["stderr"]) == (255, 255, "mine")
    for control_persist in (60, 0):
        box.set_pillar(ssh_settings(sshd, port=free_port(), control_persist=control_persist))
        assert "Connection refused" in box.fails("cmd.retcode", "true", ignore_retcode=True)
    assert "ssh to " in box.fails("test.ping")
    assert box.ok("test.true")


def test_a_timeout_ends_the_remote_command_and_no_other(box, tmp_path):
    other = box.begin("cmd.run", f"echo $$ >{tmp_path}/other; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo on")
    pid_in(tmp_path / "other")
    assert "Timed out" in box.fails("cmd.run", f"trap '' TERM; sleep 300 & echo $! >{tmp_path}/pid; wait", timeout=2)
    wait_until(lambda: has_ended(pid_in(tmp_path / "pid")))
    (tmp_path / "go").touch()
    assert box.fleet.wait_for_result(other, "box")["return"] == "on"


def test_killing_the_job_ends_the_remote_command(box, tmp_path):
    jid = box.begin("cmd.run", f"echo $$ >{tmp_path}/pid; sleep 300")
    pid = pid_in(tmp_path / "pid")
    box.ok("saltutil.kill_job", jid)
    wait_until(lambda: has_ended(pid))


def test_a_background_command_outlives_its_job(box, tmp_path):
    box.ok("cmd.run", f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo $$ >{tmp_path}/pid", bg=True)
    (tmp_path / "go").touch()
    assert pid_in(tmp_path / "pid")


def test_a_script_is_rendered_run_and_removed(box):
    write_tree(box.fleet.files, {"s.sh": f'echo "$0"; echo {{{{ grains.id }}}} "$1"; {WHERE}'})
    path, *lines = box.ok("cmd.script", "salt://s.sh", "'a; b'", template="jinja")["stdout"].splitlines()
    assert lines == ["box a; b", "device"]
    assert not os.path.exists(os.path.dirname(path))


def test_grains_are_those_that_a_minion_would_read_there(box):
    grains, here = box.ok("grains.items"), collect()
    same = "os os_family osrelease osarch kernel kernelrelease num_cpus cpu_model mem_total nodename ipv4 ip4_gw"
    assert {name: grains.get(name) for name in same.split()} == {name: here[name] for name in same.split()}
    assert grains["proxytype"] == "ssh"
    assert not {"pythonexecutable", "path", "uid"} & grains.keys()


def test_host_keys_are_checked(box, sshd, tmp_path):
    another = (sshd.folder / "identity.pub").read_text()
    box.set_pillar(ssh_settings(sshd, host_key=another))
    assert "is not the one on record" in box.fails("cmd.run", f"touch {tmp_path}/ran")
    box.set_pillar(ssh_settings(sshd, host_key=None))
    assert "is not known" in box.fails("cmd.run", f"touch {tmp_path}/ran")
    known_hosts = tmp_path / "known %h hosts"
    known_hosts.write_text(f"[127.0.0.1]:{sshd.port} {sshd.host_keys['ecdsa']}\n")
    box.set_pillar(ssh_settings(sshd, host_key=None, known_hosts=str(known_hosts)))
    assert box.ok("test.ping") is True
    known_hosts.write_text(f"[127.0.0.1]:{sshd.port} {another}")
    assert "is not the one on record" in box.fails("test.ping")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"host": "-oProxyCommand=true"}, "proxy:host must be"),
        ({"user": "a b"}, "proxy:user must be"),
        ({"host_key": "ssh-ed25519 AAAA\n* ssh-ed25519 AAAA"}, "proxy:host_key must be"),
        ({"hostkey": "x"}, "Did you mean 'host_key'?"),
        ({"password": "hunter22"}, "only with a key"),
        ({"host": None}, "host"),
    ],
)
def test_bad_settings_are_named(box, sshd, changes, message):
    box.set_pillar(ssh_settings(sshd, **changes))
    assert message in box.fails("test.ping")


def test_a_key_from_the_pillar_stays_off_the_disk_and_out_of_arguments_and_results(box, sshd):
    key = sshd.identity.read_text()
    secret = key.splitlines()[3]
    box.set_pillar(ssh_settings(sshd, identity_file=None, private_key=key))
    assert box.ok("test.ping") is True
    assert secret not in str([box.ok("test.get_opts"), box.ok("config.get", "proxy")])
    assert not [path for path in box.folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert not [process for process in psutil.process_iter(["cmdline"]) if secret in str(process.info)]


def test_a_jobs_pillar_cannot_point_the_proxy_elsewhere(box):
    elsewhere = {"proxy": {"port": free_port()}}
    [report] = box.ok("state.single", "cmd.run", WHERE, pillar=elsewhere).values()
    assert report["changes"]["stdout"] == "device"


def test_files_go_both_ways(box, tmp_path):
    content = os.urandom(3_000_000)
    box.fleet.files.mkdir(exist_ok=True)
    (box.fleet.files / "blob").write_bytes(content)
    dest = tmp_path / "new" / AWKWARD
    assert "there is no folder" in box.fails("cp.get_file", "salt://blob", str(dest))
    assert box.ok("cp.get_file", "salt://blob", str(dest), makedirs=True) == str(dest)
    assert dest.read_bytes() == content

    (old := tmp_path / "old").write_text("old")
    old.chmod(0o640)
    (tmp_path / "link").symlink_to(old)
    for _ in range(2):
        box.ok("cp.get_file", "salt://blob", f"{tmp_path}/link")
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (content, 0o640)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "new", "old"]

    assert box.ok("cp.push", f"{tmp_path}/link") is True
    pushed = box.fleet.master.folder / "var/cache/trona/master/minions/box/files" / str(old).lstrip("/")
    assert pushed.read_bytes() == content
    assert "not a regular file" in box.fails("cp.push", str(tmp_path))


def test_content_that_is_damaged_on_the_way_replaces_nothing(sshd, tmp_path):
    class CutShort(io.BytesIO):
        def read(self, size=-1):
            return super().read(size)[:3]

    (dest := tmp_path / "device/file").parent.mkdir()
    dest.write_text("old")
    host = SshHost(ssh_settings(sshd, control_persist=0), tmp_path)
    with contextlib.closing(host), pytest.raises(TronaError, match="arrived damaged"):
        files.put(host, CutShort(b"new content"), str(dest), "", makedirs=False, mode=0o666)
    assert [path.read_text() for path in dest.parent.iterdir()] == ["old"]


def test_trona_cp_copies_a_folder(box, tmp_path):
    write_tree(tmp_path, {"from/a": "one", "from/sub/b": "two"})
    (tmp_path / "from/empty").mkdir()
    (tmp_path / "from/a").chmod(0o700)
    box.fleet.command("trona-cp", "box", tmp_path / "from", tmp_path / "to", check=0)
    assert (tmp_path / "to/from/sub/b").read_text() == "two"
    assert (tmp_path / "to/from/empty").is_dir()
    assert stat.S_IMODE((tmp_path / "to/from/a").stat().st_mode) == 0o700


def test_states_and_their_conditions_act_on_the_device(box, tmp_path):
    sls = f"""
        {{{{ salt['cmd.shell']('printenv SSH_CONNECTION >/dev/null && echo rendered') }}}}:
          cmd.run:
            - name: printenv SSH_CONNECTION >made
            - cwd: {tmp_path}
            - onlyif: printenv SSH_CONNECTION
            - creates: {tmp_path}/made
        called:
          module.run:
            - cmd.run: [printenv SSH_CONNECTION]
            - onchanges: [rendered]
    """
    write_tree(box.fleet.files, {"device.sls": sls})
    assert [report["result"] for report in box.ok("state.apply", "device", test=True).values()] == [None, None]
    assert all(report["changes"] for report in box.ok("state.apply", "device").values())
    assert not any(report["changes"] for report in box.ok("state.apply", "device").values())


def test_no_path_leads_to_a_function_of_the_proxys_host(box, sshd, tmp_path):
    mark = str(tmp_path / "mark")
    tree = {
        "state.sls": f"{mark}: file.touch",
        "template.sls": f"{{{{ salt['file.touch']('{mark}') }}}}",
        "filter.sls": "{{ 'sh' | which }}: test.nop",
        "module.sls": f"a: {{module.run: [{{file.touch: [{mark}]}}]}}",
        "unless.sls": f"a: {{test.nop: [{{unless: [{{fun: file.touch, args: [{mark}]}}]}}]}}",
    }
    write_tree(box.fleet.files, tree)
    assert "'file.touch' is refused, since it would act on the proxy's own host" in box.fails("file.touch", mark)
    for name in tree:
        assert "is refused" in box.fails("state.apply", name.removesuffix(".sls")), name
    assert "is refused" in box.fails("test.cross_test", "file.touch", [mark])
    assert "is refused" in box.fails("mine.send", "file.touch", mark)
    box.set_pillar(ssh_settings(sshd), schedule={"s": {"function": "file.touch", "args": [mark], "seconds": 1}})
    box.ok("saltutil.refresh_pillar")
    wait_until(lambda: "is refused" in scheduled_results(box))
    assert not os.path.exists(mark)


def scheduled_results(box):
    jobs = box.fleet.runner("jobs.list_jobs", "search_function=file.touch")
    return str([box.fleet.command("trona-run", "jobs.lookup_jid", jid).stdout for jid in jobs if int(jid) % 2])
