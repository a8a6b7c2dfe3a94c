"""The forms that `--out` names. Each is safe for a terminal."""

import math
from collections.abc import Iterator
from typing import Any

from .text import as_text, printable

FORMATS = ("nested", "json", "jsonl", "yaml", "txt", "quiet")


def render(value: Any, form: str) -> str:
    """One value, without a final newline."""
    match form:
        case "json":
            return to_json(value, indent=4)
        case "jsonl":
            return "\n".join(map(to_json, value)) if isinstance(value, list) else to_json(value)
        case "yaml":
            from .yaml_form import to_yaml

            return to_yaml(value)
        case "txt":
            return printable("\n".join(_txt_lines(value)))
        case "quiet":
            return ""
    return nested(value)


def nested(value: Any, indent: int = 0) -> str:
    """Salt's default layout."""
    return printable("\n".join(_nested_lines(value, indent)))


def _nested_lines(value: Any, indent: int, prefix: str = "") -> Iterator[str]:
    margin = " " * indent
    if isinstance(value, dict):
        if indent:
            yield f"{margin}----------"
        for key in sorted(value, key=str):
            yield f"{margin}{as_text(key)}:".replace("\n", "\\n")
            yield from _nested_lines(value[key], indent + 4)
    elif isinstance(value, list | tuple):
        for member in value:
            if isinstance(member, dict | list | tuple):
                yield f"{margin}|_"
                yield from _nested_lines(member, indent + 2)
            else:
                yield from _nested_lines(member, indent, "- ")
    elif text := as_text(value).replace("\r\n", "\n").removesuffix("\n"):
        yield margin + prefix + text.replace("\n", "\n" + margin + " " * len(prefix))
    elif prefix:
        yield margin + prefix


def _txt_lines(value: Any) -> Iterator[str]:
    if not isinstance(value, dict):
        yield from map(as_text, value if isinstance(value, list) else [value])
        return
    for key, member in value.items():
        for line in as_text(member).replace("\r\n", "\n").split("\n"):
            yield f"{key}: {line}"


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict ASCII JSON. A byte that is not UTF-8 becomes \\udcXX, which Python's surrogateescape reads back."""
    import json

    try:
        text = json.dumps(value, indent=indent, default=as_text, allow_nan=False)
    except (TypeError, ValueError):
        text = json.dumps(_within_json(value), indent=indent, default=as_text)
    return text.replace("\x7f", "\\u007f")


def _within_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {as_text(key): _within_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_within_json(member) for member in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
