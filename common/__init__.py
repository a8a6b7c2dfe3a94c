"""What the master and the minion both need. Imports neither."""

VERSION = "0.2.0"

# The Salt release whose behaviour Trona follows. State trees branch on it through the `saltversion` grains.
SALT_VERSION = (3008, 4)
