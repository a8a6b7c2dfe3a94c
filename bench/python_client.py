"""Run by a product's own Python, as `python_client.py PRODUCT CONFIG_DIR`, so it imports nothing from bench.

Each line in holds the arguments of one call of `cmd`, or of the `method` that it names. Each line out holds the
answer, and the seconds that it took.
"""

import contextlib
import json
import sys
import time
from typing import Any


def trona(config_dir: str) -> tuple[Any, type[Exception]]:
    from trona.common.errors import TronaError
    from trona.master.client import Client

    return Client(config_dir), TronaError


def salt(config_dir: str) -> tuple[Any, type[Exception]]:
    from salt.client import LocalClient
    from salt.exceptions import SaltException

    return LocalClient(f"{config_dir}/master"), SaltException


def main(product: str, config_dir: str) -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # Salt's client prints some of its complaints
        connect = {"trona": trona, "salt": salt}[product]
        client, fault = connect(config_dir)
        for line in sys.stdin:
            arguments = json.loads(line)
            call = getattr(client, arguments.pop("method", "cmd"))
            began = time.perf_counter()
            try:
                answer = call(**arguments)
            except fault as error:
                answer = repr(error)
                client, _ = connect(config_dir)  # Salt's keeps the key of a master that has since restarted
            print(json.dumps([answer, time.perf_counter() - began]), file=answers, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
