"""Ends the job when one rank fails, and shuts Weft down when all have finished."""

import atexit
import contextlib
import sys
import threading
import time
import traceback
import zlib
from collections.abc import Callable
from types import TracebackType
from typing import Any, NoReturn

from weft import _native
from weft._errors import StoppedError
from weft._native import Exits

EXIT_STOPPED = 75
"""The exit status of a job that has saved after a signal, for which `weft-srun` requeues."""

# Collective work that is left for the end, in order: saves that have been started.
unfinished: dict[object, Callable[[], None]] = {}
# And after that: series whose end is collective.
unclosed: dict[object, Callable[[], None]] = {}
# Run before this rank waits for the others, so that no other library's collective waits for it.
before_waiting: list[Callable[[], None]] = []

_have_all_left = False
_exit_trace = ""


def is_interactive() -> bool:
    return hasattr(sys, "ps1") or bool(sys.flags.inspect)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _abort(status: int) -> NoReturn:
    _flush()
    _native.abort(status)
    raise AssertionError


def _leave_after_failure(reason: str, status: int, show: Callable[[], None], shows: bool) -> None:
    """Returns if all ranks fail for this reason. One of them then `shows` it, if any."""
    global _have_all_left
    rank = _native.job_rank()
    _flush()
    exits = _native.leave(zlib.crc32(reason.encode(errors="replace")) | 1, "")
    if exits is Exits.ALIKE:
        _have_all_left = True
        if rank == 0 and shows:
            show()
        return
    try:
        print(f"weft: rank {rank} has failed, which ends the job:", file=sys.stderr)
        show()
        _flush()
        if exits is Exits.DIFFERENT:
            time.sleep(0.5)  # for the others' tracebacks
    finally:
        _abort(status)


def _can_leave() -> bool:
    return _native.is_running() and not _have_all_left and not is_interactive()


def _note_exit(code: object, trace: str) -> None:
    """A SystemExit has left the program."""
    global _exit_trace
    _exit_trace = f"Traceback (most recent call last):\n{trace}SystemExit: {code}"
    status = code % 256 if isinstance(code, int) else int(code is not None)
    if status not in (0, EXIT_STOPPED) and _can_leave():
        reason = f"exit {code}"
        _leave_after_failure(reason, status, lambda: print(_exit_trace, file=sys.stderr), False)


# Python tells neither `sys.excepthook` nor `atexit` of a SystemExit.
if sys.version_info >= (3, 12):

    def _on_unwind(_code: object, _offset: int, error: BaseException) -> None:
        is_main = isinstance(error, SystemExit) and threading.current_thread() is _main_thread
        if is_main and sys._getframe(1).f_back is None:
            assert isinstance(error, SystemExit)
            _note_exit(error.code, "".join(traceback.format_tb(error.__traceback__)))

    def _watch_system_exit() -> None:
        events = sys.monitoring.events
        for tool in (4, 3):  # those that Python has not set aside
            if sys.monitoring.get_tool(tool) is None:
                sys.monitoring.use_tool_id(tool, "weft")
                sys.monitoring.register_callback(tool, events.PY_UNWIND, _on_unwind)
                sys.monitoring.set_events(tool, events.PY_UNWIND)
                return

else:

    class _WatchedExit(SystemExit):
        trace = ""

        def __getattribute__(self, name: str) -> Any:
            value = super().__getattribute__(name)
            # With no frame left, it is the interpreter that asks.
            is_main = name == "code" and threading.current_thread() is _main_thread
            if is_main and sys._getframe().f_back is None:
                _note_exit(value, self.trace)
            return value

    def _exit(status: Any = None, /) -> NoReturn:
        error = _WatchedExit() if status is None else _WatchedExit(status)
        error.trace = "".join(traceback.format_stack()[:-1])
        raise error

    def _watch_system_exit() -> None:
        sys.exit = _exit


def _shut_down() -> None:
    if not _native.is_running():
        return
    if not _have_all_left:
        _flush()
        for work in before_waiting:
            work()
        if _native.leave(0, _exit_trace and f". It left here:\n{_exit_trace}") is not Exits.ALIKE:
            time.sleep(10)  # the rank that has failed ends the job, with its own status
            _abort(1)
    try:
        for work in [*unfinished.values(), *unclosed.values()]:
            work()
    except BaseException:  # Python would only print it, and exit 0
        traceback.print_exc()
        _abort(1)
    _native.finish()


_main_thread = threading.main_thread()


def install() -> None:
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if not _can_leave():
            previous(kind, error, trace)
            return
        if isinstance(error, StoppedError):
            if _native.job_rank() == 0:
                print(f"weft: {error}", file=sys.stderr)
            raise SystemExit(EXIT_STOPPED)
        reason = "".join(traceback.format_exception_only(kind, error))
        _leave_after_failure(reason, 1, lambda: previous(kind, error, trace), True)

    sys.excepthook = hook
    _watch_system_exit()
    atexit.register(_shut_down)
