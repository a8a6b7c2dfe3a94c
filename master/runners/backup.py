"""A copy of the master's keys and store in one file, and putting it back."""

from pathlib import Path
from typing import Any

from ...common.clock import format_time
from ..backup import creating, restoring
from ..context import RunnerContext
from ..keys.offline import configured


def create(context: RunnerContext, path: str) -> str:
    """Write a backup, while the master runs or not, and give its name. It holds the master's private key.

    path: a file, or a folder in which to name one for the time.

    trona-run backup.create /var/backups/trona.zip
    """
    return str(creating.create(context.config, Path(path).absolute()))


def verify(path: str) -> dict[str, Any]:
    """Check a backup as a restore would, and say what it holds."""
    return _describe(restoring.verify(Path(path)))


def restore(context: RunnerContext, path: str, force: bool = False) -> dict[str, Any]:
    """Check a backup, and put it in place. The master must be stopped.

    force: set aside the keys and store that are there.
    """
    restored = restoring.restore(configured(context.daemon.config_dir), Path(path), force=force)
    report, now = _describe(restored.contents), restored.contents.accepted
    steps = [
        "Keys that were deleted or rejected since the backup are accepted again. Remove them with trona-key -d ID.",
        "Minions that were accepted since the backup need accepting again. Every join token is revoked.",
    ]
    if restored.replaced:
        before = restored.replaced.accepted
        report["accepted_again"] = sorted(minion for minion in now if before.get(minion) != now[minion])
        report["no_longer_accepted"] = sorted(minion for minion in before if now.get(minion) != before[minion])
    if restored.set_aside:
        report["set_aside"] = str(restored.set_aside)
    if restored.had_another_key:
        steps.append(
            "This host had another master key. If that came from a rotation since the backup, minions trust only it: "
            f"copy {restored.set_aside}/pki back over pki_dir before you start."
        )
    if restored.unfinished_jobs:
        steps.append("The unfinished jobs are not sent again, since they may have run. Check, and run any by hand.")
    return report | {"unfinished_jobs": restored.unfinished_jobs, "next_steps": [*steps, "Start the master."]}


def _describe(contents: restoring.Contents) -> dict[str, Any]:
    return {
        "taken": format_time(contents.taken),
        "version": contents.version,
        "master_finger": contents.fingerprint,
        "accepted_keys": len(contents.accepted),
    }
