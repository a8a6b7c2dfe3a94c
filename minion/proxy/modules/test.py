"""Check a proxy's device."""

from ..context import ProxyContext


def ping(context: ProxyContext) -> bool:
    """Whether the device answers. If it does not, the job fails. test.true asks only the proxy."""
    if not (answers := context.device.ping()):
        context.fail()
    return answers
