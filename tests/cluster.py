"""Several real masters on one PostgreSQL database."""

import contextlib

from fleet import Fleet, wait_until
from trona.common.channel import keyfiles


class Cluster:
    """Each master is a Fleet of its own, with the minions that are given to it. They share keys and file trees."""

    def __init__(self, folder, postgres, count=2, **settings):
        self.postgres, self.database = postgres, postgres.new_database()
        keyfiles.own_key(folder / "pki", "master")
        self.files, self.pillar = folder / "files", folder / "pillar"
        trees = {"file_roots": {"base": [str(self.files)]}, "pillar_roots": {"base": [str(self.pillar)]}}
        settings = {"store": postgres.url(self.database), **trees, **settings}
        self.sites = [Fleet(folder / name, **settings) for name in "abcde"[:count]]
        for site in self.sites:
            site.master.pki.parent.mkdir(parents=True)
            site.master.pki.symlink_to(folder / "pki")

    def start(self):
        """The first master leads."""
        for site in self.sites:
            site.start()
        return self

    def wait_online(self, *names):
        for site in self.sites:
            site.wait_online(*names)

    def query(self, sql):
        return self.postgres.query(sql, self.database)

    def leader(self):
        [(label,)] = wait_until(lambda: self.query("SELECT label FROM masters WHERE term > 0"))
        return next(site for site in self.sites if label.endswith(f":{site.port}"))

    def close(self):
        with contextlib.ExitStack() as stack:
            for site in self.sites:
                stack.callback(site.close)
