"""`--out=yaml`: safe for a terminal, and read back unchanged by any YAML parser."""

import re

import yaml

from .text import printable

_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_NUMBER_IN_YAML_1_2 = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|0o\d+")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        if _NOT_UTF8.search(data):
            return self.represent_binary(data.encode(errors="surrogateescape"))
        # Only double quotes have escapes. They also keep a line break from being folded.
        needs_escapes = "\n" in data or printable(data) != data
        style = '"' if needs_escapes else "'" if _NUMBER_IN_YAML_1_2.fullmatch(data) else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_multi_representer(int, lambda dumper, number: dumper.represent_int(int(number)))  # one with a spelling
_Dumper.add_multi_representer(float, lambda dumper, number: dumper.represent_float(float(number)))


def to_yaml(value: object) -> str:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)
    return printable(text.removesuffix("\n...\n").rstrip("\n"))
