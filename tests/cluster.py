"""Several real masters on one PostgreSQL database."""

import contextlib
import select
import socket
import socketserver
import threading

from fleet import Fleet, wait_until
from trona.common.channel import keyfiles


class Way(socketserver.ThreadingTCPServer):
    """Carries one master's connections to the database."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), Carrier)
        self.port, self.is_open = port, threading.Event()
        self.is_deaf = False  # it drops each connection that listens for notifications
        self.lose_commit_of = None  # the answer to the commit that follows these bytes is lost, once
        self.is_open.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class Carrier(socketserver.BaseRequestHandler):
    def handle(self):
        way, master, is_listener, is_marked = self.server, self.request, False, False
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", way.port)) as database:
            for end in (master, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([master, database], [], [])[0][0]).recv(65536):
                way.is_open.wait()
                is_listener |= b"LISTEN" in data
                if source is master and way.lose_commit_of and way.lose_commit_of in data:
                    is_marked, way.lose_commit_of = True, None
                if (is_listener and way.is_deaf) or (is_marked and source is database and b"COMMIT\0" in data):
                    return
                (database if source is master else master).sendall(data)


class Cluster:
    """Each master is a Fleet of its own, with the minions that are given to it. They share keys and file trees."""

    def __init__(self, folder, postgres, count=2, **settings):
        self.postgres, self.database = postgres, postgres.new_database()
        self.way = None
        keyfiles.own_key(folder / "pki", "master")
        self.files, self.pillar = folder / "files", folder / "pillar"
        trees = {"file_roots": {"base": [str(self.files)]}, "pillar_roots": {"base": [str(self.pillar)]}}
        settings = {"store": postgres.url(self.database), **trees, **settings}
        self.sites = [Fleet(folder / name, **settings) for name in "abcde"[:count]]
        for site in self.sites:
            site.master.pki.parent.mkdir(parents=True)
            site.master.pki.symlink_to(folder / "pki")

    def divert(self, site):
        """This master is to reach the database through `way`."""
        self.way, url = Way(self.postgres.port), self.postgres.url(self.database)
        site.master.configure(store=url.replace(f":{self.postgres.port}/", f":{self.way.server_address[1]}/"))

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

    @contextlib.contextmanager
    def before_commit(self, change, statement):
        """Each transaction that makes this change, such as `INSERT ON jobs`, runs the statement as it commits."""
        self.query(
            f"CREATE FUNCTION hook() RETURNS trigger SET lock_timeout = 0 LANGUAGE plpgsql"
            f" AS $$ BEGIN {statement}; RETURN NULL; END $$;"
            f"CREATE CONSTRAINT TRIGGER hook AFTER {change} INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION hook()"
        )
        try:
            yield
        finally:
            self.query("DROP FUNCTION hook CASCADE")

    def leader(self):
        [(label,)] = wait_until(lambda: self.query("SELECT label FROM masters WHERE term > 0"))
        return next(site for site in self.sites if label.endswith(f":{site.port}"))

    def close(self):
        with contextlib.ExitStack() as stack:
            if self.way:
                stack.callback(self.way.server_close)
                stack.callback(self.way.shutdown)
            for site in self.sites:
                stack.callback(site.close)
