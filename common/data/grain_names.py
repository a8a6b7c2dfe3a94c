"""Which grains a minion reads from its host. The master takes any other for a custom one, whatever it is told."""

NAME_GRAINS = frozenset({"host", "fqdn", "domain", "nodename"})
PROXY_TYPE = "proxytype"  # only a proxy has it, and it is None until the device's grains have been read
_FROM_HOST = """
    biosreleasedate biosvendor biosversion boardname cpu_flags cpu_model cpuarch disks dns efi efi-secure-boot
    fibre_channel_host fqdn_ip4 fqdn_ip6 fqdns gid gpus groupname hwaddr_interfaces init ip4_gw ip4_interfaces ip6_gw
    ip6_interfaces ip_gw ip_interfaces ipv4 ipv6 kernel kernelparams kernelrelease kernelversion locale_info localhost
    lsb_distrib_codename lsb_distrib_description lsb_distrib_id lsb_distrib_release lvm machine_id manufacturer master
    mdadm mem_total num_cpus num_gpus os os_family osarch oscodename osfinger osfullname osmajorrelease osrelease
    osrelease_info path productname ps pythonexecutable pythonpath pythonversion saltversion saltversioninfo selinux
    serialnumber server_id shell ssds swap_total systemd systempath transactional tronaversion uid username uuid virtual
    virtual_subtype
"""
_CORE = NAME_GRAINS | frozenset(_FROM_HOST.split())


def is_core_grain(name: str) -> bool:
    return name in _CORE
