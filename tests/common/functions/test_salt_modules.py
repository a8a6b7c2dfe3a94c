"""Modules, states, grains, returners and runners that were written for Salt, and those that packages add."""

import contextlib
import json
import subprocess
import sys

import pytest
from fleet import BIN, Fleet, wait_until, write_tree

TREE = {
    "_modules/debian_shop.py": """
import salt.utils.path
from salt.exceptions import CommandExecutionError, SaltInvocationError
import prices

__virtualname__ = "shop"
__func_alias__ = {"everything": "all"}

def __init__(opts): __context__["shop.owner"] = opts["id"]
def __virtual__(): return __virtualname__ if salt.utils.path.which("sh") else (False, "no shell")
def everything(): return [__context__["shop.owner"], prices.of("tea"), __utils__["prices.of"]("jam"), __env__]
def sell(item, id_=0): return [item, id_]
def nested(): return __salt__["shop.sell"]("tea", id_=2, __pub_jid="1")
def refuse(): raise CommandExecutionError("sold out")
def closed(): return "never"

def catching():
    caught = []
    for args, kind in ((["/no/such/file"], CommandExecutionError), ([], SaltInvocationError)):
        try:
            __salt__["file.read"](*args)
        except kind as error:
            caught.append(bool(error.strerror))
    return caught

def late():
    from salt.utils import platform
    import sys
    return [platform.is_linux(), [name for name in sys.modules if name.partition(".")[0] in ("salt", "prices")]]

def cloud():
    import salt.cloud

def guarded():
    try:
        from salt.utils import winapi
    except ImportError:
        return hasattr(salt.utils.path, "nothing")
""",
    "_modules/windows_shop.py": "def __virtual__(): return 'shop' if False else False\ndef sell(): return 'wrong'",
    "_modules/tape.py": "__virtualname__ = 'backup'\ndef __virtual__(): return False, 'no drive'\ndef f(): pass",
    "_modules/computed.py": "def __virtual__(): return 'ab'.upper()\ndef f(): return 1",
    "_modules/plain.py": "__virtualname__ = 'ignored'\ndef f(): return 1",
    "_modules/louder.py": """
def __virtual__(): return "hashutil" if "hashutil.md5_digest" in __salt__ else False
def sha256_digest(text): return "mine"
""",
    "_modules/win_cmd.py": "import winreg\ndef __virtual__(): return 'cmd'\ndef run(): pass",
    "_modules/disk.py": "def __virtual__(): return False\ndef percent(): return 'wrong'",
    "_modules/bad_alias.py": "__func_alias__ = 1\ndef f(): pass",
    "_modules/old.py": "import os\nfrom salt.utils import fopen, nothing\ndef f(): pass",
    "_modules/secret_file.py": "def __virtual__(): return 'secret'\ndef f(): return 1",
    "_modules/other_file.py": "def __virtual__(): return 'hidden'\ndef f(): return 1",
    "_modules/kit/__init__.py": "from .parts import *\nfrom kit import more\nagain = more.again",
    "_modules/kit/parts.py": "import salt.utils.json\ndef host(): return salt.utils.json.dumps(__grains__['id'])",
    "_modules/kit/more.py": "from . import parts\ndef again(): return parts.host()",
    "_modules/diary.py": """
import atexit
def note(path):
    global BOOK
    BOOK = open(path, "w")
    BOOK.write("buffered, ")
    atexit.register(lambda: BOOK.write("and at exit"))
""",
    "_utils/prices.py": "def of(item): return len(item) + len(__opts__['id'])",
    "_grains/site.py": """
import salt.modules.cmdmod, prices
__salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}
def __virtual__(): return "place"
def site(): return {"site": __salt__["cmd.run"]("echo north"), "price": prices.of("")}
""",
    "_grains/absent.py": "def __virtual__(): return False\ndef site(): return {'absent': 1}",
    "_returners/note_return.py": """
import salt.returners, salt.utils.files
def __virtual__(): return "note"
def returner(ret):
    options = salt.returners.get_returner_options("note", ret, {"path": "file", "mark": "m"}, defaults={"mark": "!"})
    with salt.utils.files.flopen(options["path"], "w") as file:
        file.write(ret["fun"] + options["mark"])
""",
    "_states/lamp_state.py": """
def __virtual__(): return "lamp" if "test.nop" in __states__ else False
def mod_init(low):
    __context__["inits"] = __context__.get("inits", []) + [low["__id__"]]
    return len(__context__["inits"]) == 2
def lit(name):
    inner = __states__["test.succeed_without_changes"](name)
    comment = f"{__low__['__id__']} {__env__} {__opts__['test']} {__context__['inits']}"
    return {"name": name, "result": inner["result"], "changes": {}, "comment": comment}
def mod_watch(name, sfun, colour="white"):
    return {"name": name, "result": True, "changes": {sfun: colour}, "comment": ""}
""",
    "lamps.sls": "z: test.succeed_with_changes\na: lamp.lit\nb: lamp.lit\nc: {lamp.lit: [colour: red, watch: [z]]}",
    "by_file.sls": "a: lamp_state.lit",
}
RUNNER = """
import salt.client, salt.config
def __virtual__(): return "census"
def take(): return [salt.client.LocalClient().cmd("*", "shop.sell", ["tea"]), salt.config.master_config("")["__role"]]
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("salted")
    write_tree(folder / "files", TREE)
    write_tree(folder / "runners", {"counting.py": RUNNER})
    settings = {"file_roots": {"base": [str(folder / "files")]}, "runner_dirs": [str(folder / "runners")]}
    with contextlib.closing(Fleet(folder, **settings)) as fleet:
        fleet.note = folder / "note"
        disabled = ["secret_file", "hidden", "shop.closed"]
        fleet.add_minion("m", disable_modules=disabled, **{"note.file": str(fleet.note)})
        fleet.start("m")
        assert result_of(fleet, "saltutil.sync_all")["return"]["utils"] == ["utils.prices"]
        yield fleet


def result_of(fleet, fun, *words, **options):
    return next(fleet.client.cmd_iter("m", fun, words, words=True, **options))


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("shop.all", ["m", 4, 4, "base"]),
        ("shop.nested", ["tea", 2]),
        ("debian_shop.sell jam", ["jam", 0]),
        ("shop.catching", [True, True]),
        ("shop.late", [True, []]),
        ("shop.guarded", False),
        ("AB.f", 1),
        ("plain.f", 1),
        ("hashutil.sha256_digest a", "mine"),
        ("cmd.run true", ""),
        ("kit.host", '"m"'),
        ("kit.again", '"m"'),
        ("grains.item site price absent", {"site": "north", "price": 1, "absent": ""}),
    ],
)
def test_a_function_succeeds(own, call, expected):
    result = result_of(own, *call.split())
    assert (result["outcome"], result["return"]) == ("ok", expected)


@pytest.mark.parametrize(
    ("fun", "said"),
    [
        ("shop.refuse", "sold out"),
        ("shop.cloud", "debian_shop.py:31: Trona has no stand-in for salt.cloud."),
        ("old.f", "old.py:2: the module does not load: Trona has no stand-in for salt.utils.nothing."),
        ("backup.f", "no drive"),
        ("ignored.f", "not available"),
        ("bad_alias.f", "does not load"),
        ("secret.f", "disable_modules has 'secret_file'"),
        ("hidden.f", "disable_modules has 'hidden'"),
        ("other_file.f", "disable_modules has 'hidden'"),
        ("shop.closed", "disable_modules has 'shop.closed'"),
        ("debian_shop.closed", "not available"),
    ],
)
def test_a_fault_says_why(own, fun, said):
    result = result_of(own, fun)
    assert result["outcome"] == "failed"
    assert said in result["return"]


def test_a_module_that_declines_leaves_the_built_in(own):
    assert "/" in result_of(own, "disk.percent")["return"]


def test_functions_are_listed_by_the_names_that_they_chose(own):
    listed = set(result_of(own, "sys.list_functions")["return"])
    assert {"shop.all", "AB.f", "cmd.run"} <= listed
    assert not listed & {"debian_shop.all", "shop.closed", "secret.f", "backup.f", "shop.CommandExecutionError"}


def test_a_state_has_its_hooks_and_globals(own):
    reports = {report["__id__"]: report for report in result_of(own, "state.apply", "lamps")["return"].values()}
    assert reports["b"]["comment"] == "b base False ['a', 'b']"
    assert "c base False ['a', 'b']" in reports["c"]["comment"]
    assert reports["c"]["changes"] == {"lit": "red"}


def test_a_hold_covers_a_state_that_is_called_by_its_file(own):
    assert result_of(own, "state.disable", "lamp.lit")["success"]
    try:
        assert "is held" in str(result_of(own, "state.apply", "by_file")["return"])
    finally:
        result_of(own, "state.enable", "lamp.lit")


def test_a_returner_goes_by_its_virtual_name(own):
    own.minions["m"].call("--return", "note", "test.ping", check=0)
    assert own.note.read_text() == "test.ping!"


def test_exit_handlers_run_and_open_files_are_written(own, tmp_path):
    own.minions["m"].call("diary.note", tmp_path / "called", check=0)
    assert (tmp_path / "called").read_text() == "buffered, and at exit"
    assert result_of(own, "diary.note", str(tmp_path / "published"))["success"]
    wait_until(lambda: (tmp_path / "published").read_text() == "buffered, and at exit")


def test_a_runner_has_a_client(own):
    command = [BIN / "trona-run", "-c", own.master.folder, "--out=json", "census.take"]
    assert json.loads(subprocess.check_output(command)) == [{"m": ["tea", 0]}, "master"]


def call(node, *words):
    return json.loads(node.call(*words))["local"]


def test_a_built_in_runs_no_file_that_does_not_claim_its_name(node):
    source = f"open('{node.folder}/ran', 'w')\ndef __virtual__(): return 'shop'\ndef f(): return 1"
    write_tree(node.folder, {"modules/mine.py": source})
    assert call(node, "-m", node.folder / "modules", "test.echo", "a") == "a"
    assert not (node.folder / "ran").exists()
    assert call(node, "-m", node.folder / "modules", "shop.f") == 1


def test_grain_modules_load_from_grains_dirs(node):
    files = {"minion.d/a.conf": "grains_dirs: [missing, own]", "own/rack.py": "def rack(): return {'rack': 7}"}
    write_tree(node.folder, files)
    assert call(node, "grains.get", "rack") == 7


def test_an_installed_salt_is_left_alone(node, monkeypatch):
    source = "import salt.utils.platform, library\ndef f(): return [salt.utils.platform.is_linux(), library.salt.REAL]"
    files = {"site/salt/__init__.py": "REAL = 'real'", "site/library.py": "import salt", "modules/mine.py": source}
    write_tree(node.folder, files)
    monkeypatch.setenv("PYTHONPATH", str(node.folder / "site"))
    assert call(node, "-m", node.folder / "modules", "mine.f") == [True, "real"]


def test_a_package_adds_modules_through_entry_points(node, monkeypatch):
    kinds = ("modules", "states", "grains", "returners", "runners")
    entries = "".join(f"[trona.{kind}]\nacme = acme.{kind}\ngone = acme.gone\n" for kind in kinds)
    site = {
        "acme-1.dist-info/METADATA": "Name: acme\nVersion: 1\n",
        "acme-1.dist-info/entry_points.txt": entries,
        "acme/__init__.py": "MAKER = 'Acme'",
        "acme/modules.py": "from . import MAKER\nimport salt.exceptions\ndef who(): return [MAKER, __grains__['made']]",
        "acme/states.py": "from trona.common.states.plan import Plan\ndef fine(name) -> Plan: return Plan('fine')",
        "acme/grains.py": "def made(): return {'made': 1949}",
        "acme/returners.py": f"def returner(ret): open('{node.folder}/returned', 'w').close()",
        "acme/runners.py": "def who(): return 'runner'",
    }
    write_tree(node.folder / "site", site)
    write_tree(node.folder, {"master": "root_dir: ."})
    monkeypatch.setenv("PYTHONPATH", str(node.folder / "site"))
    assert call(node, "--return", "acme", "acme.who") == ["Acme", 1949]
    assert (node.folder / "returned").exists()
    assert node.apply("a: acme.fine")["a"]["comment"] == "fine"
    assert "acme.gone: the module does not load" in call(node, "gone.f")
    assert b"runner" in subprocess.check_output([BIN / "trona-run", "-c", node.folder, "acme.who"])


def test_a_job_without_users_code_imports_nothing_for_it(node):
    command = [sys.executable, "-v", BIN / "trona-call", "-c", node.folder, "--local", "grains.get", "os"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "import 'trona.common.functions.registry'" in imports
    assert not [name for name in ("importlib.metadata", "trona.common.standins") if f"import '{name}'" in imports]
