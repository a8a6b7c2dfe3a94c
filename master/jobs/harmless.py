"""Which jobs change nothing on a host, so that an operator need not be asked before they go to many."""

import fnmatch
import re

from ...common.jobs.model import Work

_READ_ONLY = """
    test.* status.* sys.* disk.* log.* hashutil.* key.finger* config.* pillar.* slsutil.* defaults.*
    grains.get grains.item grains.items grains.ls grains.has_value grains.equals grains.filter_by
    network.interface* network.ip_addrs* network.ipaddrs* network.get_* network.hw_addr network.netstat network.routes
    ps.top ps.pgrep ps.get_* ps.cpu_* ps.*_memory ps.disk_* ps.boot_time ps.num_cpus ps.proc_info
    saltutil.running saltutil.is_running saltutil.find_job saltutil.refresh_*
    state.show_* state.check state.running state.list_* schedule.list schedule.show_* beacons.list* mine.get
    pkg.version* pkg.list_* pkg.latest_version pkg.upgrade_available pkg.info_* pkg.owner pkg.file_list
    service.status service.available service.missing service.enabled service.disabled service.get_*
    file.read file.stats file.*_exists file.get_* file.grep file.contains file.search file.readdir file.readlink
    user.info user.list_* user.getent group.info group.getent cron.list_tab cron.raw_cron hosts.list_hosts hosts.get_*
    cmd.which cmd.has_exec cp.list_* cp.hash_file cp.get_file_str
"""
_RUN_OTHERS = ("test.cross_test", "slsutil.renderer")
_DRY_RUNS = ("state.apply", "state.highstate", "state.sls", "state.sls_id", "state.single")


def is_harmless(work: Work) -> bool:
    if work.fun in _DRY_RUNS:
        words = [word for word in work.arg if work.words and str(word).startswith("test=")]
        said = work.kwarg.get("test", words[-1] if words else None)
        return said is True or bool(re.fullmatch("test=[Tt]rue", str(said)))
    return work.fun not in _RUN_OTHERS and any(fnmatch.fnmatchcase(work.fun, pattern) for pattern in _READ_ONLY.split())
