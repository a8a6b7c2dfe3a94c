"""What the master and the minion both need. Imports neither."""

import sys

# Every command, run.py and setup.py come through here first, so any Python must be able to read this file.
if sys.platform != "linux" or sys.version_info < (3, 11):
    sys.exit(
        "Trona needs Linux and Python 3.11 or newer, and this is %s with Python %s. See docs/install.md."
        % (sys.platform, sys.version.split()[0])
    )

VERSION = "0.3.0"

# The Salt release whose behaviour Trona follows. State trees branch on it through the `saltversion` grains.
SALT_VERSION = (3008, 4)
