"""Give a run a clock that is far ahead and runs fast.

A printed duration or minute can be the same in a few quick runs by chance. It differs in this run,
which shows that it comes from the clock.
"""

from __future__ import annotations

import datetime
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .torchbisect_record import as_importlib
    from .torchbisect_streams import STANDARD_LIBRARY
else:
    from torchbisect_record import as_importlib
    from torchbisect_streams import STANDARD_LIBRARY

SPEED = 4  # a duration that is not printed as 0 then changes, however it is rounded
AHEAD = 400 * 86400 + 5 * 3600 + 17 * 60 + 23  # each field of a date changes
COUNTERS = ("perf_counter", "process_time", "thread_time", "monotonic")


class Builtin:
    """Unlike a function, it does not become a method where a class holds it."""

    def __init__(self, function: Any, name: str) -> None:
        self.function, self.__name__ = as_importlib(function), name

    @as_importlib
    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def replace(name: str, function: Any) -> None:
    setattr(time, name, Builtin(function, name))


def speed_up(name: str) -> None:
    real = getattr(time, name)

    def read() -> Any:
        caller = sys._getframe(1).f_back
        file = caller.f_code.co_filename if caller else ""
        # The timeouts of threading, subprocess and asyncio must keep their lengths.
        is_timeout = file.startswith(STANDARD_LIBRARY) and "-packages/" not in file
        return real() if is_timeout and name == "monotonic" else real() * SPEED

    replace(name, read)


def default_to_now(name: str) -> None:
    real = getattr(time, name)
    replace(name, lambda seconds=None: real(time.time() if seconds is None else seconds))


def replace_datetime() -> None:
    """Its instances are those of the real class."""
    real = datetime.datetime

    class LikeReal(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real) if cls is Shifted else super().__instancecheck__(value)

    class Shifted(datetime.datetime, metaclass=LikeReal):
        __slots__ = ()

        def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
            return real.__new__(real if cls is Shifted else cls, *arguments, **keywords)

        @classmethod
        def now(cls, tz: Any = None) -> Any:
            return cls.fromtimestamp(time.time(), tz)

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now(datetime.timezone.utc).replace(tzinfo=None)

    Shifted.__name__ = Shifted.__qualname__ = "datetime"
    Shifted.__module__ = "datetime"
    vars(datetime)["datetime"] = Shifted


def start(since: float) -> None:
    """All processes of the run have the same `since`, so their clocks agree."""
    real, strftime, asctime = time.time, time.strftime, time.asctime
    replace("time", lambda: since + AHEAD + (real() - since) * SPEED)
    replace("time_ns", lambda: int(time.time() * 1e9))
    for name in COUNTERS:
        speed_up(name)
        speed_up(f"{name}_ns")
    for name in ("localtime", "gmtime", "ctime"):
        default_to_now(name)
    replace("strftime", lambda form, fields=None: strftime(form, fields or time.localtime()))
    replace("asctime", lambda fields=None: asctime(fields or time.localtime()))
    replace_datetime()
