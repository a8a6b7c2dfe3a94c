"""A module written for Salt reads `__pillar__`."""

import json
import subprocess
import sys
from pathlib import Path

MODULE = """
def port():
    return [__pillar__["app"]["port"], __pillar__.get("other", 1), dict(__pillar__)]

def plain():
    return "fine"
"""


def test_the_pillar_is_fetched_only_when_it_is_read(tmp_path):
    files = {"minion": "root_dir: .\nid: web1", "app.py": MODULE, "top.sls": "base: {'*': [app]}"}
    for name, text in (files | {"app.sls": "app: {port: 80}"}).items():
        (tmp_path / name).write_text(text)

    def call(function):
        options = ["--local", "--out=json", "-c", tmp_path, "-m", tmp_path, "--pillar-root", tmp_path]
        program = Path(sys.executable).with_name("trona-call")
        return json.loads(subprocess.run([program, *options, function], capture_output=True, check=True).stdout)

    assert call("app.port") == {"local": [80, 1, {"app": {"port": 80}}]}
    (tmp_path / "app.sls").write_text("{{ broken")
    assert call("app.plain") == {"local": "fine"}
