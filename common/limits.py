"""Bounds on what users and peers can ask for. docs/limits.md lists them."""

KIB = 1024
MIB = 1024 * KIB

RESULT_BYTES = 64 * MIB
JOB_BYTES = 16 * MIB
MESSAGE_BYTES = RESULT_BYTES + JOB_BYTES + MIB
LOCAL_JOB_BYTES = MIB  # what the history keeps of a job that a minion started
GRAINS_BYTES = MIB
EVENT_BYTES = MIB
PILLAR_BYTES = 32 * MIB
MINE_BYTES = 16 * MIB  # of one minion
BEACON_BACKLOG = 1000  # one beacon's events that wait for the master
BEACON_BACKLOG_BYTES = 4 * MIB
MOST_LISTED = 10_000  # jobs on a page of the history

NESTING = 100
VALUE_ITEMS = 100_000  # members of lists, and keys and values of maps, in a job, an event or grains
MESSAGE_ITEMS = 2 * VALUE_ITEMS
YAML_ALIAS_NODES = 1_000_000
COMPILED_TEMPLATE_BYTES = 64 * MIB
MATCH_SECONDS = 0.5
MASTER_RESTART_SECONDS = 60.0  # for which a client waits


def in_mib(size: int) -> str:
    return f"{size / MIB:.4g} MiB"
