"""Calling a job's function, and turning whatever happens into a result."""

import copy
import time
from collections.abc import KeysView, ValuesView
from types import NoneType
from typing import Any

from .. import limits
from ..codec import pack, pack_within
from ..data.spelling import respell_arguments
from ..errors import ArgumentsDeniedError, NotStartedError, TronaError
from ..jobs.model import Job, Result, without_return
from ..secrets import MASK
from .context import Context, describe_fault

_LONGEST_ERROR = 100_000
_SCALARS = (str, int, float, bytes, bytearray, NoneType)
_SEQUENCES = (list, tuple, set, frozenset, KeysView, ValuesView)


def execute(job: Job, context: Context) -> Result:
    started, start = time.time(), time.monotonic()
    context.secrets.add(*job.secrets)
    try:
        context.admit()
        value = context.run(job.fun, *_arguments(job), words=job.words)
        retcode = context.retcode if abs(context.retcode) < 2**31 else 1
        packed = pack_within(value, limits.RESULT_BYTES, "The return value")
        _check_is_data(value)
        if context.secrets:
            packed = pack(context.secrets.mask(value))
        if job.conceal:
            context.revealed, packed = context.revealed or packed, pack(MASK)
    except ArgumentsDeniedError as denial:
        return without_return(job, "denied", str(denial))
    except NotStartedError as refusal:
        shown = job.without(context.secrets)
        return without_return(shown, "skipped", context.secrets.mask(str(refusal)))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the edge of a job
        text = context.secrets.mask(describe_fault(error, job.fun))[-_LONGEST_ERROR:]
        retcode, packed = 1, pack(text.encode(errors="backslashreplace").decode())
    return Result(
        jid=job.jid,
        outcome="failed" if retcode else "ok",
        value=packed,
        retcode=retcode,
        started=started,
        duration=time.monotonic() - start,
        job=job.without(context.secrets) if job.local else None,
        code_id=context.code_id,
        profile=context.profile,
        revealed=context.revealed,
    )


def _arguments(job: Job) -> tuple[list[Any], dict[str, Any]]:
    arguments = copy.deepcopy((job.arg, job.kwarg)) if job.spellings else (job.arg, job.kwarg)
    respell_arguments(arguments, job.spellings)
    return arguments


def _check_is_data(value: object) -> None:
    """A date or a path travels as its text. An object with no text of its own would arrive as an address."""
    if isinstance(value, _SCALARS):
        return
    if isinstance(value, dict):
        if any(isinstance(key, _SEQUENCES) for key in value):
            raise TronaError("The return value cannot be sent: a map's key must be text or a number.")
        value = value.values()
    if isinstance(value, _SEQUENCES):
        for member in value:
            if not isinstance(member, _SCALARS):  # spares a call for most of a large result
                _check_is_data(member)
    elif type(value).__str__ is object.__str__:
        raise TronaError(
            f"The return value cannot be sent: it holds a value of type {type(value).__name__}. "
            "Return text, numbers, lists and maps."
        )
