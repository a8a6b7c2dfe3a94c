"""The host's files, read on the understanding that any of them may be missing or closed to this user."""

import os
import subprocess

# Searched after PATH, which under a service manager or for an ordinary user often lacks the sbin folders.
SYSTEM_FOLDERS = ("/usr/sbin", "/usr/bin", "/sbin", "/bin")
PROGRAM_TIMEOUT = 5


class Root:
    """A file system tree. Methods take absolute paths within it, and give empty answers instead of errors."""

    def __init__(self, folder: str = "") -> None:
        self._folder = folder

    def path(self, path: str) -> str:
        return self._folder + path

    def exists(self, path: str) -> bool:
        return os.path.exists(self.path(path))

    def read_bytes(self, path: str) -> bytes:
        try:
            with open(self.path(path), "rb") as file:
                return file.read()
        except OSError:
            return b""

    def read(self, path: str) -> str:
        return self.read_bytes(path).decode(errors="replace").strip()

    def rows(self, path: str) -> list[list[str]]:
        """The words of each line that has any."""
        return [words for line in self.read(path).splitlines() if (words := line.split())]

    def fields(self, path: str) -> list[tuple[str, str]]:
        """The `name: value` lines, in order; /proc/cpuinfo repeats its names."""
        lines = (line.partition(":") for line in self.read(path).splitlines())
        return [(name.strip(), value.strip()) for name, colon, value in lines if colon]

    def names(self, folder: str) -> list[str]:
        try:
            return sorted(os.listdir(self.path(folder)))
        except OSError:
            return []

    def link(self, path: str) -> str:
        try:
            return os.readlink(self.path(path))
        except OSError:
            return ""

    def which(self, program: str) -> str | None:
        paths = (self.path(f"{folder}/{program}") for folder in (*os.get_exec_path(), *SYSTEM_FOLDERS))
        return next((path for path in paths if os.access(path, os.X_OK)), None)

    def output(self, program: str, *arguments: str) -> str:
        """What a program prints, or nothing if it is missing, fails or hangs."""
        path = self.which(program)
        if path is None:
            return ""
        try:
            done = subprocess.run(
                [path, *arguments], stdin=subprocess.DEVNULL, capture_output=True, timeout=PROGRAM_TIMEOUT, check=True
            )
        except (OSError, subprocess.SubprocessError):
            return ""
        return done.stdout.decode(errors="replace").strip()


HOST = Root()
