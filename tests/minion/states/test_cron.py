"""Crontabs, with the real crontab program."""

import json
import random
import re
import shlex

import pytest
from awkward import NOISE
from container import FIRST_RUN_SECONDS

pytestmark = [pytest.mark.xdist_group("machine"), pytest.mark.timeout(FIRST_RUN_SECONDS)]

MARKER = "# Lines below here are managed by Salt, do not edit\n"
TAG = "# SALT_CRON_IDENTIFIER:"
# As Salt 3008 writes it.
SALTS_CRONTAB = f"""MAILTO=me
1 1 * * * by hand
{MARKER}PATH=/bin
# two
# lines SALT_CRON_IDENTIFIER:backup
17 3 * * mon /bin/backup  --all
# SALT_CRON_IDENTIFIER:echo a=b
#DISABLED#*/5 * * * * echo a=b
0 0 * * * nameless
# SALT_CRON_IDENTIFIER:boot
@reboot /bin/start
"""


@pytest.fixture
def converges(machine):
    return lambda sls: machine.converges(sls, lambda: crontabs(machine))


def crontabs(machine):
    """Each user's, as it is stored, without the three lines that crontab puts first."""
    script = """import json, pathlib
print(json.dumps({p.name: p.read_bytes().split(b'\\n', 3)[3].decode(errors='surrogateescape')
                  for p in pathlib.Path('/var/spool/cron/crontabs').iterdir()}))"""
    return machine.run("/usr/bin/python3 -", input=script).json


def install(machine, texts):
    """Make a user for each text, and give them that crontab."""
    script = """import json, subprocess, sys
for user, text in json.load(sys.stdin).items():
    with open('/etc/passwd', 'a') as passwd:
        print(f'{user}:x:{20000 + passwd.tell()}:100::/:/bin/sh', file=passwd)
    subprocess.run(['crontab', '-u', user, '-'], input=text.encode(errors='surrogateescape'), check=True)"""
    machine.run(f"/usr/bin/python3 -c {shlex.quote(script)}", input=json.dumps(texts))


def test_a_crontab_of_salts_is_taken_over_and_edited_in_place(machine, converges):
    machine.run("useradd eve; crontab -u eve -", input=SALTS_CRONTAB)
    reports = machine.apply("""
PATH: {cron.env_present: [user: eve, value: /bin]}
/bin/backup  --all:
  cron.present: [user: eve, identifier: backup, minute: random, hour: '1:4', dayweek: MON, comment: "two\\nlines"]
echo a=b: {cron.present: [user: eve, minute: '*/5', commented: true]}
nameless: {cron.present: [user: eve, minute: 0, hour: 0, identifier: null]}
/bin/start: {cron.present: [user: eve, special: '@reboot', identifier: boot]}
""")
    assert [(report["result"], report["changes"]) for report in reports.values()] == [(True, {})] * 5

    reports = converges("""
PATH: {cron.env_absent: [user: eve]}
EMPTY: {cron.env_present: [user: eve]}
/bin/backup2: {cron.present: [user: eve, identifier: backup, special: '@daily']}
echo a=b: {cron.absent: [user: eve, minute: '*/5']}
nameless: {cron.present: [user: eve, minute: '7:7']}
by hand: {cron.absent: [user: eve]}
""")
    assert reports["nameless"]["changes"] == {"eve": "nameless"}
    assert machine.run("crontab -u eve -l").stdout == (
        f'MAILTO=me\n1 1 * * * by hand\n{MARKER}EMPTY=""\n# two\n# lines SALT_CRON_IDENTIFIER:backup\n'
        "@daily /bin/backup2\n# SALT_CRON_IDENTIFIER:nameless\n7 * * * * nameless\n"
        "# SALT_CRON_IDENTIFIER:boot\n@reboot /bin/start\n"
    )


def test_new_jobs_go_above_the_special_ones_as_in_salt(machine, converges):
    machine.run("useradd kit")
    converges("""
boot: {cron.present: [user: kit, special: '@reboot']}
one: {cron.present: [user: kit]}
daily: {cron.present: [user: kit, special: '@daily']}
two: {cron.present: [user: kit]}
""")
    jobs = machine.run("crontab -u kit -l | grep -v '^#'").stdout.splitlines()
    assert jobs == ["* * * * * one", "* * * * * two", "@reboot boot", "@daily daily"]


def test_a_job_is_not_doubled_when_its_identifier_changes(machine, converges):
    default, named, bare = f"{TAG}job\n0 3 * * * job\n", f"{TAG}old\n0 3 * * * job\n", "0 3 * * * job\n"
    new, later = f"{TAG}new\n0 3 * * * job\n", f"{TAG}new\n0 4 * * * job\n"
    cases = {  # the crontab, the arguments of each state, and the crontab after them
        "gains": (default, ["hour: 3, identifier: new"], new),
        "gains-and-moves": (default, ["hour: 4, identifier: new"], later),
        "had-none": (bare, ["hour: 4, identifier: new"], later),
        "loses": (named, ["hour: 3"], default),
        "blank": (named, ["hour: 3, identifier: ''"], bare),
        "changes": (named, ["hour: random, identifier: new"], new),
        "was-doubled": (default + new + new, ["hour: 3, identifier: new"], new),
        "other-schedule": (named, ["hour: 4, identifier: new"], named + later),
        "second-job": (default, ["hour: 4, identifier: new", "hour: 3"], default + later),
        "two-workers": (named, ["hour: 3, identifier: new", "hour: 3, identifier: old"], named + new),
        "commented-out": (
            f"{TAG}new\n#0 3 * * * job\n{TAG}b\n@daily b\n",
            ["hour: 3, identifier: new"],
            f"{TAG}new\n#0 3 * * * job\n\n{new}{TAG}b\n@daily b\n",
        ),
    }
    install(machine, {user: MARKER + before for user, (before, _, _) in cases.items()})
    sls = "".join(
        f"{user}{at}: {{cron.present: [name: job, user: {user}, minute: 0, {arguments}]}}\n"
        for user, (_, states, _) in cases.items()
        for at, arguments in enumerate(states)
    )
    reports = converges(sls + "spared: {cron.absent: [name: job, user: other-schedule]}")
    stored = crontabs(machine)
    assert {user: stored[user] for user in cases} == {user: MARKER + after for user, (_, _, after) in cases.items()}
    assert all("identifier 'old'" in reports[name]["comment"] for name in ("other-schedule0", "spared"))


def test_what_cron_would_not_run_as_written_stops_the_run(node):
    cases = {
        'name: "a\\n* * * * * b"': "one line",
        'identifier: "a\\nb"': "one line",
        'minute: "1\\n"': "'minute' cannot be",
        "hour: 24": "from 0 to 23",
        "special: daily": "@daily",
        "dayweek: sat-sun": "Write 6-7.",
        "dayweek: fri-mon": "Write 5-7,0-1.",
        "hour: 16-2": "Write 16-23,0-2.",
        "month: '3,nov-feb'": "Write 11-12,1-2.",
        "minute: 5/10": "'minute' cannot be",
        "dayweek: monkey": "'dayweek' cannot be",
        "minute: null": "'minute' cannot be ''",
        "special: ''": "every minute",
        "user: null": "'user' is blank",
        "name: date +%F": "cut the command",
        "name: 'tar cf $(date -I)-$(printf %s a).tar .'": "cut the command",
        "name: 'echo \"100%\"'": "cut the command",
    }
    states = [*(f"cron.present: [{case}]" for case in cases), 'cron.env_present: [value: "a\\nb"]']
    faults = node.apply("\n".join(f"bad{at}: {{{state}}}" for at, state in enumerate(states)), "test=True")
    for fault, hint in zip(faults, [*cases.values(), "one line"], strict=True):
        assert hint in fault


def test_values_are_written_as_typed_and_doubtful_ones_get_a_warning(machine, converges):
    install(machine, {"typist": f"{MARKER}5 * * * * first\nUMASK=1\n"})
    reports = converges(r"""
UMASK: {cron.env_present: [user: typist, value: 027]}
DEBUG: {cron.env_present: [user: typist, value: ON]}
first: {cron.present: [user: typist, identifier: null, minute: 05]}
'date +\%F # 100%': {cron.present: [user: typist, identifier: 1.10, minute: 00, hour: 4:4, dayweek: Monday-Friday]}
mail ann%Hello: {cron.present: [user: typist, identifier: null, minute: '*/90', daymonth: 30, month: 2]}
boot: {cron.present: [user: typist, identifier: null, special: '@reboot', hour: 3, minute: null]}
""")
    assert crontabs(machine)["typist"].splitlines()[1:] == [
        *("UMASK=027", "DEBUG=ON", "5 * * * * first", f"{TAG}1.10", r"00 4 * * mon-fri date +\%F # 100%"),
        *("*/90 * 30 2 * mail ann%Hello", "@reboot boot"),
    ]
    warnings = [warning for report in reports.values() for warning in report.get("warnings", ())]
    for warning, hint in zip(warnings, ["as input", "first minute", "never runs", "'hour' is not used"], strict=True):
        assert hint in warning


def test_an_edit_of_any_crontab_changes_only_what_it_names(machine, converges):
    others = [f"{TAG}other\n1\t2 * * *\tother  é", "@daily by hand", "KEPT = 'a b'", f"{TAG}off\n#1 1 * * * off"]
    others += [f"{TAG}gone\n", "#DISABLED#2 2 * * * idle", *(line.decode(errors="surrogateescape") for line in NOISE)]
    own = [f"\n# its note\n{TAG}mine\n7 7 * * * mine --old", f"\n{TAG}mine\n@hourly\tmine", "MINE=old", "MINE = 2"]
    edits = {  # the lines that each one names, and what is left of them
        "cron.present: [name: mine, minute: 9, comment: its note": (
            "mine|its note",
            ["# its note SALT_CRON_IDENTIFIER:mine", "9 * * * * mine"],
        ),
        "cron.absent: [name: mine": ("mine|its note", []),
        "cron.env_present: [name: MINE, value: new": ("MINE", ["MINE=new"]),
        "cron.env_absent: [name: MINE": ("MINE", []),
    }
    draw, texts, chosen = random.Random(1), {}, {}
    for user in (f"any{number}" for number in range(40)):
        lines = [*draw.sample(others, draw.randrange(3)), MARKER.strip(), *draw.sample(others + own * 2, 7)]
        ends = draw.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])
        # crontab refuses a line that holds only a CR.
        texts[user] = "".join(
            part + (draw.choice(ends) if part.strip() else "\n") for part in "\n".join(lines).split("\n")
        )
        chosen[user] = draw.choice(list(edits))
    install(machine, texts)
    converges("\n".join(f"{user}: {{{edit}, user: {user}]}}" for user, edit in chosen.items()))
    stored = crontabs(machine)
    for user, edit in chosen.items():
        named, left = edits[edit]
        before, after = ([line for line in text.split("\n") if line] for text in (texts[user], stored[user]))
        assert [line for line in after if re.search(named, line)] == left, texts[user]
        assert [line for line in after if line not in left] == [line for line in before if not re.search(named, line)]


def test_jobs_that_edit_one_crontab_or_key_file_at_once_lose_nothing(machine):
    machine.run("useradd -m crowd")
    keys = ["AAAAC3NzaC1lZDI1NTE5AAAAI" + letter * 43 for letter in "ABCDEFGH"]
    states = [f"cron.present: [name: job{key[-1]}" for key in keys] + [
        f"ssh_auth.present: [name: {key}" for key in keys
    ]
    states += [f"ssh_known_hosts.present: [name: host{key[-1]}, key: {key}" for key in keys]
    reports = machine.apply("\n".join(f"s{at}: {{{s}, user: crowd, parallel: true]}}" for at, s in enumerate(states)))
    assert all(report["result"] for report in reports.values()), reports
    counts = machine.run("crontab -u crowd -l | grep -c '^[*]'; cd ~crowd/.ssh; grep -ch AAAA *").stdout
    assert counts.split() == ["8", "8", "8"]
