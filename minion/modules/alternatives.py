"""Read and change the links of the alternatives system, such as /usr/bin/editor."""

from ...common.functions.context import Context
from ..host import tools
from ..host.alternatives import PROGRAM, check_name, find, target_of


def display(name: str) -> str:
    """The system's own account of an alternative."""
    shown = tools.ask(PROGRAM, "--display", check_name(name))
    return (shown.stdout or shown.stderr).rstrip()


def show_current(name: str) -> str | bool:
    """The path that is in use, or False."""
    return target_of(name) or False


def show_link(context: Context, name: str) -> str | bool:
    """The link that an alternative keeps, or False."""
    return find(context, name).link or False


def check_exists(context: Context, name: str, path: str) -> bool:
    """Whether `path` is one of the choices."""
    return path in find(context, name).choices


def check_installed(name: str, path: str) -> bool:
    """Whether `path` is the one in use."""
    return target_of(name) == path


def install(context: Context, name: str, link: str, path: str, priority: int) -> str:
    """Register `path` as a choice for `link`, or change its priority and keep its slave links."""
    old = find(context, name).choices.get(path)
    return tools.output_of(
        PROGRAM, "--install", link, name, path, str(priority), *(old.options if old else ())
    ).rstrip()


def remove(name: str, path: str) -> str:
    """Take `path` from the choices."""
    return tools.output_of(PROGRAM, "--remove", check_name(name), path).rstrip()


def auto(name: str) -> str:
    """Let the choice with the highest priority win."""
    return tools.output_of(PROGRAM, "--auto", check_name(name)).rstrip()


def set_(name: str, path: str) -> str:
    """Point the link at `path`."""
    return tools.output_of(PROGRAM, "--set", check_name(name), path).rstrip()
