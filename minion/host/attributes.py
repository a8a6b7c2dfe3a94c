"""Extended attributes, of which an access control list is one."""

import os
import struct

_ACL = "system.posix_acl_access"
_ACL_VERSION_BYTES = 4
_ACL_ENTRY = struct.Struct("<HHI")  # tag, rights, id
_MASK_AND_OTHERS = (0x10, 0x20)


def copy_extended_attributes(path: str, descriptor: int) -> None:
    """Give a private draft those of `path`. It stays private until its mode is set."""
    try:
        names = os.listxattr(path, follow_symlinks=False)
    except OSError:  # there is no old file, or its file system has none
        return
    if _ACL in os.listxattr(descriptor):  # the folder's default, which may admit users whom the old file did not
        os.removexattr(descriptor, _ACL)
    for name in names:
        value = os.getxattr(path, name, follow_symlinks=False)
        os.setxattr(descriptor, name, _closed(value) if name == _ACL else value)


def _closed(acl: bytes) -> bytes:
    """Setting a list sets the mode too, so leave empty the entries that the new mode fills."""
    entries = _ACL_ENTRY.iter_unpack(acl[_ACL_VERSION_BYTES:])
    closed = (_ACL_ENTRY.pack(tag, 0 if tag in _MASK_AND_OTHERS else rights, who) for tag, rights, who in entries)
    return acl[:_ACL_VERSION_BYTES] + b"".join(closed)
