"""What the master holds of the fleet's grains."""

import tracemalloc

from trona.common.codec import pack
from trona.common.limits import MIB
from trona.master.grain_index import GrainIndex


def test_grains_that_keep_changing_leave_little_behind():
    index = GrainIndex()
    tracemalloc.start()
    try:
        for version in range(100):
            grains = {f"name{number}": f"{version} {number}".ljust(16_000) for number in range(60)}
            index.set("web1", pack(grains))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert index.of("web1") == grains
    assert held < 16 * MIB
