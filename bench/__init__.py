"""The same work on Trona and on Salt, side by side. docs/performance.md gives the method."""


class BenchError(Exception):
    """A benchmark cannot give an honest figure."""
