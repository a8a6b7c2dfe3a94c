"""python -m bench.swarm FOLDER PORT FIRST COUNT: one process of a swarm."""

import asyncio
import gc
import logging
import resource
import sys

import zmq
from trona.minion.config import MinionConfig
from trona.minion.grains.assembly import read_core

from .member import Member, name_of


async def _run(folder: str, port: int, numbers: range) -> None:
    host_grains, members = read_core("swarm"), []
    for number in numbers:
        settings = {"id": name_of(number), "root_dir": f"{folder}/{number}", "master": "127.0.0.1", "master_port": port}
        members.append(Member(number, MinionConfig(**settings), host_grains))
    gc.freeze()
    gc.set_threshold(100_000)  # a real minion does not pause to collect the garbage of thousands
    await asyncio.gather(*(member.link.run() for member in members))


def main() -> None:
    folder, (port, first, count) = sys.argv[1], map(int, sys.argv[2:])
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    zmq.Context.instance().set(zmq.MAX_SOCKETS, 8 * count)
    logging.disable(logging.WARNING)
    asyncio.run(_run(folder, port, range(first, first + count)))


main()
