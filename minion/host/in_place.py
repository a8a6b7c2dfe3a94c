"""Writing into a file's own inode, for the files that a renamed draft would part from their other names or writers."""

import errno
import fcntl
import io
import os
import signal

from .drafts import open_no_link
from .edit_locks import ChangedMeanwhileError

_SAMPLE_BYTES = 64 * 1024


def is_on_no_disk(path: str) -> bool:
    """Whether a file is one of the kernel's controls, as in /proc and /sys, beside which no draft can be made."""
    return os.statvfs(path).f_blocks == 0 and os.stat(path).st_blocks == 0


def pass_to_kernel(path: str, data: bytes) -> None:
    """Write to a control, which takes a value in one piece and need not be readable."""
    with open(path, "wb", buffering=0, opener=open_no_link) as file:
        try:
            _write_all(file, data)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None


def start_and_last_byte(path: str) -> bytes:
    """Enough of a file to tell whether it is text, how its lines end, and whether the last one has ended."""
    with open(path, "rb", opener=open_no_link) as file:
        start, size = file.read(_SAMPLE_BYTES), os.fstat(file.fileno()).st_size
        return start + os.pread(file.fileno(), 1, size - 1) if size > len(start) == _SAMPLE_BYTES else start


def is_shared(path: str) -> bool:
    """Whether a file has other hard links, or a program has it open for writing."""
    with open(path, "rb", buffering=0, opener=open_no_link) as file:
        if os.fstat(file.fileno()).st_nlink > 1:
            return True
        try:
            # The kernel refuses a read lease while there is a writer. Closing the file ends the lease. If a writer
            # comes before that, the usual signal would kill this process, so ask for one that is ignored.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False


def append(path: str, data: bytes) -> None:
    """Add to the end of a file, wherever that is by now."""
    with open(path, "ab", buffering=0, opener=lambda path, flags: open_no_link(path, flags & ~os.O_CREAT)) as file:
        _extend(file, data)
        _sync(file)


def overwrite(path: str, before: bytes, after: bytes) -> None:
    """Change a file that holds `before`. It grows first, so that a full disk leaves it as it was."""
    with open(path, "r+b", buffering=0, opener=open_no_link) as file:
        if file.readall() != before:
            raise ChangedMeanwhileError(path)
        _extend(file, after[len(before) :])
        file.seek(0)
        _write_all(file, after[: len(before)])
        if len(after) < len(before):
            file.truncate()
        _sync(file)


def _extend(file: io.FileIO, data: bytes) -> None:
    """If only a part fits, take that back, unless another program has written after it."""
    if (written := file.write(data)) == len(data):
        return
    start = file.tell() - written
    try:
        _write_all(file, data[written:])
    except OSError:
        if os.fstat(file.fileno()).st_size == file.tell():
            file.truncate(start)
        raise


def _write_all(file: io.FileIO, data: bytes) -> None:
    while data:
        data = data[os.write(file.fileno(), data) :]


def _sync(file: io.FileIO) -> None:
    try:
        os.fsync(file.fileno())
    except OSError as error:
        if error.errno != errno.EINVAL:  # as for the files of /proc, which are on no disk
            raise
