"""What the master asks of an event that a minion or an operator sends."""

import re

from ...common import limits
from ...common.errors import DeniedError, UsageError

_MASTERS_TAG = re.compile(
    r"salt/(auth|beacon|event|job|key|minion|presence|run|wheel)(/|$)|(minion_start|new_job|\d{20})$"
)
LONGEST_TAG = 1000


def check_is_free(tag: str) -> None:
    if _MASTERS_TAG.match(tag):
        raise DeniedError(f"The tag '{tag}' is one of the master's own. Choose another, such as myco/...")


def check_form(tag: str, token: str, packed_data: bytes) -> None:
    if not (tag.isprintable() and 0 < len(tag) <= LONGEST_TAG and token.isprintable()):
        raise UsageError(f"An event's tag is 1 to {LONGEST_TAG} printable characters.")
    if len(packed_data) > limits.EVENT_BYTES:
        raise UsageError(f"An event's data is at most {limits.in_mib(limits.EVENT_BYTES)}.")
