"""Which returners a job has."""

from collections.abc import Sequence

BUILT_IN = f"{__package__}.builtin"
# Top-level config keys under which the built-in returners' settings may be nested.
SECTIONS = ("rawfile_json", "redis", "returner", "sqlite3", "syslog", "webhook")

Names = str | Sequence[str] | None


def in_order(*groups: Names) -> list[str]:
    """Each group is a name, a comma list or a list of either. A name keeps its first place."""
    texts = [text for group in groups for text in ([group] if isinstance(group, str) else group or ())]
    return list(dict.fromkeys(name for text in texts for part in text.split(",") if (name := part.strip())))
