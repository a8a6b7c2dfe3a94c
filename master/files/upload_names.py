"""The names under which trona-cp's files wait on the master."""

import os


def upload_prefix(uid: int) -> str:
    """No content's digest starts so, and no other user's upload. So a name alone says who may write to it."""
    return f"{uid:016x}"


def is_upload(name: str) -> bool:
    return name.startswith("0" * 8)  # a uid has 32 bits


def new_upload_name() -> str:
    return upload_prefix(os.geteuid()) + os.urandom(24).hex()
