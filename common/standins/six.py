"""`salt.ext.six`, which modules from the time of Python 2 import."""

import operator

PY2, PY3 = False, True
string_types, integer_types = (str,), (int,)


def _iterating(view: str) -> object:
    return lambda mapping: iter(operator.methodcaller(view)(mapping))


iteritems, iterkeys, itervalues = map(_iterating, ("items", "keys", "values"))
