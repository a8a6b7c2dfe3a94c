"""The metadata is in setup.cfg. It cannot name a platform, and an old pip fails on a dependency before it reads it."""

import runpy

from setuptools import setup

runpy.run_path("common/__init__.py")  # exits on an unsupported platform or Python
setup()
