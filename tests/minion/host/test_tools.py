"""Running the system's tools, with stand-ins that change nothing."""

from types import SimpleNamespace

import pytest
from trona.common.errors import TronaError
from trona.common.states.plan import NotYetError
from trona.minion.host import tools
from trona.minion.host.accounts.crontab import read_crontab


def test_input_reaches_the_tool():
    assert tools.output_of("cat", stdin="a\udcff\n") == "a\udcff\n"


def test_a_missing_tool_may_come_from_an_earlier_state():
    with pytest.raises(NotYetError, match="no-such-tool is missing"):
        tools.ask("no-such-tool")


def test_only_a_missing_crontab_reads_as_empty(tmp_path, monkeypatch):
    (crontab := tmp_path / "crontab").write_text('#!/bin/sh\necho "$COMPLAINT" >&2; exit 1\n')
    crontab.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    context, user = SimpleNamespace(foreseen={}, cache={}), "nobody"
    monkeypatch.setenv("COMPLAINT", f"no crontab for {user}")
    assert read_crontab(context, user) == ""
    monkeypatch.setenv("COMPLAINT", "Permission denied")
    with pytest.raises(TronaError, match="Permission denied"):
        read_crontab(context, user)
