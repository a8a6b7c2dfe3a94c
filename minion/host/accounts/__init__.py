"""Users and groups, and what belongs to a user: a password, a crontab and SSH keys."""
