"""Users and groups, and what belongs to a user: a password, a crontab and SSH keys.

The system's own tools change accounts, since they hold the locks and flush the caches.
"""
