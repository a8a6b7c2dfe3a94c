"""Every target type, through the command line."""

import time

import pytest


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (["web?"], ["web1", "web2"]),
        (["-L", "web1, db1"], ["db1", "web1"]),
        (["-E", "(db|web)1$"], ["db1", "web1"]),
        (["-G", "role:DB"], ["db1"]),
        (["-G", "role/db", "--delimiter=/"], ["db1"]),
        (["-P", "role:w.b"], ["web1", "web2"]),
        (["-S", "127.0.0.0/8"], ["db1", "web1", "web2"]),
        (["-N", "mixed"], ["db1", "web1"]),
        (["-C", "(web2 or G@role:db) and not L@nobody"], ["db1", "web2"]),
    ],
)
def test_a_job_and_its_preview_have_the_same_targets(shared, target, expected):
    assert shared.trona(*target, "test.ping", "--out=json", check=0).json == dict.fromkeys(expected, True)
    assert shared.trona(*target, "--preview-target", "--out=json", check=0).json == expected


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ([""], "empty"),
        (["-L", "web*"], "not a minion id"),
        (["-E", "web("], "not a regular expression"),
        (["-G", "role"], "name:value"),
        (["-S", "10.0.0.0/33"], "not an IP address"),
        (["-N", "web"], "Did you mean 'webs'?"),
        (["-C", "web1 db1"], "'and' or 'or' is missing"),
    ],
)
def test_a_malformed_target_is_a_usage_error(shared, target, said):
    assert said in shared.trona(*target, "test.ping", check=64).stderr


def test_a_compound_target_is_not_code(shared, tmp_path):
    shared.trona("-C", f"web1 or __import__('os').mkdir('{tmp_path}/made')", "test.ping", check=64)
    assert not (tmp_path / "made").exists()


def test_a_listed_id_that_is_not_enrolled_is_reported(shared):
    results = shared.trona("-L", "web1,nobody", "test.ping", "--out=jsonl", check=3).lines
    assert (results["web1"]["outcome"], results["nobody"]["outcome"]) == ("ok", "unreachable")
    assert "not enrolled" in results["nobody"]["return"]
    assert "nobody" in shared.trona("-L", "web1,nobody", "--preview-target", check=3).stderr
    assert "nobody" in shared.trona("-L", "web1,nobody", "--async", "test.ping", check=0).stderr


def test_a_backtracking_pattern_is_refused_and_the_master_carries_on(fleet):
    fleet.start("a" * 60, grains={"long": "a" * 60})
    start = time.monotonic()
    assert "Simplify" in fleet.trona("-E", "(a+)+b", "test.ping", check=64).stderr
    assert "Simplify" in fleet.trona("-P", "long:(a+)+b", "test.ping", check=64).stderr
    assert time.monotonic() - start < 15
    fleet.trona("-E", "a+", "test.ping", check=0)
