"""Bounds on what users and peers can ask for. docs/limits.md lists them."""

KIB = 1024
MIB = 1024 * KIB

RESULT_BYTES = 64 * MIB
JOB_BYTES = 16 * MIB
MESSAGE_BYTES = RESULT_BYTES + JOB_BYTES + MIB
GRAINS_BYTES = MIB
EVENT_BYTES = MIB
PILLAR_BYTES = 32 * MIB
MINE_BYTES = 16 * MIB  # of one minion

NESTING = 100
MESSAGE_ITEMS = 200_000  # members of lists and maps in a message that a daemon decodes
YAML_ALIAS_NODES = 1_000_000
COMPILED_TEMPLATE_BYTES = 64 * MIB
MATCH_SECONDS = 0.5


def in_mib(size: int) -> str:
    return f"{size / MIB:.4g} MiB"
