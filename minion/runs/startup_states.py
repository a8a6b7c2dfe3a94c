"""The state run that `startup_states` asks for."""

import os

from ...common.jobs.jid import jid_of, next_tick
from ...common.jobs.model import Job
from ...common.jobs.processes import user_name
from ..config import MinionConfig


def startup_job(config: MinionConfig) -> Job | None:
    """None if a reload has taken the setting out while the minion waited for its master."""
    if not config.startup_states:
        return None
    return Job(
        jid=jid_of(next_tick(0, local=True)),
        fun=f"state.{config.startup_states}",
        arg={"highstate": [], "sls": [",".join(config.sls_list)], "top": [config.top_file]}[config.startup_states],
        kwarg={"queue": True},  # the run that restarted this daemon may still be going on
        words=True,
        tgt=config.own_id,
        user=user_name(os.geteuid()),
        local=True,
        schedule="startup_states",
    )
