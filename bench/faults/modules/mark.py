"""The fault run's job, as a user's module for either product. Its marks say what ran, whatever the product says."""

import os
import sys
import time
from pathlib import Path


def _work(jid, marks, label, seconds, padding):
    start_ticks = Path("/proc/self/stat").read_text().rpartition(") ")[2].split()[19]
    receipt = f"{__opts__['id']} {jid} {label or jid} {os.getpid()}.{start_ticks}"  # noqa: F821 - set by the loader
    with open(marks, "ab", buffering=0) as file:  # an appending write is never torn or interleaved
        file.write(f"start {receipt}\n".encode())
        time.sleep(seconds)
        file.write(f"end {receipt}\n".encode())
    return {"receipt": receipt, "padding": "x" * padding}


if "trona" in sys.modules:
    from trona.common.functions.context import Context

    def run(context: Context, marks, label, seconds, padding):
        return _work(context.job.jid, marks, label, seconds, padding)

else:

    def run(marks, label, seconds, padding, **published):
        return _work(published["__pub_jid"], marks, label, seconds, padding)
