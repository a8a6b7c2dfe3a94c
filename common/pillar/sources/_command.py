"""Running the operator's command for one minion."""

import os
import re
import subprocess

from ...errors import TronaError
from ...rendering import formats
from ...rendering.source import Text, decode

_VARIABLE = "TRONA_MINION_ID"
_QUOTED_OR_ID = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|%s""", re.DOTALL)


def data_from(command: str, minion_id: str, form: str) -> object:
    """Each `%s` becomes a reference to a variable, so the shell never parses the id."""
    script = _QUOTED_OR_ID.sub(lambda part: _with_reference(part[0]), command)
    environment = os.environ | {_VARIABLE: minion_id}
    done = subprocess.run(script, shell=True, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-2000:]
        raise TronaError(f"The ext_pillar command `{command}` exited with {done.returncode}.\n{said}".strip())
    name = f"the output of `{command}`"
    return formats.load(form, Text(name, decode(name, done.stdout)))


def _with_reference(part: str) -> str:
    reference = f"${{{_VARIABLE}}}"
    return part.replace("%s", {"'": f"'\"{reference}\"'", '"': reference}.get(part[0], f'"{reference}"'))
