"""Each built-in returner against its real destination."""

import contextlib
import json
import os
import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import Daemon, free_port, wait_until
from servers import Redis

pytestmark = pytest.mark.xdist_group("built-in returners")

AWKWARD = "a\0b\udcff'é%s"
AWKWARD_JOB = ("cmd.run", r"""printf 'a\0b\377'"'é%%s" """)


class Host(Daemon):
    """A minion's folder with no daemon."""

    def __init__(self, folder):
        super().__init__("minion", folder, {"id": "web1"}, dict(os.environ))

    def give(self, returners, *words, **options):
        """Run a job, and give its whole result."""
        ran = self.call("--local", "--out=jsonl", "--return", returners, *(words or ["test.ping"]), **options)
        assert ran.stdout, ran.stderr
        return ran.json

    def fault(self, returner, *words, **options):
        return self.give(returner, *words, **options)["returner_errors"][returner]

    def give_twice(self, returner, address_down, *words):
        """Deliver one result from the backlog twice, as a crash before its removal would."""
        settings, backlog = dict(self.settings), self.state / "returners" / returner
        self.configure(**address_down)
        result = self.give(returner, *words)
        assert result["returner_errors"][returner].startswith("Cannot write to ")
        self.configure(**settings)
        shutil.copytree(backlog, self.folder / "saved")
        for _ in range(2):
            shutil.copytree(self.folder / "saved", backlog, dirs_exist_ok=True)
            assert self.give(returner)["returner_errors"] == {}
            assert not list(backlog.iterdir())
        return result | {"returner_errors": {}}


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host")


def postgres_settings(postgres, db):
    values = {"host": "127.0.0.1", "port": postgres.port, "db": db, "user": db, "passwd": postgres.password}
    return {f"returner.postgres.{key}": value for key, value in values.items()}


def sqlite_rows(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def test_rawfile_json_appends_whole_private_lines_even_when_the_disk_fills(host):
    first, path = host.give("rawfile_json", *AWKWARD_JOB), host.folder / "var/log/trona/minion/events"
    assert first["return"] == AWKWARD
    room = path.stat().st_size + 100
    fault = host.fault("rawfile_json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert fault == f"Cannot write to the file {path}: File too large."
    last = host.give("rawfile_json")
    assert [json.loads(line) for line in path.read_text().splitlines()][:2] == [first, last]
    assert path.stat().st_mode & 0o777 == 0o600


def test_sqlite3_keeps_salts_layout_and_a_retry_adds_nothing(host):
    assert host.fault("sqlite3", "no.such\udcff") == "Set sqlite3.database in the config."
    host.configure(**{"sqlite3.database": "results.db"})
    jid = host.give_twice("sqlite3", {"sqlite3.database": "no/folder.db"}, *AWKWARD_JOB)["jid"]
    select = "SELECT fun, id, fun_args, full_ret, success FROM salt_returns WHERE "
    assert sqlite_rows(host.folder / "results.db", f"{select} jid = '{jid}'") == [
        ("cmd.run", "web1", repr([AWKWARD_JOB[1]]), json.dumps(AWKWARD), "1")
    ]
    assert [row[0] for row in sqlite_rows(host.folder / "results.db", f"{select} success = '0'")] == ["no.such\\xff"]


def test_postgres_keeps_salts_layout_and_a_retry_adds_nothing(host, postgres):
    host.configure(**postgres_settings(postgres, db := postgres.new_database()))
    result = host.give_twice("postgres", {"returner.postgres.port": free_port()}, *AWKWARD_JOB)
    [row] = postgres.query(f"SELECT id, success, return, full_ret FROM salt_returns WHERE jid = '{result['jid']}'", db)
    assert (*row[:2], *map(json.loads, row[2:])) == ("web1", "true", AWKWARD, result)
    assert host.give("postgres", "no.such\udcff")["returner_errors"] == {}
    assert postgres.query("SELECT fun FROM salt_returns WHERE success = 'false'", db) == [("no.such\\xff",)]


def test_postgres_shares_salts_own_table_with_few_rights(host, postgres):
    host.configure(**postgres_settings(postgres, db := postgres.new_database()))
    postgres.query(
        "CREATE TABLE salt_returns (fun varchar(50) NOT NULL, jid varchar(255) NOT NULL, return text NOT NULL,"
        " full_ret text, id varchar(255) NOT NULL, success varchar(10) NOT NULL, alter_time timestamptz DEFAULT now());"
        f" ALTER DATABASE {db} OWNER TO admin; GRANT INSERT, SELECT (jid, id) ON salt_returns TO {db}",
        db,
    )
    jid = host.give_twice("postgres", {"returner.postgres.passwd": "wrong"})["jid"]
    assert postgres.query(f"SELECT count(*) FROM salt_returns WHERE jid = '{jid}'", db) == [(1,)]
    assert "SSL was required" in host.fault("postgres", "--return_kwargs", "{sslmode: require}", "test.ping")


def test_postgres_makes_its_table_once_when_many_arrive_together(host, postgres):
    host.configure(**postgres_settings(postgres, db := postgres.new_database()), returner_timeout=60)
    with ThreadPoolExecutor(4) as pool:
        assert [result["returner_errors"] for result in pool.map(host.give, ["postgres"] * 4)] == [{}] * 4
    assert postgres.query("SELECT count(*) FROM salt_returns", db) == [(4,)]


def test_redis_keeps_salts_keys_and_an_old_result_does_not_become_the_latest(host, redis):
    host.configure(redis={"host": "127.0.0.1", "port": redis.port, "db": "3", "password": redis.password})
    with redis.stopped():
        old = host.give("redis", *AWKWARD_JOB)
    assert old["returner_errors"]["redis"].startswith(f"Cannot write to Redis at 127.0.0.1:{redis.port}: ")
    new, stored = host.give("redis", "cmd.run", "true"), redis.client(3)
    assert json.loads(stored.hget(f"ret:{old['jid']}", "web1")) == old | {"returner_errors": {}}
    assert (stored.get("web1:cmd.run"), stored.smembers("minions")) == (new["jid"], {"web1"})
    assert 86000 < stored.ttl(f"ret:{new['jid']}") <= 86400

    host.configure(keep_jobs_seconds=0, **{"redis.unix_socket_path": redis.socket, "redis.port": free_port()})
    assert stored.ttl(f"ret:{host.give('redis')['jid']}") == -1


def test_redis_writes_to_a_cluster(host):
    options = ["--cluster-enabled", "yes", "--cluster-port", free_port(), "--cluster-announce-ip", "127.0.0.1"]
    with contextlib.closing(Redis(*options)) as node:
        stored = node.start().client()
        stored.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        host.configure(redis={"cluster_mode": True, "password": node.password})
        assert "redis.cluster.startup_nodes" in host.fault("redis")
        host.configure(**{"redis.cluster.startup_nodes": [{"host": "127.0.0.1", "port": node.port}]})
        wait_until(lambda: stored.cluster("info")["cluster_state"] == "ok")
        result = host.give("redis")
        assert json.loads(stored.hget(f"ret:{result['jid']}", "web1")) == result


@pytest.mark.parametrize(("returner", "driver"), [("postgres", "psycopg"), ("redis", "redis")])
def test_a_missing_driver_names_its_extra(host, tmp_path, returner, driver):
    (tmp_path / f"{driver}.py").write_text("raise ImportError('not installed')")
    host.env["PYTHONPATH"] = str(tmp_path)
    host.configure(**{f"{prefix}.host": str(tmp_path) for prefix in ("redis", "returner.postgres")})
    assert f"pip install '.[{returner}]'" in host.fault(returner)


def test_syslog_has_salts_options_and_outlasts_an_outage(host, rsyslog):
    host.configure(**{"syslog.socket": rsyslog.socket})
    with rsyslog.stopped():
        result = host.give("syslog", *AWKWARD_JOB)
    assert rsyslog.socket in result["returner_errors"]["syslog"]
    overrides = "{level: LOG_ERR, facility: LOG_LOCAL3, tag: fleet, options: [LOG_PID]}"
    huge = host.give("syslog", "--return_kwargs", overrides, "cmd.run", "seq 100000")

    [(priority, tag, text)] = wait_until(lambda: rsyslog.messages(result["jid"]))
    assert (priority, tag, json.loads(text)["return"]) == ("user.info", "trona-minion:", AWKWARD)
    [(priority, tag, text)] = rsyslog.messages(huge["jid"])
    assert (priority, tag[:6], '"outcome": "ok"' in text) == ("local3.err", "fleet[", True)
    host.configure(**{"syslog.level": "LOG_LOUD"})
    assert host.fault("syslog").startswith("syslog.level must be one of LOG_EMERG, ")


def test_webhook_posts_json_and_follows_no_redirect(host, web):
    host.configure(webhook={"url": f"{web.url}/secret?key=secret", "headers": {"authorization": "Bearer secret"}})
    result = host.give("webhook", *AWKWARD_JOB)
    [(path, headers, body)] = web.requests
    assert (path, body) == ("/secret?key=secret", result)
    assert (headers["Authorization"], headers["Content-Type"]) == ("Bearer secret", "application/json")
    for web.status in (302, 307, 500):
        assert f"answered {web.status}" in (fault := host.fault("webhook"))
        assert "secret" not in fault
    assert [request.path for request in web.requests] == [path] * 4


def test_webhook_checks_certificates(host, secure_web):
    host.configure(**{"webhook.url": secure_web.url})
    assert "certificate verify failed" in host.fault("webhook")
    host.configure(**{"webhook.ca_file": "missing.pem"})
    assert host.fault("webhook").startswith("webhook.ca_file: ")
    another_name = secure_web.url.replace("127.0.0.1", "localhost")
    host.configure(**{"webhook.ca_file": str(secure_web.certificate), "webhook.url": another_name})
    assert "mismatch" in host.fault("webhook")
    assert not secure_web.requests
    host.configure(**{"webhook.url": secure_web.url})
    assert host.give("webhook") == secure_web.accepted[0]


def test_webhook_refuses_bad_settings_without_showing_them(host, web):
    for url in (web.url.replace("http", "ftp"), f"{web.url}/a secret", web.url.replace("//", "//me:secret@")):
        host.configure(webhook={"url": url})
        assert host.fault("webhook").startswith("webhook.url must be ")
    host.configure(webhook={"url": web.url, "headers": {"X-Key": "secret\r\nX-More: 1"}})
    assert host.fault("webhook") == "webhook.headers: 'X-Key' must be one word, and its value one line of ASCII."
    assert not web.requests


def test_events_reach_each_destination_and_the_databases_take_each_once(fleet, postgres, rsyslog, web):
    master, db, tag = fleet.master, postgres.new_database(), "myco/" + "é" * 900
    master.configure(
        event_return="rawfile_json,sqlite3,postgres,syslog,webhook",
        event_return_whitelist=["myco/*"],
        **postgres_settings(postgres, db),
        **{"sqlite3.database": "events.db", "syslog.socket": rsyslog.socket, "webhook.url": web.url},
    )
    fleet.start("web1").client.cmd("web1", "event.send", [tag, AWKWARD])
    [event] = fleet.client.events("myco/*", 0, follow=False)
    master.stop()
    with contextlib.closing(sqlite3.connect(master.state / "store.sqlite")) as store, store:
        store.execute("UPDATE counters SET value = 0 WHERE name LIKE 'shipped to %'")  # as if it had crashed
    master.start().stop()

    select = "SELECT number, tag, data FROM salt_events"
    expected = [(event["number"], tag, json.dumps(event["data"]))]
    assert postgres.query(select, db) == sqlite_rows(master.folder / "events.db", select) == expected
    assert web.accepted == [[event]] * 2
    assert (master.folder / "var/log/trona/master/events").read_text() == f"{json.dumps(event)}\n" * 2
    assert wait_until(lambda: rsyslog.messages("myco/"))[0][:2] == ["user.info", "trona-master:"]


def test_salts_events_table_takes_events_once_it_is_adapted(fleet, postgres):
    db = postgres.new_database()
    postgres.query(
        f"SET ROLE {db}; CREATE TABLE salt_events (id bigserial UNIQUE, tag varchar(255) NOT NULL, data text NOT NULL,"
        " alter_time timestamptz DEFAULT now(), master_id varchar(255) NOT NULL);"
        " INSERT INTO salt_events (tag, data, master_id) VALUES ('old', '{}', 'salt')",
        db,
    )
    fleet.master.configure(event_return="postgres", **postgres_settings(postgres, db))
    fleet.start("web1").master.wait_for_log("how to adapt Salt's tables")
    postgres.query("ALTER TABLE salt_events ADD number bigint, ALTER tag TYPE text", db)
    first_two = "SELECT tag, number FROM salt_events ORDER BY id LIMIT 2"
    wait_until(lambda: postgres.query(first_two, db) == [("old", None), ("salt/auth", 1)])
