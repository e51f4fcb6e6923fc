"""Starting Weft, and stop signals."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from weft import _native
from weft._comm import exits
from weft._comm.group import Group
from weft._errors import InputError
from weft._types import PathLike

_STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
_MESSAGE_KINDS = ("progress", "warning", "work_lost", "error")


@dataclass
class _Session:
    job: Group | None = None
    world: Group | None = None
    alone: Group | None = None
    settings: dict[str, Any] | None = None  # that `job` was connected with
    catches_signals: bool = False
    is_signalled: bool = False


_session = _Session()


def _require_same_mpi() -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None:
        return
    theirs, ours = (
        text.partition("\0")[0].strip()
        for text in (mpi.Get_library_version(), _native.mpi_library())
    )
    if theirs != ours:
        raise InputError(
            f"mpi4py runs on {theirs.splitlines()[0]!r}, and Weft on {ours.splitlines()[0]!r}; "
            "build both on one MPI"
        )


def _start(catch_stop_signals: bool, timeout: int) -> None:
    _require_same_mpi()
    if threading.current_thread() is not threading.main_thread():
        raise InputError("this is not the main thread; start Weft from that")
    on_sigterm = signal.getsignal(signal.SIGTERM)

    def in_forked_worker() -> None:
        """It must outlive a request to stop, and multiprocessing must be able to end it."""
        if _session.catches_signals:
            signal.signal(signal.SIGUSR1, signal.SIG_IGN)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL if on_sigterm is None else on_sigterm)

    torch = sys.modules.get("torch")
    threads = torch and torch.get_num_threads()
    _native.start(catch_stop_signals, timeout)
    if torch and torch.get_num_threads() != threads:  # Kokkos has set OpenMP's
        torch.set_num_threads(threads)
    os.register_at_fork(after_in_child=in_forked_worker)
    exits.install()


def _note_signal(number: int, _frame: object) -> None:
    _session.is_signalled = True
    if number == signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _connect(
    backend: str = "auto",
    comm_config: PathLike | None = None,
    other_groups: Sequence[str] = (),
    check: bool = False,
) -> Group:
    settings = {
        "backend": backend,
        "comm_config": comm_config,
        "other_groups": list(other_groups),
        "check": check,
    }
    if _session.job is None:
        _session.job = _session.world = Group._of(_native.connect(settings))
        _session.settings = settings
    elif settings != _session.settings:
        raise InputError(
            f"Weft already runs with {_session.settings}; call weft.init before any other call"
        )
    return _session.job


def init(
    comm: Any = None,
    *,
    catch_stop_signals: bool | None = None,
    timeout: int = 1800,
    backend: Literal["auto", "mpi", "nccl"] = "auto",
    comm_config: PathLike | None = None,
    other_groups: Sequence[str] = (),
    check: bool = False,
) -> Group:
    """Starts MPI, or adopts mpi4py's, and returns the *world*: the default group of all calls.

    Collective over the whole job. From then on, a rank that fails ends the job. Weft shuts down
    when Python exits, and calling this again does no harm.

    Args:
        comm: A communicator of mpi4py that is to be the world, in place of all ranks.
        catch_stop_signals: Whether SIGUSR1, SIGTERM and a first Ctrl-C set `stop_requested`, in
            place of ending the process. By default they do, except at an interactive prompt.
        timeout: A call that waits this many seconds for other ranks ends the job; 0 for no limit.
            `WEFT_TIMEOUT` overrides it.
        backend: What moves arrays. By default NCCL in a build for CUDA, and else MPI.
        comm_config: A JSON file of NCCL settings for each group.
        other_groups: The groups that this file may name, beside those of the first mesh.
        check: Whether ranks compare each collective's arguments before they run it.
    """
    if catch_stop_signals is None:
        catch_stop_signals = not exits.is_interactive()
    if not _native.is_running():
        _start(catch_stop_signals, timeout)
    elif catch_stop_signals and not _session.catches_signals:
        for number in _STOP_SIGNALS:
            signal.signal(number, _note_signal)
    _session.catches_signals |= catch_stop_signals
    if _session.job is None or (backend, comm_config, check) != ("auto", None, False):
        _connect(backend, comm_config, other_groups, check)
    if comm is not None:
        _session.world = from_mpi(comm, "world")
    return world()


def world() -> Group:
    """The group that `init` returned. Local.

    Without that call this starts Weft, which is collective, and does not catch stop signals.
    """
    if _session.world is None:
        if not _native.is_running():
            _start(False, 1800)
        return _connect()
    return _session.world


def alone() -> Group:
    """This process. It needs no GPU."""
    if not _native.is_running():
        _start(False, 1800)
    if _session.alone is None:
        _session.alone = Group._of(_native.alone())
    return _session.alone


def from_mpi(comm: Any, name: str) -> Group:
    """A group of the ranks of an mpi4py communicator, which stays yours. Collective over them."""
    if not hasattr(comm, "py2f"):
        raise InputError(f"comm is {comm!r:.200}; give a communicator of mpi4py")
    _require_same_mpi()
    world()
    return Group._of(_native.from_mpi(comm.py2f(), name))


def stop_requested(group: Group | None = None) -> bool:
    """Whether any rank has had SIGUSR1, SIGTERM or Ctrl-C. Collective: all get one answer.

    Save then, and exit with `weft.EXIT_STOPPED`.
    """
    return _native.stop_requested((group or world())._native, _session.is_signalled)


def set_message_sink(sink: Callable[[str, str], None] | None) -> None:
    """Gives this rank's messages to `sink(kind, text)` in place of stderr; None restores that.

    The kinds are "progress", "warning", "work_lost" and "error". Weft's own threads call the sink
    too, and it must not call Weft. Local.
    """
    _native.set_message_sink(sink and (lambda kind, text: sink(_MESSAGE_KINDS[kind], text)))
