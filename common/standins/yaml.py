"""`salt.utils.yaml`: YAML as an SLS file reads it."""

from typing import Any

import yaml

from ..rendering import formats
from ..rendering.source import RenderError, Text
from .data import to_str


def safe_load(stream: Any) -> Any:
    text = to_str(stream.read() if hasattr(stream, "read") else stream)
    try:
        return formats.load("yaml", Text(str(getattr(stream, "name", "text")), text))
    except RenderError as error:
        raise yaml.YAMLError(str(error)) from None


def safe_dump(data: Any, stream: Any = None, **options: Any) -> str | None:
    text = f"{formats.dump_yaml(data, **options)}\n"
    if stream is None:
        return text
    stream.write(text)
    return None
