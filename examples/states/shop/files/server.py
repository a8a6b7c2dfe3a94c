"""The example shop's database, application or load balancer, as settings.json beside this file says.

`start` leaves it running on a free port of 127.0.0.1, and `status` says whether it is. It ends when its folder is
removed.
"""

import fcntl
import itertools
import json
import os
import sqlite3
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

HOME = Path(__file__).resolve().parent
TURNS = itertools.count()


def fetch(address):
    with build_opener(ProxyHandler({})).open(f"http://{address}/", timeout=10) as answer:
        return answer.read().decode()


def database(settings):
    with closing(sqlite3.connect(HOME / "shop.sqlite")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS visits (number INTEGER PRIMARY KEY)")
        return str(db.execute("INSERT INTO visits DEFAULT VALUES").lastrowid)


def application(settings):
    return f"{settings['name']}: visit {fetch(settings['database'])}, served by {settings['host']}"


def balancer(settings):
    return fetch(settings["backends"][next(TURNS) % len(settings["backends"])])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        settings = json.loads((HOME / "settings.json").read_text())
        page = {"database": database, "application": application, "balancer": balancer}[settings["role"]](settings)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(page.encode())


def start():
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.timeout = 0.2
    (HOME / "address").write_text(f"127.0.0.1:{server.server_port}")
    if os.fork():
        return
    os.setsid()
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    while (HOME / "address").exists():
        server.handle_request()


def is_running():
    """If not, this process holds the lock from now on, and so does the server that it forks."""
    try:
        fcntl.flock(os.open(HOME / "lock", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


if sys.argv[1] == "status":
    sys.exit(not is_running())
if not is_running():
    start()
