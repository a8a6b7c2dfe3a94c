"""Run by a product's own Python, as `python_client.py PRODUCT CONFIG_DIR`, so it imports nothing from bench.

Each line in holds the arguments of one `cmd` call. Each line out holds its answer, and the seconds that it took.
"""

import contextlib
import json
import sys
import time
from collections.abc import Callable
from typing import Any


def trona(config_dir: str) -> tuple[Callable[..., Any], type[Exception]]:
    from trona.common.errors import TronaError
    from trona.master.client import Client

    return Client(config_dir).cmd, TronaError


def salt(config_dir: str) -> tuple[Callable[..., Any], type[Exception]]:
    from salt.client import LocalClient
    from salt.exceptions import SaltException

    return LocalClient(f"{config_dir}/master").cmd, SaltException


def main(product: str, config_dir: str) -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # Salt's client prints some of its complaints
        cmd, fault = {"trona": trona, "salt": salt}[product](config_dir)
        for line in sys.stdin:
            arguments = json.loads(line)
            began = time.perf_counter()
            try:
                answer = cmd(**arguments)
            except fault as error:
                answer = repr(error)
            print(json.dumps([answer, time.perf_counter() - began]), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
