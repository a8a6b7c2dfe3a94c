"""Running gpg on a keyring folder of the tests' own."""

import subprocess


def gpg(folder, *words, text=b""):
    command = ["gpg", "--homedir", folder, "--batch", *words]
    return subprocess.run(command, input=text, capture_output=True, check=True).stdout.decode()


def encrypted(keyring, text):
    return gpg(keyring, "--armor", "--encrypt", "--recipient", "test@example.test", text=text)
