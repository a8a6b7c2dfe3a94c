"""The metrics port, read with the library's own parser."""

import contextlib
import http.client
import socket
import subprocess
import sys
from pathlib import Path

import psutil
from fleet import free_port, run, wait_until
from prometheus_client.parser import text_string_to_metric_families


def scrape(port):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_the_series_follow_the_fleet_and_stay_the_same_series(each_store, fleet):
    fleet.master.configure(metrics_port=(port := free_port()))
    fleet.start()
    empty = scrape(port)
    listening = [each.laddr for each in psutil.Process(fleet.master.process.pid).net_connections()]
    assert ("127.0.0.1", port) in listening

    fleet.start("a", "b").minions["b"].stop()
    fleet.wait_offline("b")
    with socket.create_connection(("127.0.0.1", port)) as stalled:  # it holds up no job, and no other scrape
        stalled.sendall(b"GET /metr")
        fleet.trona("*", "test.ping", check=3)
        fleet.trona("a", "cmd.run", "false", check=1)
        fleet.client.cmd_async("b", "test.ping", queue=600)
        wait_until(lambda: scrape(port)["trona_jobs_published_total",] == 3, what="the jobs to be counted")
    series = scrape(port)
    assert series.keys() == empty.keys()
    expected = {
        ("trona_minions", "online"): 1,
        ("trona_minions", "offline"): 1,
        ("trona_keys", "accepted"): 2,
        ("trona_results_total", "ok"): 1,
        ("trona_results_total", "failed"): 1,
        ("trona_results_total", "unreachable"): 1,
        ("trona_open_targets", "queued"): 1,
        ("trona_health_problems", "offline"): 1,
        ("trona_health_problems", "keys"): 0,
    }
    assert {key: series[key] for key in expected} == expected
    assert series["trona_store_bytes",] > 0 < series["process_resident_memory_bytes",]
    manual = (Path(__file__).parents[3] / "docs/health.md").read_text()
    assert [name for name, *_ in series if name.startswith("trona") and f"`{name}`" not in manual] == []


def test_without_the_library_only_a_master_that_wants_metrics_complains(fleet, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['prometheus_client'] = None")
    fleet.env["PYTHONPATH"] = str(tmp_path)
    assert subprocess.run([sys.executable, "-c", "import prometheus_client"], env=fleet.env, check=False).returncode
    assert fleet.start().runner("manage.health")["healthy"]
    fleet.master.configure(metrics_port=free_port())
    said = fleet.command("trona-master", "--check-config", check=78).stderr
    assert "metrics_port" in said
    assert "pip install '.[metrics]'" in said


def test_a_port_or_address_that_cannot_be_used_is_named(fleet):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        fleet.master.configure(metrics_port=taken.getsockname()[1])
        assert "Cannot serve metrics on 127.0.0.1" in fleet.command("trona-master", check=1, timeout=60).stderr
    fleet.master.configure(metrics_interface="everywhere")
    assert "is not an IP address" in run("trona-master", "-c", fleet.master.folder, "--check-config", check=78).stderr
