"""A sample's weight and time, checked and converted."""

from cpython.datetime cimport (
    PyDateTime_Check,
    PyDateTime_CheckExact,
    datetime_tzinfo,
    import_datetime,
    timedelta_days,
    timedelta_microseconds,
    timedelta_seconds,
)
from cpython.float cimport PyFloat_AsDouble
from libc.math cimport llrint
from libc.stdint cimport int64_t

from .fixed cimport MAX_TOTAL, TWO_64

from datetime import UTC, datetime
from numbers import Number

import numpy as np

import_datetime()

cdef object NAIVE_EPOCH = datetime(1970, 1, 1), AWARE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
cdef object DATETIME64 = np.datetime64, TIMEDELTA64 = np.timedelta64

# The years 1 to 9999, in epoch seconds.
FIRST_SECOND = -62_135_596_800
END_SECOND = 253_402_300_800
cdef double first_second = FIRST_SECOND, end_second = END_SECOND


cpdef double checked_weight(object w) except -1:
    cdef double weight
    try:
        weight = PyFloat_AsDouble(w)
    except OverflowError:
        raise ValueError("a weight must be at most 2**53") from None
    except TypeError:
        raise TypeError(f"a weight must be a number, not {w!r}") from None
    if weight == 0 and not w:
        return 0
    if not weight >= 0:
        raise ValueError(f"a weight must be zero or positive, not {w}")
    if weight < 1 / TWO_64:
        raise ValueError(f"a positive weight must be at least 2**-64 (5.4e-20), not {w}")
    if weight >= MAX_TOTAL and w > MAX_TOTAL:
        raise ValueError(f"a weight must be finite and at most 2**53, not {w}")
    return weight


cdef int64_t from_seconds(double seconds) except? -1:
    if seconds != seconds:
        raise ValueError("a time cannot be NaN or NaT")
    if not first_second <= seconds < end_second:
        raise ValueError(
            f"the time {seconds:.0f} s is outside the years 1 to 9999: "
            "if it is in milliseconds, divide it by 1000"
        )
    return llrint(seconds * 1e6)


cdef int64_t from_datetime(object t) except? -1:
    if not PyDateTime_CheckExact(t):
        if t != t:
            raise ValueError("a time cannot be NaN or NaT")
        t = datetime.combine(t.date(), t.timetz())
    since = t - (NAIVE_EPOCH if datetime_tzinfo(t) is None else AWARE_EPOCH)
    cdef int64_t seconds = <int64_t>timedelta_days(since) * 86_400 + timedelta_seconds(since)
    return from_seconds(seconds) + timedelta_microseconds(since)


cdef int64_t from_datetime64(object t) except? -1:
    # NumPy gives None for NaT, and an int for a year that `datetime` cannot hold.
    moment = t.item()
    if type(moment) is int and np.datetime_data(t.dtype)[0] in ("ns", "ps", "fs", "as"):
        moment = t.astype("datetime64[us]").item()
    if moment is None:
        raise ValueError("a time cannot be NaN or NaT")
    if type(moment) is int:
        raise ValueError(f"the time {t} is outside the years 1 to 9999")
    if not PyDateTime_Check(moment):
        moment = datetime(moment.year, moment.month, moment.day)
    return from_datetime(moment)


cpdef int64_t microseconds(object t) except? -1:
    """Whole microseconds since 1970, UTC."""
    if type(t) is float:
        return from_seconds(t)
    if PyDateTime_Check(t):
        return from_datetime(t)
    if type(t) is DATETIME64:
        return from_datetime64(t)
    if t is None:
        raise ValueError(
            "a window by time needs each sample's time: pass t=. River's evaluators pass "
            "none, so use a window by samples there, such as Sliding(1000)"
        )
    if type(t) is int or isinstance(t, Number) and not isinstance(t, (bool, TIMEDELTA64)):
        try:
            return from_seconds(t)
        except OverflowError:
            raise ValueError("the time is outside the years 1 to 9999") from None
    raise TypeError(f"a time must be a datetime, a numpy.datetime64 or epoch seconds, not {t!r}")
