"""Real proxies in a fleet. They share one config folder, and each has a pillar file of its own."""

import getpass
import os

import yaml
from fleet import Daemon, wait_until, write_tree
from trona.common.errors import UsageError
from trona.common.local.caller import Caller, DaemonAwayError


def ssh_settings(sshd, **changes):
    login = {"host": "127.0.0.1", "port": sshd.port, "user": getpass.getuser(), "identity_file": str(sshd.identity)}
    settings = {"proxytype": "ssh", **login, "host_key": sshd.host_keys["ed25519"], **changes}
    return {key: value for key, value in settings.items() if value is not None}


class Proxy(Daemon):
    def __init__(self, fleet, name, proxy=None, *, folder="proxies", **settings):
        settings = {"master": "127.0.0.1", "master_port": fleet.port} | settings
        super().__init__("proxy", fleet.folder / folder, settings, fleet.env)
        self.fleet, self.name = fleet, name
        fleet.minions[name] = self
        if not (fleet.pillar / "top.sls").exists():
            write_tree(fleet.pillar, {"top.sls": "base: {'*': [{ignore_missing: true}, 'of_{{ grains.id }}']}"})
        self.set_pillar(proxy)

    def set_pillar(self, proxy, **more):
        write_tree(
            self.fleet.pillar, {f"of_{self.name}.sls": yaml.safe_dump(more | {"proxy": proxy} if proxy else more)}
        )

    def start(self, *arguments, **options):
        return super().start("--proxyid", self.name, *arguments, **options)

    def _is_serving(self):
        assert self.process.poll() is None, self.log
        try:
            Caller("proxy", os.path.realpath(self.folder), self.name).call("no such call")
        except DaemonAwayError:
            return False
        except UsageError:
            return True

    def result(self, fun, *arg, **kwarg):
        return self.fleet.wait_for_result(self.begin(fun, *arg, **kwarg), self.name)

    def begin(self, fun, *arg, **kwarg):
        return self.fleet.client.publish(self.name, fun, arg, kwarg, timeout=30).jid

    def ok(self, fun, *arg, **kwarg):
        result = self.result(fun, *arg, **kwarg)
        assert result["outcome"] == "ok", result["return"]
        return result["return"]

    def fails(self, fun, *arg, **kwarg):
        result = self.result(fun, *arg, **kwarg)
        assert result["outcome"] == "failed", result["return"]
        return str(result["return"])

    def wait_for_device(self):
        wait_until(lambda: self.ok("grains.get", "proxytype"), what="the device's grains")
        return self
