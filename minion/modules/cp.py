"""Get files from the master's file roots."""

from ...common.functions.context import Context


def get_file_str(context: Context, path: str, saltenv: str | None = None) -> str:
    """The text of a file.

    trona web1 cp.get_file_str salt://motd
    """
    tree, name = context.files.locate(path, saltenv or context.saltenv)
    return tree.local_path(name).read_bytes().decode(errors="surrogateescape")


def list_master(context: Context, saltenv: str | None = None, prefix: str = "") -> list[str]:
    """The names of the files in an environment."""
    return sorted(name for name in context.files.get(saltenv or context.saltenv).names if name.startswith(prefix))


def list_states(context: Context, saltenv: str | None = None) -> list[str]:
    """The names of the SLS in an environment."""
    return context.files.get(saltenv or context.saltenv).sls_names()
