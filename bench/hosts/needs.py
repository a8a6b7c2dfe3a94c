"""What each formula needs in order to run in a container that has no network. Both products get the same."""

from typing import Any, NamedTuple


class Needs(NamedTuple):
    packages: str = ""  # what the formula installs, to download beforehand
    preparation: str = ""  # a script that gives the host what the formula's pillar takes for granted
    files: dict[str, str] = {}  # sources that the pillar names and the formula lacks
    pillar: dict[str, Any] = {}  # goes over the row's own
    instead: dict[str, Any] = {}  # fields of the row to replace


def _public_key(letter: str) -> str:
    return f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{letter * 43} {letter}@example.test\n"


def _time_service(unit: str, command: str) -> str:
    """These units skip their start where the clock cannot be set. `command` is one that does not set it."""
    lines = f"[Unit] ConditionCapability= [Service] Type=exec PIDFile= ExecStart= 'ExecStart={command}'"
    return f"cd /etc/systemd/system; mkdir {unit}.service.d; printf '%s\\n' {lines} > {unit}.service.d/no-clock.conf"


NEEDS = {
    "chrony-formula": Needs("chrony", _time_service("chrony", "!/usr/sbin/chronyd -n -x")),
    "fail2ban-formula": Needs(
        "fail2ban",
        "touch /var/log/auth.log; mkdir -p /etc/fail2ban/filter.d; cd /etc/fail2ban/filter.d\n"
        "ln -s sshd.conf sshd-ddos.conf",
    ),
    "hostsfile-formula": Needs("iproute2", "apt-get install -y iproute2"),  # or Salt finds no addresses
    "locale-formula": Needs("locales"),
    "logrotate-formula": Needs("logrotate"),
    "memcached-formula": Needs("memcached"),
    "nginx-formula": Needs("nginx openssl"),
    "ntp-formula": Needs("ntp", _time_service("ntpsec", "/bin/sleep infinity")),
    "openssh-formula": Needs(
        "openssh-server",
        "useradd --create-home joe",
        {f"ssh_keys/joe.{name}.pub": _public_key(name[-1]) for name in ("desktop", "netbook", "no-valid")},
    ),
    # Its pillar asks for versions of PHP that only a repository on the internet has.
    "php-formula": Needs(
        "php8.2-fpm", pillar={"php": {"version": "8.2"}}, instead={"pillar_files": [], "sls": ["php.fpm"]}
    ),
    # The rest of it needs `postgres_user` and the like, for which Trona refuses the whole run.
    "postgres-formula": Needs(
        "postgresql locales",
        "apt-get install -y locales; echo 'en_US.UTF-8 UTF-8' > /etc/locale.gen; locale-gen",
        pillar={"postgres": {"config_backup": ""}},  # or it runs `salt-call`, and names files by the time
        instead={"sls": ["postgres.server", "postgres.client"]},
    ),
    # Both settings are the kernel's.
    "redis-formula": Needs(
        "redis-server", pillar={"redis": {"overcommit_memory": False, "disable_transparent_huge_pages": False}}
    ),
    "resolver-formula": Needs("resolvconf"),
    "rsyslog-formula": Needs(
        "rsyslog rsyslog-gnutls rsyslog-elasticsearch rsyslog-gssapi rsyslog-kafka rsyslog-relp",
        # Without mysql and pgsql, whose packages write a random password into many files.
        pillar={"rsyslog": {"modules": ["gnutls", "elasticsearch", "gssapi", "kafka", "relp"]}},
        files={"rsyslog/files/001_custom1.conf": "# one\n", "some_other/002_custom2.conf": "# two\n"},
    ),
    "sudoers-formula": Needs("sudo"),
    "timezone-formula": Needs("tzdata"),
    "users-formula": Needs(
        "sudo git openssh-server libpam-google-authenticator", "apt-get install -y openssh-server git"
    ),
    # Salt 3008 lacks the `alternatives` states of vim.editor.
    "vim-formula": Needs("vim", instead={"sls": ["vim", "vim.nerdtree", "vim.salt"]}),
}

LEFT_OUT = {
    "salt-formula": "it installs Salt from the internet",
    "sysctl-formula": "it sets parameters of the kernel, which the containers share with this host",
}
