import time

from trona.common.messages import PING_SECONDS


def test_a_minion_notices_a_closed_connection_before_its_next_ping(fleet):
    fleet.start("web1")
    for _ in range(3):
        fleet.master.restart()
        began = time.monotonic()
        fleet.wait_online("web1")
        assert time.monotonic() - began < PING_SECONDS / 2
