from .. import common  # noqa: F401 - refuses an old Python before it meets syntax that it cannot read
